"""Changing placements and experiments. What a running experiment shows cannot be changed."""

import asyncio
from collections.abc import Callable
from secrets import token_hex
from typing import Any

from pydantic import BaseModel

from nextpick.errors import UnknownAttributeError
from nextpick_service.errors import Refusal, invalid
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.runtime.model_slot import ModelSlot
from nextpick_service.runtime.store_batcher import POLL
from nextpick_service.shop.placements.definitions import (
    Experiment,
    Layout,
    Placement,
    Plan,
    Variant,
    stored,
)
from nextpick_service.shop.placements.registry import Definitions, Registry
from nextpick_service.storage.outcomes import EXPERIMENT, PLACEMENT
from nextpick_service.storage.records import now

MAX_DEFINED = 500
"""Of placements, and of experiments."""


class Editor:
    """Each check is made on the definitions that the write replaces, whoever else is writing."""

    def __init__(self, mirror: Mirror, models: ModelSlot, registry: Registry) -> None:
        self._mirror = mirror
        self._models = models
        self._registry = registry

    async def put(self, name: str, layout: Layout) -> None:
        def placed(known: Definitions) -> Placement:
            if not (old := known.placements.get(name)):
                _check_room(len(known.placements), "placements")
                return Placement(id=token_hex(4), secret=token_hex(16), layout=layout)
            if old.layout.model_dump() != layout.model_dump():
                _check_free(known, name)
            return old.model_copy(update={"layout": layout})

        await self.check(layout, "body")
        await self._write(PLACEMENT, name, placed)

    async def delete(self, name: str) -> None:
        def deleted(known: Definitions) -> None:
            known.placement(name)
            _check_free(known, name)

        await self._write(PLACEMENT, name, deleted)

    async def start(self, name: str, plan: Plan) -> None:
        """Sending the same plan again changes nothing."""

        def started(known: Definitions) -> Experiment:
            if old := known.experiments.get(name):
                if old.is_as(plan):
                    return old
                raise Refusal(
                    409,
                    f"The experiment {name!r} has started, and a change would mix two experiments. "
                    "Stop it and start another under a new name, or delete it with its results.",
                )
            if not (placement := known.placements.get(plan.placement)):
                raise invalid(["body", "placement"], f"There is no placement {plan.placement!r}.")
            _check_room(len(known.experiments), "experiments")
            _check_free(known, plan.placement)
            arms = [
                Variant(
                    name=a.name, share=a.share, changes=a.changes(), layout=a.over(placement.layout)
                )
                for a in plan.arms
            ]
            chosen = plan.model_dump(include={"placement", "metric"})
            return Experiment(
                id=token_hex(8), name=name, arms=arms, started=now(), ended=None, **chosen
            )

        for number, arm in enumerate(plan.arms):
            await self.check(arm, "body", "arms", number)
        await self._write(EXPERIMENT, name, started)

    async def stop(self, name: str, **fields: Any) -> None:
        def stopped(known: Definitions) -> Experiment:
            experiment = known.experiment(name)
            return experiment.model_copy(update={"ended": experiment.ended or now(), **fields})

        await self._write(EXPERIMENT, name, stopped)

    async def adopt(self, name: str, arm: str) -> None:
        """Give an arm's layout to the placement, and stop. If cut short, it can be repeated."""

        def adopted(known: Definitions) -> Placement:
            if known.running.get(experiment.placement) is not known.experiment(name):
                _check_free(known, experiment.placement)
            return known.placement(experiment.placement).model_copy(update={"layout": layout})

        await self._mirror.refresh()
        experiment = self._registry.get().experiment(name)
        if not (variant := experiment.by_name.get(arm)):
            raise invalid(["body", "arm"], f"The experiment has no arm {arm!r}.")
        await self.check(layout := variant.layout, "body", "arm")
        await self._write(PLACEMENT, experiment.placement, adopted)
        await self.stop(name, adopted=arm)

    async def delete_experiment(self, name: str) -> None:
        def deleted(known: Definitions) -> None:
            known.experiment(name)

        await self._write(EXPERIMENT, name, deleted)

    async def check(self, layout: Layout, *where: str | int) -> None:
        """Refuse a model version, or a filter's attribute, that does not exist."""
        if layout.model and (why := await self._registry.load(layout.model)):
            raise invalid([*where, "model"], why)
        await self._mirror.refresh()
        try:
            self._models.get(layout.model).recommender.allowed(layout.options, ())
        except UnknownAttributeError as error:
            raise invalid([*where, "options", "attribute"], str(error)) from None

    async def _write(
        self, kind: str, name: str, make: Callable[[Definitions], BaseModel | None]
    ) -> None:
        """It returns once idle workers have polled, so that the next event anywhere is measured."""

        def value(_: Any) -> dict[str, Any] | None:
            definition = make(self._registry.get())
            return stored(definition) if definition else None

        await self._mirror.update(kind, name, value)
        await asyncio.sleep(1.5 * POLL)


def _check_free(known: Definitions, placement: str) -> None:
    if running := known.running.get(placement):
        raise Refusal(
            409,
            f"The experiment {running.name!r} is running on the placement {placement!r}. "
            "Stop it, or adopt one of its arms, first.",
        )


def _check_room(count: int, what: str) -> None:
    if count >= MAX_DEFINED:
        raise Refusal(409, f"There can be {MAX_DEFINED} {what} at most. Delete some first.")
