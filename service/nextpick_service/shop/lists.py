"""Lists of every kind, with the live events and item changes that the store has."""

from collections.abc import Awaitable, Sequence
from typing import TypedDict

from nextpick.options import ListOptions
from nextpick.queries import Pick, Source
from nextpick_service.runtime.model_slot import ModelSlot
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

    async def answer(
        self,
        kind: str,
        options: ListOptions,
        user: str | None = None,
        item: str | None = None,
        items: Sequence[str] = (),
        history: Sequence[str] = (),
        version: str | None = None,
        read: Awaitable[bytes | None] | None = None,
    ) -> Listing:
        """A list of a kind in `KINDS`, by the served model or by a pinned `version`.

        What the kind has no use for is passed over. `read` is a read of the user that has begun.
        """
        reply = await (read or self._batcher.read(user))
        model = self._models.get(version)
        query = model.personal(options, user, reply or b"", history)
        query.kind, query.item, query.items = kind, item, items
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
