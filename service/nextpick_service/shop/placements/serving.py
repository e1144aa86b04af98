"""A placement's lists: finding the user's arm, and recording what is served."""

from typing import NotRequired, cast

from nextpick.data.events import is_user
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.runtime.store_batcher import StoreBatcher
from nextpick_service.shop.ledger import list_ids
from nextpick_service.shop.ledger.recorder import Recorder
from nextpick_service.shop.placements.composer import Ask, Composer, OptionalId, Shown
from nextpick_service.shop.placements.definitions import Experiment, Layout, Variant
from nextpick_service.shop.placements.registry import Registry
from nextpick_service.shop.placements.trials import Trials
from nextpick_service.storage import notes
from nextpick_service.storage.base import NOTES
from nextpick_service.storage.outcomes import Enrolment, Served
from nextpick_service.storage.records import now

__all__ = ["Ask", "OptionalId", "Recorded", "Serving", "Shown"]

MOST_RECORDED = 100
"""Of a list's items, so that long lists cannot fill the store."""
RENEWAL = 7 * 86400
"""Seconds after which an enrolment is written again, so that an active user's never expires."""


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
        known, time = self._registry.get(), now()
        placement, experiment = known.placement(name), known.running.get(name)
        layout, test, arm, enrolment = placement.layout, None, None, None
        if experiment:
            variant, enrolment = arm_of(experiment, user, noted, time)
            layout, test, arm = variant.layout, experiment.name, variant.name
        if (version := layout.model) and await self._registry.load(version):
            version = None
        elif enrolment:  # Even if the list fails, as it may in one arm only.
            self._recorder.enrol(user, enrolment)
        tired = noted.shown_more_than(layout.patience)
        answer = cast("Recorded", await self._composer.compose(layout, version, ask, read, tired))
        explores = layout.explore > 0
        answer["list_id"] = list_id = list_ids.make(placement.id, placement.secret, time, explores)
        if test and arm:
            answer["experiment"], answer["arm"] = test, arm
        if explores:
            self._trials.shown(answer["items"])
        items = [pick["item"] for pick in answer["items"][:MOST_RECORDED]]
        self._recorder.served(user, Served(list_id, time, name, test, arm, answer["model"], items))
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


def arm_of(
    experiment: Experiment, user: str, noted: notes.Notes, time: float
) -> tuple[Variant, Enrolment | None]:
    """The user's arm, and their enrolment if it is new or due to be renewed."""
    if not user:
        return experiment.arms[0], None
    if note := noted.arms.get(experiment.id):
        first, _, name, written = note
        arm = experiment.by_name[name]
        if time - written < RENEWAL:
            return arm, None
    else:
        first, arm = time, experiment.assign(user)
    return arm, Enrolment("enrolment", first, experiment.id, arm.name)
