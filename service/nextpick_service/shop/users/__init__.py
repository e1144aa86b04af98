"""Users: recording their events, showing their history, merging them and erasing them."""

from functools import partial

from nextpick_service.runtime.mirror import Mirror
from nextpick_service.runtime.model_slot import ModelSlot
from nextpick_service.runtime.store_batcher import StoreBatcher
from nextpick_service.shop.placements.placements import Placements
from nextpick_service.shop.users.events import Events, Receipt
from nextpick_service.shop.users.handovers import Handovers
from nextpick_service.shop.users.history import UserHistory, history
from nextpick_service.storage.base import Store

__all__ = ["Receipt", "UserHistory", "Users"]


class Users:
    def __init__(
        self,
        store: Store,
        mirror: Mirror,
        models: ModelSlot,
        batcher: StoreBatcher,
        placements: Placements,
        lag: float,
    ) -> None:
        events = Events(store, mirror, models, batcher, placements.registry)
        handovers = Handovers(store, mirror, models, events, placements.accountant, lag)
        self.record, self.history = events.record, partial(history, models, batcher)
        self.merge, self.erase = handovers.merge, handovers.erase
