"""One worker's shop: its lists, users and catalogue, over one store and one model slot."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import TypedDict

from nextpick.bundle.manifest import ModelCard
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.runtime.model_slot import ModelSlot
from nextpick_service.runtime.rank_batcher import RankBatcher
from nextpick_service.runtime.store_batcher import POLL, StoreBatcher
from nextpick_service.runtime.store_watch import StoreWatch
from nextpick_service.settings import Settings
from nextpick_service.shop.catalogue import LiveCatalogue
from nextpick_service.shop.lists import Lists
from nextpick_service.shop.placements.placements import Placements
from nextpick_service.shop.segment import Segment
from nextpick_service.shop.training import Summary, Training
from nextpick_service.shop.users import Users
from nextpick_service.storage.base import Store, StoreError
from nextpick_service.storage.changes import MODELS
from nextpick_service.telemetry import metrics


class Readiness(TypedDict):
    """`refused` is true if the current version could not be loaded. The log says why.

    `writable` is false while events would be refused, and `problem` then says why.
    """

    status: str
    model: str
    degraded: bool
    refused: bool
    writable: bool
    problem: str | None
    training: Summary


class Shop:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._watch = StoreWatch(store)
        self._mirror = mirror = Mirror(store)
        self.models = models = ModelSlot(settings.models, store, mirror, settings.first_day)
        self._batcher = batcher = StoreBatcher(store, mirror)
        # A withdrawal or an erasure waits until idle workers have polled, so that they honour it
        # even if the store dies next.
        lag = 1.5 * POLL if settings.workers > 1 else 0
        self.lists = Lists(models, batcher, RankBatcher())
        self.placements = Placements(store, mirror, models, batcher, self.lists, settings.max_raw)
        self.users = Users(store, mirror, models, batcher, self.placements, lag)
        self.segment = Segment(self.users, models)
        self.catalogue = LiveCatalogue(mirror, models, batcher, lag)
        self.training = Training(store, mirror, models)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Catch up with the store, then follow it and the models folder."""
        await self._mirror.refresh()
        with suppress(StoreError):  # Lists can be served from a store that refuses writes.
            await self._mirror.restore()
            folder = str(self.models.repository.root.resolve())
            if self._mirror.values(MODELS).get("") != folder:  # So that `items` can find it.
                await self._mirror.update(MODELS, "", lambda _: folder)
        await self.models.learn_content()
        await self.models.get().follower.catch_up(hurried=True)
        jobs = [self._batcher.run(), self._batcher.poll(), self._watch.run()]
        jobs += self.models.follow(), self.models.follow_store()
        jobs += self.placements.jobs()
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            yield
            await self.placements.recorder.flush()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def model_card(self) -> ModelCard:
        return self.models.get().recommender.card

    async def readiness(self) -> Readiness:
        degraded = await self._batcher.read() is None
        problem = "The store does not answer." if degraded else (await self._watch.status()).problem
        return {
            "status": "ready",
            "model": self.models.get().version,
            "degraded": degraded,
            "refused": self.models.refusal is not None,
            "writable": problem is None,
            "problem": problem,
            "training": self.training.summary(),
        }

    async def scrape(self) -> bytes:
        age = datetime.now(UTC) - self.model_card().created
        metrics.MODEL_AGE.set(age.total_seconds())
        metrics.MODEL_REFUSED.set(self.models.refusal is not None)
        metrics.CROWD_LAG.set(self.models.get().follower.lag)
        metrics.STORE_UP.set(up := await self._batcher.read() is not None)
        status = await self._watch.status()
        metrics.LOG_EVENTS.set(status.log_size)
        metrics.STORE_WRITABLE.set(up and status.problem is None)
        self.training.measure()
        return metrics.exposition()
