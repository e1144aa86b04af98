"""The models that a worker serves: the current version, and any that are pinned beside it."""

import asyncio
import gc
import logging
from pathlib import Path

from nextpick.bundle.first_day import FIRST_DAY
from nextpick.bundle.repository import ModelRepository
from nextpick.errors import BundleError
from nextpick_service.runtime.first_day import FirstDayBuilder
from nextpick_service.runtime.follower import LOOK
from nextpick_service.runtime.live_model import LiveModel, load
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.storage.base import Store, StoreError

WATCH = 0.5
"""Seconds between looks at the pointer."""
RETRY = 8
"""A refused version is tried again after this many looks, since a copy may have been under way."""

log = logging.getLogger("nextpick")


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
        self._builder = FirstDayBuilder(store, mirror)
        if first_day and not self.repository.current():
            self.served = FIRST_DAY
            self._current = self._builder.empty()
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
        """On the first day, serve a model that knows the latest items."""
        model = await self._builder.newer() if self.served == FIRST_DAY else None
        if model and self.served == FIRST_DAY:
            self._current = model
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
                recommender = load(self.repository.root / version)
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
            recommender = await asyncio.to_thread(load, self.repository.root / version)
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
