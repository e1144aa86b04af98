"""A worker's view of the placements and experiments in the store, and the models that they name."""

import asyncio
import logging
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from nextpick.errors import NextpickError
from nextpick_service.errors import Refusal
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.runtime.model_slot import ModelSlot
from nextpick_service.shop.placements.definitions import Experiment, Layout, Placement
from nextpick_service.storage.outcomes import EXPERIMENT, PLACEMENT, versions_named

EVERY, RETRY = 0.5, 10.0

log = logging.getLogger("nextpick")


class Definitions:
    """All placements and experiments at one moment, by name."""

    def __init__(self, placements: Mapping[str, Any], experiments: Mapping[str, Any]) -> None:
        self.sources = placements, experiments
        self.placements = {k: Placement.model_validate(v) for k, v in placements.items()}
        self.experiments = {k: Experiment.model_validate(v) for k, v in experiments.items()}
        self.running = {e.placement: e for e in self.experiments.values() if e.ended is None}
        """By placement."""

    @cached_property
    def signers(self) -> dict[str, tuple[str, str]]:
        return {p.id: (name, p.secret) for name, p in self.placements.items()}

    @cached_property
    def layouts(self) -> list[Layout]:
        """All that are served."""
        arms = [arm for experiment in self.running.values() for arm in experiment.arms]
        return [*(p.layout for p in self.placements.values()), *(arm.layout for arm in arms)]

    def placement(self, name: str) -> Placement:
        if placement := self.placements.get(name):
            return placement
        raise Refusal(404, f"There is no placement {name!r}. `GET /placements` lists them.")

    def experiment(self, name: str) -> Experiment:
        if experiment := self.experiments.get(name):
            return experiment
        raise Refusal(404, f"There is no experiment {name!r}. `GET /experiments` lists them.")


class Registry:
    def __init__(self, mirror: Mirror, models: ModelSlot) -> None:
        self._mirror = mirror
        self._models = models
        self._definitions = Definitions({}, {})
        self._loads: dict[str, asyncio.Task[str | None]] = {}

    def get(self) -> Definitions:
        placements, experiments = self._mirror.values(PLACEMENT), self._mirror.values(EXPERIMENT)
        known = self._definitions.sources
        if placements is not known[0] or experiments is not known[1]:
            self._definitions = Definitions(placements, experiments)
        return self._definitions

    async def load(self, version: str) -> str | None:
        """Have a model version pinned, or say why it cannot be."""
        task = self._start(version)
        return task.result() if task.done() else await asyncio.shield(task)

    async def run(self) -> None:
        """Pin the versions that are named. Now and then, drop the others and retry the failed."""
        while True:
            for _ in range(round(RETRY / EVERY)):
                for version in versions_named(self._mirror.values):
                    self._start(version)
                await asyncio.sleep(EVERY)
            named = versions_named(self._mirror.values)
            for version, task in list(self._loads.items()):
                if task.done() and (task.result() or version not in named):
                    del self._loads[version]
                    # Requests that have just been told that it is loaded are answered first.
                    asyncio.get_running_loop().call_later(EVERY, self._release, version)

    def _start(self, version: str) -> asyncio.Task[str | None]:
        if version not in self._loads:
            self._loads[version] = asyncio.create_task(self._pin(version))
        return self._loads[version]

    async def _pin(self, version: str) -> str | None:
        try:
            await self._models.pin(version)
        except NextpickError as error:
            if version in versions_named(self._mirror.values):
                log.error("A placement gets the current model in place of its own. %s", error)
            return str(error)
        return None

    def _release(self, version: str) -> None:
        if version not in self._loads:
            self._models.unpin(version)
