"""A placement's lists: the user's arm, its kind of list, then pins, trials and the fallback."""

import asyncio
from collections.abc import Sequence
from typing import Annotated, Literal, NotRequired, TypedDict, cast

from pydantic import BeforeValidator, ConfigDict, Field

from nextpick.data.events import is_user
from nextpick.errors import UnknownItemError
from nextpick.options import Id, ListOptions, Several
from nextpick.queries import Source
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.runtime.model_slot import LiveModel, ModelSlot
from nextpick_service.runtime.store_batcher import StoreBatcher
from nextpick_service.shop.ledger import list_ids
from nextpick_service.shop.ledger.recorder import Recorder
from nextpick_service.shop.lists import Lists
from nextpick_service.shop.placements.arrangement import Placed, capped, sunk, with_fixed
from nextpick_service.shop.placements.definitions import EXTERNAL, Layout, Options
from nextpick_service.shop.placements.registry import Registry
from nextpick_service.shop.placements.trials import Trials
from nextpick_service.storage import notes
from nextpick_service.storage.base import NOTES
from nextpick_service.storage.outcomes import Enrolment, Served
from nextpick_service.storage.records import now

type Read = asyncio.Future[bytes | None]

OptionalId = Annotated[Id | None, BeforeValidator(lambda value: None if value == "" else value)]
SUBJECTS = frozenset({"user", "item", "items", "history", "placement"})
PLAIN = ListOptions()


