"""Building the first-day model from the store's items, and again when they change."""

import asyncio
import time
from collections.abc import Iterable
from typing import Any

from nextpick.bundle.first_day import PLACEHOLDER, first_day_bundle
from nextpick.data.feed import Feed
from nextpick.data.items import REMOVAL, ItemChange
from nextpick.kernels import compile_all
from nextpick.ranking import features, reranker
from nextpick.recommender import Recommender
from nextpick.scorers import default
from nextpick_service.runtime.follower import REST
from nextpick_service.runtime.live_model import LiveModel
from nextpick_service.runtime.loop_state import read_state
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.storage.base import Store


class FirstDayBuilder:
    def __init__(self, store: Store, mirror: Mirror) -> None:
        self._store, self._mirror = store, mirror
        self._building, self._rested = asyncio.Lock(), 0.0
        self._built_from: object = None

    def empty(self) -> LiveModel:
        return LiveModel(_recommender(Feed(), ()), self._store, self._mirror)

    async def newer(self) -> LiveModel | None:
        """A new model, if items have changed since the last, and the builder has had its rest."""
        start, mirror = time.monotonic(), self._mirror
        if self._building.locked() or start < self._rested:
            return None
        edits, feed, weighing = mirror.item_edits, mirror.feed, read_state(mirror).weighing
        half_written = feed.pages and not feed.time and self._built_from
        if (edits, weighing) == self._built_from or half_written:
            return None
        async with self._building:
            changes = mirror.items_since(0)
            recommender = await asyncio.to_thread(_recommender, feed, changes, **weighing)
            await (model := LiveModel(recommender, self._store, mirror)).catch_up_aside()
        self._built_from = edits, weighing
        self._rested = time.monotonic() + REST * (time.monotonic() - start)
        return model


def _recommender(
    feed: Feed, edits: Iterable[tuple[str, ItemChange]], **weighing: Any
) -> Recommender:
    compile_all(default, features, reranker)  # Those are a trained model's.
    items = feed.described(edits)
    recommender = Recommender(first_day_bundle(items, **weighing))
    if not items:
        recommender.update_items({PLACEHOLDER: REMOVAL})
    return recommender
