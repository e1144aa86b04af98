"""A layout's list: its kind, then the fallback, what the user tires of, pins and trials."""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from itertools import islice
from typing import Annotated, Literal, TypedDict, cast

from pydantic import BeforeValidator, ConfigDict, Field

from nextpick.errors import UnknownItemError
from nextpick.options import Id, ListOptions, Several
from nextpick.queries import Source
from nextpick_service.runtime.model_slot import LiveModel, ModelSlot
from nextpick_service.shop.lists import Lists
from nextpick_service.shop.placements.arrangement import Placed, capped, marked, sunk, with_fixed
from nextpick_service.shop.placements.definitions import EXTERNAL, Layout, Options
from nextpick_service.shop.placements.trials import Trials

type Read = asyncio.Future[bytes | None]

OptionalId = Annotated[Id | None, BeforeValidator(lambda value: None if value == "" else value)]
SUBJECTS = frozenset({"user", "item", "items", "history", "placement"})
PLAIN = ListOptions()
SPARE_TRIALS = 3
"""For those that a request's own filters rule out."""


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


class Composer:
    """`read` gives the user's recent events. `tired` has the showings too many of each item."""

    def __init__(self, models: ModelSlot, lists: Lists, trials: Trials) -> None:
        self._models = models
        self._lists = lists
        self._trials = trials

    def compose(
        self, layout: Layout, version: str | None, ask: Ask, read: Read, tired: Mapping[str, int]
    ) -> Awaitable[Shown]:
        if layout.kind == EXTERNAL:
            return self._external(version, read)
        if tired or layout.pins or layout.explore or layout.fallback:
            return self._arranged(layout, version, ask, read, tired)
        return self._listed(layout.kind, _options(layout, ask), ask.item, version, ask, read)

    def _listed(
        self,
        kind: str,
        options: ListOptions,
        item: str | None,
        version: str | None,
        ask: Ask,
        read: Read,
    ) -> Awaitable[Shown]:
        listing = self._lists.answer(
            kind, options, ask.user, item, ask.items, ask.history, version, read
        )
        return cast("Awaitable[Shown]", listing)

    async def _external(self, version: str | None, read: Read) -> Shown:
        model = self._models.get(version).version
        return Shown(items=[], source="external", model=model, degraded=await read is None)

    async def _arranged(
        self, layout: Layout, version: str | None, ask: Ask, read: Read, tired: Mapping[str, int]
    ) -> Shown:
        """The list is made from its start, so that pages neither overlap nor leave a gap."""
        model, options, asked = (
            self._models.get(version),
            _options(layout, ask),
            (version, ask, read),
        )
        taken = _taken(model, ask, await read) if tired or layout.explore else set()
        row = model.recommender.catalogue.row
        tired = {item: excess for item, excess in tired.items() if row(item) not in taken}
        fixed = self._fixed(layout, model, options, ask, taken)
        end = options.offset + options.n
        deep = options.model_copy(update={"offset": 0, "n": end + len(fixed) + len(tired)})
        item = ask.item
        try:
            answer = await self._listed(layout.kind, deep, item, *asked)
        except UnknownItemError:
            if not layout.fallback:
                raise
            answer, item = await self._listed(layout.fallback, deep, None, *asked), None
        used = {pick["item"] for pick in fixed.values()}
        picks = [pick for pick in answer["items"] if pick["item"] not in used]
        if layout.fallback and len(picks) < end:
            used |= {*(pick["item"] for pick in picks), *_subjects(ask)}
            wider = deep.model_copy(update={"n": deep.n + len(used)})
            more = (await self._listed(layout.fallback, wider, item, *asked))["items"]
            picks += marked((pick for pick in more if pick["item"] not in used), "fallback")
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
            return marked(model.recommender.allowed(options, items), why)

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
            drawn = (i for i in self._trials.draw(layout) if i not in pins and row(i) not in taken)
            owed = list(islice(drawn, len(free) + SPARE_TRIALS))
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
