"""Users: recording their events, showing their history, merging them and erasing them."""

import asyncio
import math
from collections.abc import Sequence
from contextlib import suppress

from typing_extensions import TypedDict

from nextpick.data.events import Event, NewEvent
from nextpick.recommender import Recommender
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.runtime.model_slot import ModelSlot
from nextpick_service.runtime.store_batcher import StoreBatcher
from nextpick_service.storage import recent, records
from nextpick_service.storage.base import Append, Store, StoreError
from nextpick_service.telemetry import metrics


class Receipt(TypedDict):
    """How many events were stored, and how many were repeats or from before an erasure."""

    accepted: int
    skipped: int


class PastEvent(TypedDict):
    """`live` is false once the model has been trained on the event."""

    item: str
    title: str | None
    time: str | None
    weight: float
    live: bool


class UserHistory(TypedDict):
    """Events, newest first. `seen` has the items of live events that are too old to keep."""

    user: str
    events: list[PastEvent]
    total: int
    seen: list[str]
    degraded: bool


class Users:
    """`lag` is how many seconds the other workers may need to learn of an erasure."""

    def __init__(
        self, store: Store, mirror: Mirror, models: ModelSlot, batcher: StoreBatcher, lag: float
    ) -> None:
        self._store = store
        self._mirror = mirror
        self._models = models
        self._batcher = batcher
        self._lag = lag

    async def record(self, events: Sequence[NewEvent]) -> Receipt:
        arrival = records.now()
        appends = [
            records.event_append(event, arrival)
            for event in events
            if not (event.time and self._mirror.erases(event.user, event.time.timestamp()))
        ]
        accepted = sum(map(bool, await self._append(appends)))
        metrics.EVENTS.inc(accepted)
        return {"accepted": accepted, "skipped": len(events) - accepted}

    async def history(self, user: str, page: slice) -> UserHistory:
        packed = await self._batcher.read(user)
        model = self._models.get()
        latest, seen = recent.unpack(packed or b"")
        events, total = await asyncio.to_thread(
            _history_page, model.recommender, model.trained_user(user), model.events(latest), page
        )
        return {
            "user": user,
            "events": events,
            "total": total,
            "seen": list(dict.fromkeys(seen)),
            "degraded": packed is None,
        }

    async def merge(self, visitor: str, user: str) -> int:
        """If this stops halfway, a retry finishes it, and each event still counts once."""
        merge = records.Merge(user, visitor, records.now())
        packed = await self._recent(visitor)
        await self._append([records.merge_append(merge, packed)])
        await self._store.rewrite(visitor, packed, b"")
        return len(recent.unpack(packed).latest)

    async def erase(self, user: str) -> None:
        until = records.now()
        await self._mirror.erase(user, until)
        while packed := await self._recent(user):
            await self._store.rewrite(user, packed, b"")
        await self._erase_from_log(user, math.inf)
        await asyncio.sleep(self._lag)

    async def _append(self, appends: Sequence[Append]) -> list[int]:
        sizes = await self._batcher.write(appends)
        grown = {
            append.user
            for append, size in zip(appends, sizes, strict=True)
            if recent.needs_compacting(size, len(append.recent))
        }
        with suppress(StoreError):  # The events are safe, and a later write compacts.
            for user in grown:
                packed = await self._recent(user)
                await self._store.rewrite(user, packed, recent.compact(packed))
        return sizes

    async def _recent(self, user: str) -> bytes:
        """For a write, which must wait for the store or fail."""
        return (await self._store.exchange([user])).recent[0]

    async def _erase_from_log(self, user: str, until: float) -> None:
        """The visitors who were merged into a user are erased with them."""
        async for page in self._store.log(user):
            doomed = {e: said for e in page if (said := records.decode(e)).time <= until}
            for said in doomed.values():
                if isinstance(said, records.Merge) and said.time < until:
                    await self._mirror.erase(said.visitor, said.time)
                    await self._erase_from_log(said.visitor, said.time)
            await self._store.drop(list(doomed))


def _history_page(
    recommender: Recommender, trained_user: str | None, live: Sequence[Event], page: slice
) -> tuple[list[PastEvent], int]:
    """A page of events, newest first, and the number of all. One in both places counts once."""
    events = recommender.histories.events(trained_user, live)
    shown = events[::-1][page]
    return [_describe(recommender, *pair) for pair in shown], len(events)


def _describe(recommender: Recommender, event: Event, live: bool) -> PastEvent:
    row = recommender.catalogue.row(event.item)
    return {
        "item": event.item,
        "title": recommender.catalogue.title(row) if row >= 0 else None,
        "time": None if math.isnan(event.time) else records.iso(event.time),
        "weight": round(event.weight, 3),
        "live": live,
    }
