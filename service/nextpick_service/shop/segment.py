"""Segment's messages as events and sign-ins. As at Segment, a bad one fails no other."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import batched
from typing import TypedDict

from pydantic import ValidationError

from nextpick.data import trackers
from nextpick.data.events import MAX_PRICE, NewEvent, is_user
from nextpick.options import MAX_ID_LENGTH
from nextpick.recommender import Recommender
from nextpick_service.errors import Refusal
from nextpick_service.runtime.model_slot import ModelSlot
from nextpick_service.shop.users import Users

MAX_SIGN_INS = 2500
"""Each takes several trips to the store. Segment's own batches have no more messages than this."""
EVENTS_AT_ONCE = 5000


class Taken(TypedDict):
    """Events stored; products and messages that gave no new one; and visitors merged."""

    success: bool
    accepted: int
    skipped: int
    sign_ins: int


class Segment:
    def __init__(self, users: Users, models: ModelSlot) -> None:
        self._users, self._models = users, models

    async def take(self, messages: Sequence[trackers.Message]) -> Taken:
        """A retry changes nothing, if the messages have their `messageId`."""
        pairs = [pair for m in messages if (pair := trackers.segment_sign_in(m))]
        sign_ins = [pair for pair in dict.fromkeys(pairs) if max(map(len, pair)) <= MAX_ID_LENGTH]
        if len(sign_ins) > MAX_SIGN_INS:
            raise Refusal(413, f"A call may identify {MAX_SIGN_INS:,} visitors. Send it in parts.")
        model = self._models.get().recommender
        found = [event for message in messages for event in [*_events(message, model)] or [None]]
        accepted = 0
        for events in batched(filter(None, found), EVENTS_AT_ONCE):
            accepted += (await self._users.record(events))["accepted"]
        for visitor, user in sign_ins:
            await self._users.merge(trackers.visitor_name(visitor), user)
        skipped = len(found) - len(pairs) - accepted
        return Taken(success=True, accepted=accepted, skipped=skipped, sign_ins=len(sign_ins))


def _events(message: trackers.Message, model: Recommender) -> Iterator[NewEvent | None]:
    """An event for each product, or None where it is not valid."""
    name = trackers.text(message, "messageId")
    skus = list(trackers.segment_lines(message, ("sku", *trackers.SEGMENT_IDS)))
    for place, (line, by_sku) in enumerate(zip(trackers.segment_lines(message), skus, strict=True)):
        if model.catalogue.row(line.item) < 0 <= model.catalogue.row(by_sku.item):
            line = by_sku
        user = line.user if is_user(line.user) else trackers.visitor_name(line.visitor)
        given = {
            "user": user or "guest",
            "id": name and f"{name}:{place}",
            "list_id": trackers.text(message["properties"], "list_id"),
            "price": line.price if line.price and 0 <= float(line.price) <= MAX_PRICE else "",
            **{field: getattr(line, field) for field in ("item", "time", "type", "order", "value")},
        }
        event = None
        with suppress(ValidationError):
            event = NewEvent.model_validate({k: value for k, value in given.items() if value})
        yield None if not event or model.weights.off_scale(event.type, event.value) else event
