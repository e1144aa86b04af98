"""The catalogue as it is now: searching it, and changing its items."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any, TypedDict

from nextpick.data.items import ADDED, REMOVAL, Item, ItemChange, category_facet
from nextpick.recommender import Recommender
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.runtime.model_slot import ModelSlot
from nextpick_service.runtime.store_batcher import StoreBatcher

SMALL = 10_000
"""Up to this many items, a PUT waits for the first-day model to learn of them."""


class Found(TypedDict):
    """A page of the catalogue, and the number of all matches."""

    items: list[dict[str, Any]]
    total: int


class Changed(TypedDict):
    """How many items were changed, and those that were passed over as unknown."""

    changed: int
    unknown: list[str]


class LiveCatalogue:
    """`lag` is how many seconds the other workers may need to learn of a withdrawal."""

    def __init__(
        self, mirror: Mirror, models: ModelSlot, batcher: StoreBatcher, lag: float
    ) -> None:
        self._mirror = mirror
        self._models = models
        self._batcher = batcher
        self._lag = lag

    async def search(
        self, text: str, categories: Sequence[str], available: bool | None, page: slice
    ) -> Found:
        with (await self._current()).steady_catalogue() as catalogue:
            among = catalogue.having(map(category_facet, categories)) if categories else None
            if available is not None:
                among = (catalogue.available == available) & (True if among is None else among)
            rows, total = catalogue.search(text, among, page.stop)
        return {"items": [catalogue.describe(row) for row in rows[page].tolist()], "total": total}

    async def describe(self, item: str) -> dict[str, Any]:
        recommender = await self._current()
        return recommender.catalogue.describe(recommender.require(item))

    async def put(self, items: Sequence[tuple[str, Item]]) -> Changed:
        """Add items, or replace all of their fields."""
        row, now = (await self._current()).catalogue.row, {ADDED: time.time()}
        dated = [(item, {**fields, **now} if row(item) < 0 else fields) for item, fields in items]
        await self._change([(item, ItemChange(fields, replace=True)) for item, fields in dated])
        if len(self._models.get().recommender.catalogue) <= SMALL:
            await self._models.learn_content()
        return {"changed": len(items), "unknown": []}

    async def patch(self, items: Sequence[tuple[str, Item]]) -> Changed:
        """Change some fields of those items that are known."""
        row = (await self._current()).catalogue.row
        if any(row(item) < 0 for item, _ in items):  # Another worker may be listing it already.
            await self._models.get().follower.catch_up()
        edits = [(i, ItemChange(fields, replace=False)) for i, fields in items if row(i) >= 0]
        unknown = [item for item, _ in items if row(item) < 0]
        await self._change(edits)
        return {"changed": len(edits), "unknown": unknown}

    async def delete(self, item: str) -> None:
        """Make a known item unknown, until it is put again."""
        (await self._current()).require(item)
        await self._change([(item, REMOVAL)])

    async def _current(self) -> Recommender:
        """The served recommender, with every change that has been acknowledged."""
        await self._batcher.read()
        return self._models.get().recommender

    async def _change(self, edits: Sequence[tuple[str, ItemChange]]) -> None:
        await self._mirror.change_items(edits)
        if any(edit.fields.get("available") is False for _, edit in edits):
            await asyncio.sleep(self._lag)
