"""A user's history, as the model and the live events have it."""

import asyncio
import math
from collections.abc import Sequence
from typing import TypedDict

from nextpick.data.events import Event
from nextpick.recommender import Recommender
from nextpick_service.runtime.model_slot import ModelSlot
from nextpick_service.runtime.store_batcher import StoreBatcher
from nextpick_service.storage import recent, records


class PastEvent(TypedDict):
    """`live` is false once the model has been trained on the event, and `type` is then unknown."""

    item: str
    title: str | None
    time: str | None
    type: str | None
    weight: float
    live: bool


class UserHistory(TypedDict):
    """Events, newest first. `seen` has the items of live events that are too old to keep."""

    user: str
    events: list[PastEvent]
    total: int
    seen: list[str]
    degraded: bool


async def history(models: ModelSlot, batcher: StoreBatcher, user: str, page: slice) -> UserHistory:
    packed = await batcher.read(user)
    model = models.get()
    live, seen = model.recent(user, packed or b"")
    types = recent.types(packed or b"", model.recommender.weights)
    events, total = await asyncio.to_thread(
        _history_page, model.recommender, model.trained_user(user), live, types, page
    )
    return {
        "user": user,
        "events": events,
        "total": total,
        "seen": list(dict.fromkeys(seen)),
        "degraded": packed is None,
    }


def _history_page(
    recommender: Recommender,
    trained_user: str | None,
    live: Sequence[Event],
    types: recent.Types,
    page: slice,
) -> tuple[list[PastEvent], int]:
    """A page of events, newest first, and the number of all. One in both places counts once."""
    events = recommender.histories.events(trained_user, live)
    typed = [(e, is_live, types[e[:2]].pop(0) if is_live else None) for e, is_live in events]
    return [_describe(recommender, *each) for each in typed[::-1][page]], len(events)


def _describe(recommender: Recommender, event: Event, live: bool, kind: str | None) -> PastEvent:
    row = recommender.catalogue.row(event.item)
    return {
        "item": event.item,
        "title": recommender.catalogue.title(row) if row >= 0 else None,
        "time": None if math.isnan(event.time) else records.iso(event.time),
        "type": kind,
        "weight": round(event.weight, 3),
        "live": live,
    }
