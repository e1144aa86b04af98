"""What the routes do: one worker's model and store, and the rules that join them."""

import asyncio
import math
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from nextpick.data.events import NewEvent
from nextpick.data.items import ItemChange
from nextpick.options import ListOptions, RecommendOptions
from nextpick.queries import Query, Similar, Together
from nextpick.recommender import Recommender
from nextpick_service.runtime.live import Changes, LiveModel
from nextpick_service.runtime.model_slot import ModelSlot
from nextpick_service.runtime.rank_batcher import RankBatcher
from nextpick_service.runtime.store_batcher import POLL, StoreBatcher
from nextpick_service.schemas import Listing, Page, Receipt, UserHistory
from nextpick_service.settings import Settings
from nextpick_service.shop.histories import history_page
from nextpick_service.storage import recent, records
from nextpick_service.storage.base import Append, Store, StoreError
from nextpick_service.telemetry import metrics


class Shop:
    def __init__(self, settings: Settings, store: Store) -> None:
        store.max_log_entries = settings.max_log_events
        store.idle_seconds = settings.idle_days * 86400
        self.store = store
        self.swaps = ModelSlot(settings.models)
        self.changes = Changes(store)
        self.model = LiveModel(self.swaps.first(), self.changes)
        self.trips = StoreBatcher(store, self.changes)
        self._batches = RankBatcher()
        self._has_siblings = settings.workers > 1

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self.changes.refresh()
        jobs = self.trips.run(), self.trips.poll(), self.swaps.follow(self.model)
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def recommend(
        self, options: RecommendOptions, user: str | None, session: Sequence[str] = ()
    ) -> Listing:
        trail = await self.trips.read(user)
        return await self._list(self.model.personal(options, user, trail or b"", session), trail)

    async def similar(self, options: ListOptions, item: str) -> Listing:
        reply = await self.trips.read()
        self.model.recommender.require(item)
        return await self._list(Similar(options, item), reply)

    async def together(self, options: ListOptions, items: Sequence[str] | str) -> Listing:
        """One item must exist. A cart's unknown items are passed over."""
        reply = await self.trips.read()
        if isinstance(items, str):
            self.model.recommender.require(items)
            items = [items]
        return await self._list(Together(options, items), reply)

    async def record(self, events: Sequence[NewEvent]) -> Receipt:
        arrival = records.now()
        appends = [
            records.event_append(event, arrival)
            for event in events
            if not (event.time and self.changes.erases(event.user, event.time.timestamp()))
        ]
        accepted = sum(map(bool, await self._append(appends)))
        metrics.EVENTS.inc(accepted)
        return {"accepted": accepted, "skipped": len(events) - accepted}

    async def history(self, user: str, page: Page) -> UserHistory:
        trail = await self.trips.read(user)
        model = self.model
        steps, seen = recent.unpack(trail or b"")
        events, total = await asyncio.to_thread(
            history_page, model.recommender, model.trained_user(user), model.events(steps), page
        )
        return {
            "user": user,
            "events": events,
            "total": total,
            "seen": list(dict.fromkeys(seen)),
            "degraded": trail is None,
        }

    async def merge(self, visitor: str, user: str) -> int:
        """If this stops halfway, a retry finishes it, and each event still counts once."""
        merge = records.Merge(user, visitor, records.now())
        trail = await self._trail(visitor)
        await self._append([records.merge_append(merge, trail)])
        await self.store.rewrite(visitor, trail, b"")
        return len(recent.unpack(trail).steps)

    async def erase(self, user: str) -> None:
        until = records.now()
        await self.changes.erase(user, until)
        while trail := await self._trail(user):
            await self.store.rewrite(user, trail, b"")
        await self._erase_from_log(user, math.inf)
        await self._let_siblings_learn()

    async def current(self) -> Recommender:
        """The model, with every change that has been acknowledged."""
        await self.trips.read()
        return self.model.recommender

    async def describe(self, item: str) -> dict[str, Any]:
        recommender = await self.current()
        return recommender.catalogue.describe(recommender.require(item))

    async def change_items(self, edits: Sequence[tuple[str, ItemChange]]) -> None:
        await self.changes.change_items(edits)
        if any(edit.fields.get("available") is False for _, edit in edits):
            await self._let_siblings_learn()

    async def scrape(self) -> bytes:
        age = datetime.now(UTC) - self.model.recommender.card.created
        metrics.MODEL_AGE.set(age.total_seconds())
        metrics.MODEL_REFUSED.set(self.swaps.refusal is not None)
        metrics.STORE_UP.set(up := await self.trips.read() is not None)
        if up:
            with suppress(StoreError):
                metrics.LOG_EVENTS.set(await self.store.log_size())
        return metrics.exposition()

    async def _list(self, query: Query, reply: bytes | None) -> Listing:
        recommender = self.model.recommender
        ranking = await self._batches.answer(recommender, query, alone=self.trips.reads == 1)
        if reply is None:
            metrics.DEGRADED.inc()
        return {
            "items": ranking.items,
            "source": ranking.source,
            "model": recommender.card.version,
            "degraded": reply is None,
        }

    async def _append(self, appends: Sequence[Append]) -> list[int]:
        sizes = await self.trips.write(appends)
        grown = {
            append.user
            for append, size in zip(appends, sizes, strict=True)
            if recent.needs_compacting(size, len(append.trail))
        }
        with suppress(StoreError):  # The events are safe, and a later write compacts.
            for user in grown:
                trail = await self._trail(user)
                await self.store.rewrite(user, trail, recent.compact(trail))
        return sizes

    async def _trail(self, user: str) -> bytes:
        """For a write, which must wait for the store or fail."""
        return (await self.store.exchange([user])).trails[0]

    async def _erase_from_log(self, user: str, until: float) -> None:
        """The visitors who were merged into a user are erased with them."""
        async for page in self.store.log(user):
            doomed = {e: said for e in page if (said := records.decode(e)).time <= until}
            for said in doomed.values():
                if isinstance(said, records.Merge) and said.time < until:
                    await self.changes.erase(said.visitor, said.time)
                    await self._erase_from_log(said.visitor, said.time)
            await self.store.drop(list(doomed))

    async def _let_siblings_learn(self) -> None:
        """So that idle workers honour a withdrawal or an erasure even if the store dies next."""
        if self._has_siblings:
            await asyncio.sleep(1.5 * POLL)
