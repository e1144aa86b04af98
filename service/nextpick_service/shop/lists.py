"""Lists: personal, similar and bought together."""

from collections.abc import Sequence
from typing import TypedDict

from nextpick.options import ListOptions, RecommendOptions
from nextpick.queries import Pick, Query, Similar, Source, Together
from nextpick_service.runtime.model_slot import LiveModel, ModelSlot
from nextpick_service.runtime.rank_batcher import RankBatcher
from nextpick_service.runtime.store_batcher import StoreBatcher
from nextpick_service.telemetry import metrics


class Listing(TypedDict):
    """A list, best first. It is `degraded` if the store was down, so live events are missing."""

    items: list[Pick]
    source: Source
    model: str
    degraded: bool


class Lists:
    """Each list reads the store first, which also brings in the latest item changes."""

    def __init__(self, models: ModelSlot, batcher: StoreBatcher, ranker: RankBatcher) -> None:
        self._models = models
        self._batcher = batcher
        self._ranker = ranker

    async def recommend(
        self, options: RecommendOptions, user: str | None, session: Sequence[str] = ()
    ) -> Listing:
        reply = await self._batcher.read(user)
        model = self._models.get()
        return await self._list(model, model.personal(options, user, reply or b"", session), reply)

    async def similar(self, options: ListOptions, item: str) -> Listing:
        reply = await self._batcher.read()
        return await self._list(self._models.get(), Similar(options, item), reply)

    async def together(self, options: ListOptions, items: Sequence[str] | str) -> Listing:
        """Items that go with one item, which must exist, or with a cart's known items."""
        reply = await self._batcher.read()
        model = self._models.get()
        if isinstance(items, str):
            model.recommender.require(items)
            items = [items]
        return await self._list(model, Together(options, items), reply)

    async def _list(self, model: LiveModel, query: Query, reply: bytes | None) -> Listing:
        model.recommender.check(query)
        alone = self._batcher.reads == 1
        ranking = await self._ranker.answer(model.recommender, query, alone=alone)
        if reply is None:
            metrics.DEGRADED.inc()
        return {
            "items": ranking.items,
            "source": ranking.source,
            "model": model.version,
            "degraded": reply is None,
        }
