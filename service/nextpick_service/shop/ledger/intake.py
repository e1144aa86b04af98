"""From events to outcomes: which are clicks on a list, purchases and refunds, and at what price."""

import math
from collections.abc import Mapping

from nextpick.data.catalogue import Catalogue
from nextpick.data.events import NewEvent, Weights
from nextpick.data.fees import is_fee
from nextpick_service.shop.ledger import list_ids
from nextpick_service.shop.ledger.sheets import DAY
from nextpick_service.storage.base import to_json
from nextpick_service.storage.outcomes import Outcome

UNKNOWN = "No placement served this list id, or the placement has been deleted."
EXPIRED = f"This list was served more than {list_ids.LIFE_DAYS} days before the event."


class Intake:
    """It reads one batch. `signers` has each placement's name and secret, by its id."""

    def __init__(
        self, signers: Mapping[str, tuple[str, str]], weights: Weights, catalogue: Catalogue
    ) -> None:
        self.problems: dict[int, str] = {}
        """Why an event's list id does not count, by the `id` of the event's object."""
        self._signers = signers
        self._role = weights.role
        self._catalogue = catalogue

    def outcome(self, event: NewEvent, time: float, name: str) -> bytes:
        """What the ledger needs of an event, if anything."""
        placement = None if event.list_id is None else self._placement(event, event.list_id, time)
        if not self._signers:
            return b""
        role = self._role(event.type, event.value, event.order is not None)
        if not role or (role == "click" and not placement):
            return b""
        row = self._catalogue.row(event.item)
        if is_fee(event.item) if row < 0 else not self._catalogue.is_product[row]:
            return b""
        outcome = Outcome(role, time, name, event.item)
        if role == "click":
            return to_json((*outcome[:4], event.list_id, placement))
        price, quantity = event.price, abs(event.value or 0) or None
        if role == "purchase":
            quantity = quantity or 1
            if price is None and row >= 0 and 0 <= self._catalogue.price[row] < math.inf:
                price = float(self._catalogue.price[row])
        return to_json(tuple(outcome._replace(order=event.order, quantity=quantity, price=price)))

    def _placement(self, event: NewEvent, list_id: str, time: float) -> str | None:
        name, secret = self._signers.get(list_ids.placement_of(list_id), (None, ""))
        served = list_ids.time_of(list_id, secret) if name else None
        if served is not None and time - served <= list_ids.LIFE_DAYS * DAY:
            return name
        self.problems[id(event)] = UNKNOWN if served is None else EXPIRED
        return None
