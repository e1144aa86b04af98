"""The models that a worker serves: the current version, and any that are pinned beside it."""

import asyncio
import gc
import logging
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from nextpick.bundle.first_day import FIRST_DAY, PLACEHOLDER, first_day_bundle
from nextpick.bundle.format import load_bundle
from nextpick.bundle.repository import ModelRepository
from nextpick.data.events import is_user
from nextpick.data.feed import Feed
from nextpick.data.items import REMOVAL, ItemChange
from nextpick.errors import BundleError
from nextpick.kernels import compile_all
from nextpick.options import ListOptions, RecommendOptions
from nextpick.queries import Personal, Query
from nextpick.ranking.kinds import KINDS
from nextpick.recommender import Recommender
from nextpick_service.runtime.follower import LOOK, REST, Follower
from nextpick_service.runtime.loop_state import read_state
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.storage.base import Store, StoreError
from nextpick_service.storage.recent import Recent, unpack

WATCH = 0.5
"""Seconds between looks at the pointer."""
RETRY = 8
"""A refused version is tried again after this many looks, since a copy may have been under way."""

log = logging.getLogger("nextpick")


class LiveModel:
    """A bundle's recommender, with the store's item changes, erasures and crowd laid over it."""

    def __init__(self, recommender: Recommender, store: Store, mirror: Mirror) -> None:
        self.recommender = recommender
        self.follower = Follower(recommender, store, mirror)
        self.version = recommender.card.version
        self._mirror = mirror
        self._item_edits = 0

    def catch_up(self) -> None:
        """Apply the item changes that have come in since the last call."""
        if self._item_edits != self._mirror.item_edits:
            self._update(self._take_changes(), self._mirror.feed)

    async def catch_up_aside(self) -> None:
        """Do that in a thread, and count the crowd. It is for a model that is not served yet."""
        await asyncio.to_thread(self._update, self._take_changes(), self._mirror.feed)
        with suppress(StoreError):  # A rollback does not wait for a store that is down.
            await self.follower.catch_up()

    def trained_user(self, user: str | None) -> str | None:
        """`user`, unless that names nobody, or the bundle may hold erased events of theirs."""
        if user is None or not is_user(user):
            return None
        erasure = self._mirror.erasures.get(user)
        if erasure and (events := self.recommender.histories.trained_events(user)):
            card = self.recommender.card
            if not erasure.spares(events[0].time, card.created.timestamp(), card.store_revision):
                return None
        return user

    def is_erased(self, user: str) -> bool:
        return user in self._mirror.erasures

    def recent(self, user: str, packed: bytes) -> Recent:
        """A user's recent events, weighed as this model weighs them."""
        erased = self._mirror.erased_until(user) if is_user(user) else math.inf
        return unpack(packed, self.recommender.weights, erased)

    def personal(
        self,
        options: RecommendOptions,
        user: str | None,
        packed: bytes,
        session: Sequence[str] = (),
    ) -> Personal:
        query = Personal(options, self.trained_user(user), session=session)
        if user and packed:
            query.events, query.seen = self.recent(user, packed)
        return query

    def _take_changes(self) -> Iterator[tuple[str, ItemChange]]:
        since, self._item_edits = self._item_edits, self._mirror.item_edits
        return self._mirror.items_since(since)

    def _update(self, edits: Iterable[tuple[str, ItemChange]], feed: Feed) -> None:
        with self.recommender.steady_catalogue() as catalogue:
            catalogue.update(dict(edits), feed)


