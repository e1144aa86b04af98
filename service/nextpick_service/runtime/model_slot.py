"""Following the models folder. Each worker watches the pointer for itself."""

import asyncio
import gc
import logging
from pathlib import Path

from nextpick.bundle.format import load_bundle
from nextpick.bundle.repository import ModelRepository
from nextpick.errors import BundleError
from nextpick.recommender import Recommender
from nextpick_service.runtime.live import LiveModel

WATCH = 0.5
"""Seconds between looks at the pointer."""
RETRY = 8
"""A refused version is tried again after this many looks, since a copy may have been under way."""

log = logging.getLogger("nextpick")


class ModelSlot:
    def __init__(self, models: Path) -> None:
        self.refusal: str | None = None
        """Why the current version is not the one served, if it is not."""
        self._versions = ModelRepository(models)
        self._served = ""

    def first(self) -> Recommender:
        """The current version or, if that is refused, the newest one before it that is not."""
        refusals = []
        for version in self._versions.fallbacks():
            try:
                recommender = _load(self._versions.root / version)
            except BundleError as error:
                refusals.append(error)
            else:
                self._served = version
                self._note(refusals[0] if refusals else None)
                return recommender
        raise refusals[0]

    async def follow(self, model: LiveModel) -> None:
        refused, looks = None, 0
        while True:
            await asyncio.sleep(WATCH)
            looks += 1
            try:
                folder = self._versions.current_folder()
                if folder.name == self._served:
                    self._note(None)
                elif folder != refused or looks % RETRY == 0:
                    refused = folder
                    await self._swap(model, folder)
                    refused = None
            except Exception as error:
                self._note(error)

    async def _swap(self, model: LiveModel, folder: Path) -> None:
        await model.swap(await asyncio.to_thread(_load, folder))
        self._served, self.refusal = folder.name, None
        log.info("Serving model %s.", folder.name)
        # The old model's caches refer to it, so only the collector unmaps its files.
        asyncio.get_running_loop().call_later(WATCH, gc.collect)

    def _note(self, error: Exception | None) -> None:
        if error and str(error) != self.refusal:
            log.error("Refused the current model, and serving %s. %s", self._served, error)
        self.refusal = str(error) if error else None


def _load(folder: Path) -> Recommender:
    """Verify a bundle, and have it answer once in each way."""
    try:
        recommender = Recommender(load_bundle(folder))
        item = recommender.catalogue.id(0)
        recommender.recommend()
        recommender.recommend(history=[item])
        recommender.similar(item)
        recommender.bought_together(item)
    except BundleError:
        raise
    except Exception as error:
        raise BundleError(
            f"The bundle {folder} cannot answer: {error!r}. Train again, or upgrade nextpick."
        ) from error
    return recommender
