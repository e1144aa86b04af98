"""One worker's placements: their parts, and the jobs that keep them going."""

from collections.abc import Coroutine
from typing import Any

from nextpick_service.runtime.mirror import Mirror
from nextpick_service.runtime.model_slot import ModelSlot
from nextpick_service.runtime.store_batcher import StoreBatcher
from nextpick_service.shop.ledger.accountant import Accountant
from nextpick_service.shop.ledger.recorder import Recorder
from nextpick_service.shop.lists import Lists
from nextpick_service.shop.placements.composer import Composer
from nextpick_service.shop.placements.editor import Editor
from nextpick_service.shop.placements.registry import Registry
from nextpick_service.shop.placements.reports import Reports
from nextpick_service.shop.placements.serving import Serving
from nextpick_service.shop.placements.trials import Trials
from nextpick_service.storage.base import Store


class Placements:
    """`max_raw` is how many lists, and how many outcomes, the store keeps for exports."""

    def __init__(
        self,
        store: Store,
        mirror: Mirror,
        models: ModelSlot,
        batcher: StoreBatcher,
        lists: Lists,
        max_raw: int,
    ) -> None:
        self.registry = registry = Registry(mirror, models)
        self.recorder = recorder = Recorder(store, mirror, batcher, max_raw)
        self.accountant = Accountant(store, mirror, max_raw)
        self.trials = Trials(store, models, lists, registry, recorder)
        composer = Composer(models, lists, self.trials)
        self.serving = Serving(mirror, batcher, composer, registry, recorder, self.trials)
        self.editor = Editor(mirror, models, registry)
        self.reports = Reports(store, mirror, models, registry)

    def jobs(self) -> list[Coroutine[Any, Any, None]]:
        parts = self.registry, self.recorder, self.accountant, self.trials
        return [*(part.run() for part in parts), self.recorder.run_enrolments()]