class Ask(Options):
    """Whom and what a list is for. An option replaces the placement's, but `exclude` adds to it."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"user": "ann"}]})

    user: OptionalId = Field(default=None, description="Needed to take part in an experiment.")
    item: OptionalId = Field(default=None, description="The item of the page.")
    items: Several[Id] = Field(default=(), description="A cart, or the items to rank.")
    history: Several[Id] = Field(default=(), description="A session's picks, oldest first.")


class Shown(TypedDict):
    """A list, best first. It is `degraded` if the store was down, so live events are missing."""

    items: list[Placed]
    source: Source | Literal["external"]
    model: str
    degraded: bool


class Recorded(Shown):
    """Send `list_id` with each click on the list."""

    list_id: str
    experiment: NotRequired[str]
    arm: NotRequired[str]


class Serving:
    def __init__(
        self,
        mirror: Mirror,
        models: ModelSlot,
        batcher: StoreBatcher,
        lists: Lists,
        registry: Registry,
        recorder: Recorder,
        trials: Trials,
    ) -> None:
        self._mirror = mirror
        self._models = models
        self._batcher = batcher
        self._lists = lists
        self._registry = registry
        self._recorder = recorder
        self._trials = trials

    async def items(self, name: str, ask: Ask) -> Recorded:
        user = ask.user if ask.user and is_user(ask.user) else ""
        read, noted = await self._read(user)
        known = self._registry.get()
        placement, experiment, arm = known.placement(name), known.running.get(name), None
        layout = placement.layout
        if experiment:
            note = noted.arms.get(experiment.id)
            arm = experiment.arm(note[2]) if note else experiment.assign(user) if user else None
            arm = arm or experiment.arms[0]
            layout = arm.layout
        version = layout.model
        if version and await self._registry.load(version):
            version = None
        answer = cast("Recorded", await self._list(layout, version, ask, read, noted))
        time, items = now(), [pick["item"] for pick in answer["items"]]
        answer["list_id"] = list_id = list_ids.make(placement.id, placement.secret, time)
        if experiment and arm:
            answer["experiment"], answer["arm"] = experiment.name, arm.name
            if user and not note and version == layout.model:
                self._recorder.enrol(user, Enrolment("enrolment", time, experiment.id, arm.name))
        if layout.explore:
            self._trials.shown(items)
        ran = answer.get("experiment"), answer.get("arm")
        self._recorder.served(user, Served(list_id, time, name, *ran, answer["model"], items))
        return answer

    async def preview(self, layout: Layout, ask: Ask) -> Shown:
        """Nothing is recorded. The layout must have been checked."""
        if layout.explore:
            await self._trials.refresh(layout)
        return await self._list(layout, layout.model, ask, *await self._read(ask.user or ""))

    async def _read(self, user: str) -> tuple[Read, notes.Notes]:
        """A user's recent events and their notes, in one round trip."""
        read = self._batcher.read(user)
        packed = await (self._batcher.read(NOTES + user) if user else read)
        return read, notes.unpack(packed, self._mirror.erased_until(user)) if packed else notes.NONE

    async def _list(
        self, layout: Layout, version: str | None, ask: Ask, read: Read, noted: notes.Notes
    ) -> Shown:
        model = self._models.get(version)
        if layout.kind == EXTERNAL:
            degraded = await read is None
            return Shown(items=[], source="external", model=model.version, degraded=degraded)

        async def listed(kind: str, options: ListOptions, item: str | None = ask.item) -> Shown:
            subjects = ask.user, item, ask.items, ask.history
            return cast("Shown", await self._lists.answer(kind, options, *subjects, version, read))

        options = _options(layout, ask)
        tired = noted.shown_more_than(layout.patience) if layout.patience else {}
        if not (tired or layout.pins or layout.explore or layout.fallback):
            return await listed(layout.kind, options)
        taken = _taken(model, ask, await read) if tired or layout.explore else set()
        row = model.recommender.catalogue.row
        tired = {item: excess for item, excess in tired.items() if row(item) not in taken}
        fixed = self._fixed(layout, model, options, ask, taken)
        end = options.offset + options.n
        deep = options.model_copy(update={"offset": 0, "n": end + len(fixed) + len(tired)})
        item = ask.item
        try:
            answer = await listed(layout.kind, deep)
        except UnknownItemError:
            if not layout.fallback:
                raise
            answer, item = await listed(layout.fallback, deep, None), None
        used = {pick["item"] for pick in fixed.values()}
        picks = [pick for pick in answer["items"] if pick["item"] not in used]
        if layout.fallback and len(picks) < end:
            used |= {*(pick["item"] for pick in picks), *_subjects(ask)}
            wider = deep.model_copy(update={"n": deep.n + len(used)})
            more = (await listed(layout.fallback, wider, item))["items"]
            picks += [{**p, "placed": "fallback"} for p in more if p["item"] not in used]
        picks = sunk(picks, tired) if tired else picks
        if cap := options.max_per_category:
            fixed, picks = capped(fixed, picks, model.recommender.catalogue, cap)
        answer["items"] = with_fixed(fixed, picks)[options.offset : end]
        return answer

    def _fixed(
        self, layout: Layout, model: LiveModel, options: ListOptions, ask: Ask, taken: set[int]
    ) -> dict[int, Placed]:
        """The pins and trials that the filters allow, by position."""

        def allowed(items: Sequence[str], why: Literal["pin", "trial"]) -> list[Placed]:
            # A list to rank holds only the given items, and any other list none of them.
            items = [item for item in items if (item in given) == (layout.kind == "rank")]
            picks = cast("list[Placed]", model.recommender.allowed(options, items))
            return [{**pick, "placed": why} for pick in picks]

        given = _subjects(ask)
        pins = (
            {p["item"]: p for p in allowed([*layout.pins.values()], "pin")} if layout.pins else {}
        )
        fixed = {at: pins[item] for at, item in layout.pins.items() if item in pins}
        n = min(options.n, len(given)) if layout.kind == "rank" else options.n
        if (
            layout.explore
            and not options.offset
            and (free := self._trials.places(layout, n, fixed))
        ):
            row = model.recommender.catalogue.row
            owed = [i for i in self._trials.owed(layout) if i not in pins and row(i) not in taken]
            fixed.update(zip(free, allowed(owed, "trial"), strict=False))
        return fixed


def _options(layout: Layout, ask: Ask) -> ListOptions:
    if not (given := ask.model_fields_set - SUBJECTS):
        return layout.list_options
    changed = {name: getattr(ask, name) for name in given}
    changed["exclude"] = (*layout.options.exclude, *ask.exclude)
    return layout.list_options.model_copy(update=changed)


def _subjects(ask: Ask) -> set[str]:
    return {*ask.items, ask.item or ""} - {""}


def _taken(model: LiveModel, ask: Ask, recent: bytes | None) -> set[int]:
    """The rows of all that the user has picked or rejected."""
    query = model.personal(PLAIN, ask.user, recent or b"", ask.history)
    return set(model.recommender.histories.of_user(query)[1].tolist())
