"""One worker's shop: its lists, users and catalogue, over one store and one model slot."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

from typing_extensions import TypedDict

from nextpick.bundle.manifest import ModelCard
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.runtime.model_slot import ModelSlot
from nextpick_service.runtime.rank_batcher import RankBatcher
from nextpick_service.runtime.store_batcher import POLL, StoreBatcher
from nextpick_service.settings import Settings
from nextpick_service.shop.catalogue import LiveCatalogue
from nextpick_service.shop.lists import Lists
from nextpick_service.shop.users import Users
from nextpick_service.storage.base import Store, StoreError
from nextpick_service.telemetry import metrics


class Readiness(TypedDict):
    """`refused` is true if the current version could not be loaded. The log says why."""

    status: str
    model: str
    degraded: bool
    refused: bool


class Shop:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._store = store
        self._mirror = mirror = Mirror(store)
        self._models = models = ModelSlot(settings.models, mirror)
        self._batcher = batcher = StoreBatcher(store, mirror)
        # A withdrawal or an erasure waits until idle workers have polled, so that they honour it
        # even if the store dies next.
        lag = 1.5 * POLL if settings.workers > 1 else 0
        self.lists = Lists(models, batcher, RankBatcher())
        self.users = Users(store, mirror, models, batcher, lag)
        self.catalogue = LiveCatalogue(mirror, models, batcher, lag)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Catch up with the store, then follow it and the models folder."""
        await self._mirror.refresh()
        self._models.get()
        jobs = self._batcher.run(), self._batcher.poll(), self._models.follow()
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def model_card(self) -> ModelCard:
        return self._models.get().recommender.card

    async def readiness(self) -> Readiness:
        degraded = await self._batcher.read() is None
        return {
            "status": "ready",
            "model": self._models.get().version,
            "degraded": degraded,
            "refused": self._models.refusal is not None,
        }

    async def scrape(self) -> bytes:
        age = datetime.now(UTC) - self.model_card().created
        metrics.MODEL_AGE.set(age.total_seconds())
        metrics.MODEL_REFUSED.set(self._models.refusal is not None)
        metrics.STORE_UP.set(up := await self._batcher.read() is not None)
        if up:
            with suppress(StoreError):
                metrics.LOG_EVENTS.set(await self._store.log_size())
        return metrics.exposition()
