"""A placement's lists: finding the user's arm, and recording what is served."""

from typing import NotRequired, cast

from nextpick.data.events import is_user
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.runtime.store_batcher import StoreBatcher
from nextpick_service.shop.ledger import list_ids
from nextpick_service.shop.ledger.recorder import Recorder
from nextpick_service.shop.placements.composer import Ask, Composer, OptionalId, Shown
from nextpick_service.shop.placements.definitions import Layout
from nextpick_service.shop.placements.registry import Registry
from nextpick_service.shop.placements.trials import Trials
from nextpick_service.storage import notes
from nextpick_service.storage.base import NOTES
from nextpick_service.storage.outcomes import Enrolment, Served
from nextpick_service.storage.records import now

__all__ = ["Ask", "OptionalId", "Recorded", "Serving", "Shown"]


class Recorded(Shown):
    """Send `list_id` with each click on the list."""

    list_id: str
    experiment: NotRequired[str]
    arm: NotRequired[str]


class Serving:
    def __init__(
        self,
        mirror: Mirror,
        batcher: StoreBatcher,
        composer: Composer,
        registry: Registry,
        recorder: Recorder,
        trials: Trials,
    ) -> None:
        self._mirror = mirror
        self._batcher = batcher
        self._composer = composer
        self._registry = registry
        self._recorder = recorder
        self._trials = trials

    async def items(self, name: str, ask: Ask) -> Recorded:
        """The user's recent events and their notes come in one round trip."""
        user = ask.user if ask.user and is_user(ask.user) else ""
        read = self._batcher.read(user)
        noted = self._notes(user, await (self._batcher.read(NOTES + user) if user else read))
        known = self._registry.get()
        placement, experiment, arm = known.placement(name), known.running.get(name), None
        layout = placement.layout
        if experiment:
            note = noted.arms.get(experiment.id)
            arm = experiment.arm(note[2]) if note else experiment.assign(user) if user else None
            arm = arm or experiment.arms[0]
            layout = arm.layout
        version, tired = layout.model, noted.shown_more_than(layout.patience)
        if version and await self._registry.load(version):
            version = None
        answer = cast("Recorded", await self._composer.compose(layout, version, ask, read, tired))
        time, items = now(), [pick["item"] for pick in answer["items"]]
        explores = layout.explore > 0
        answer["list_id"] = list_id = list_ids.make(placement.id, placement.secret, time, explores)
        if experiment and arm:
            answer["experiment"], answer["arm"] = experiment.name, arm.name
            if user and not note and version == layout.model:
                self._recorder.enrol(user, Enrolment("enrolment", time, experiment.id, arm.name))
        if explores:
            self._trials.shown(answer["items"])
        ran = answer.get("experiment"), answer.get("arm")
        self._recorder.served(user, Served(list_id, time, name, *ran, answer["model"], items))
        return answer

    async def preview(self, layout: Layout, ask: Ask) -> Shown:
        """Nothing is recorded. The layout must have been checked."""
        if layout.explore:
            await self._trials.refresh(layout)
        user = ask.user or ""
        tired = self._notes(user, await self._batcher.read(NOTES + user)).shown_more_than(
            layout.patience
        )
        return await self._composer.compose(
            layout, layout.model, ask, self._batcher.read(user), tired
        )

    def _notes(self, user: str, packed: bytes | None) -> notes.Notes:
        return notes.unpack(packed, self._mirror.erased_until(user)) if packed else notes.NONE