class ModelSlot:
    """Holds the models. Each worker watches the models folder's `current` pointer for itself.

    With `first_day`, it serves the first-day model for as long as the folder has none.
    """

    def __init__(self, models: Path, store: Store, mirror: Mirror, first_day: bool = False) -> None:
        self.refusal: str | None = None
        """Why the current version is not the one served, if it is not."""
        self.repository = ModelRepository(models)
        self._store = store
        self._mirror = mirror
        self._pinned: dict[str, LiveModel] = {}
        self._learning, self._rested = asyncio.Lock(), 0.0
        self._learned: object = None
        """What the first-day model was built from."""
        if first_day and not self.repository.current():
            self.served = FIRST_DAY
            self._current = LiveModel(_first_day(Feed(), ()), store, mirror)
        else:
            self._current = self._first()

    def get(self, version: str | None = None) -> LiveModel:
        """The served model, or a pinned version, with every item change that the mirror has."""
        model = self._current if version is None else self._held(version)
        if not model:
            raise BundleError(f"Version {version!r} is neither served nor pinned.")
        model.catch_up()
        return model

    async def pin(self, version: str) -> None:
        """Hold a version until it is unpinned, whichever one is current."""
        if not (self._held(version) or version in self.repository.all()):
            raise BundleError(f"There is no version {version!r}. See `nextpick models`.")
        self._pinned[version] = await self._open(version)

    def unpin(self, version: str) -> None:
        self._pinned.pop(version, None)
        _collect_soon()

    async def learn_content(self) -> None:
        """On the first day, build the model again if items have changed and it has had its rest."""
        start, mirror = time.monotonic(), self._mirror
        if self.served != FIRST_DAY or self._learning.locked() or start < self._rested:
            return
        edits, feed, weighing = mirror.item_edits, mirror.feed, read_state(mirror).weighing
        half_written = feed.pages and not feed.time and self._learned
        if (edits, weighing) == self._learned or half_written:
            return
        async with self._learning:
            recommender = await asyncio.to_thread(
                _first_day, feed, mirror.items_since(0), **weighing
            )
            model = LiveModel(recommender, self._store, self._mirror)
            await model.catch_up_aside()
            if self.served == FIRST_DAY:
                self._current, self._learned = model, (edits, weighing)
            self._rested = time.monotonic() + REST * (time.monotonic() - start)
            _collect_soon()

    async def follow(self) -> None:
        """Swap in each version that becomes current."""
        refused, looks = None, 0
        while True:
            await asyncio.sleep(WATCH)
            looks += 1
            try:
                await self.learn_content()
                if self.served == FIRST_DAY and not self.repository.current():
                    continue
                version = self.repository.current_folder().name
                if version == self.served:
                    self._note(None)
                elif version != refused or looks % RETRY == 0:
                    refused = version
                    await self._swap(version)
                    refused = None
            except Exception as error:
                self._note(error)

    async def follow_store(self) -> None:
        """Keep every model up with the item changes and the crowd."""
        while True:
            await asyncio.sleep(LOOK)
            await self._catch_up()

    async def _catch_up(self) -> None:
        """Apart from the loop, where a variable would keep a dropped model from the collector."""
        for model in {self._current, *self._pinned.values()}:
            try:
                model.catch_up()
                await model.follower.catch_up(patient=True)
            except StoreError:  # The batcher tells of a store that is down.
                pass
            except Exception:
                log.exception("Model %s cannot follow the store.", model.version)

    def _first(self) -> LiveModel:
        """The current version or, if that is refused, the newest one before it that is not."""
        refusals = []
        for version in self.repository.fallbacks():
            try:
                recommender = _load(self.repository.root / version)
            except BundleError as error:
                refusals.append(error)
            else:
                self.served = version
                self._note(refusals[0] if refusals else None)
                return LiveModel(recommender, self._store, self._mirror)
        raise refusals[0]

    def _held(self, version: str) -> LiveModel | None:
        return self._current if version == self.served else self._pinned.get(version)

    async def _open(self, version: str) -> LiveModel:
        if not (model := self._held(version)):
            recommender = await asyncio.to_thread(_load, self.repository.root / version)
            model = LiveModel(recommender, self._store, self._mirror)
            await model.catch_up_aside()
        return model

    async def _swap(self, version: str) -> None:
        self._current = await self._open(version)
        self.served, self.refusal = version, None
        log.info("Serving model %s.", version)
        _collect_soon()

    def _note(self, error: Exception | None) -> None:
        if error and str(error) != self.refusal:
            log.error("Refused the current model, and serving %s. %s", self.served, error)
        self.refusal = str(error) if error else None


def _collect_soon() -> None:
    """A dropped model's caches refer to it, so only the collector unmaps its files."""
    asyncio.get_running_loop().call_later(WATCH, gc.collect)


def _first_day(feed: Feed, edits: Iterable[tuple[str, ItemChange]], **weighing: Any) -> Recommender:
    compile_all()
    items = feed.described(edits)
    recommender = Recommender(first_day_bundle(items, **weighing))
    if not items:
        recommender.update_items({PLACEHOLDER: REMOVAL})
    return recommender


def _load(folder: Path) -> Recommender:
    """Verify a bundle, and have it answer once in each way."""
    compile_all()
    try:
        recommender = Recommender(load_bundle(folder))
        item = recommender.catalogue.id(0)
        recommender.recommend()
        for kind in KINDS:
            recommender.answer([Query(ListOptions(), session=[item], kind=kind, item=item)])
    except BundleError:
        raise
    except Exception as error:
        raise BundleError(
            f"The bundle {folder} cannot answer: {error!r}. Train again, or upgrade nextpick."
        ) from error
    return recommender
