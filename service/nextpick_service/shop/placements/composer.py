"""A layout's list: its kind, then the fallback, what the user tires of, pins and trials."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Literal, TypedDict, cast
from weakref import WeakKeyDictionary

from pydantic import BeforeValidator, ConfigDict, Field

from nextpick.errors import QueryError, UnknownItemError
from nextpick.options import Id, ListOptions, Several
from nextpick.queries import Pick, Source
from nextpick.ranking.kinds import KINDS
from nextpick_service.runtime.live_model import LiveModel
from nextpick_service.runtime.model_slot import ModelSlot
from nextpick_service.shop.lists import Lists
from nextpick_service.shop.placements.arrangement import Placed, capped, mark, sunk, with_fixed
from nextpick_service.shop.placements.definitions import EXTERNAL, Layout, Options
from nextpick_service.shop.placements.trials import Trials

type Read = asyncio.Future[bytes | None]
type Offers = Callable[[str], Pick | None]
"""Gives an item's entry in a list, if it is on offer and the filters allow it."""

OptionalId = Annotated[Id | None, BeforeValidator(lambda value: None if value == "" else value)]
SUBJECTS = frozenset({"user", "item", "items", "history", "placement"})
PLAIN = ListOptions()
MOST_FILTERS = 256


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
        self._offers = WeakKeyDictionary[LiveModel, tuple[int, dict[ListOptions, Offers]]]()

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
        recent, options, asked = await read, _options(layout, ask), (version, ask, read)
        model = self._models.get(version)
        is_new = _is_new(model, ask, recent)
        tired = {item: excess for item, excess in tired.items() if is_new(item)}
        fixed = self._fixed(layout, model, options, ask, is_new)
        end = options.offset + options.n
        depth, item = end + len(fixed) + len(tired), ask.item
        try:
            answer = await self._listed(layout.kind, _first(options, depth), item, *asked)
        except UnknownItemError:
            if not layout.fallback or KINDS[layout.fallback].subject == "item":
                raise
            item = None
            answer = await self._listed(layout.fallback, _first(options, depth), item, *asked)
        used = {pick["item"] for pick in fixed.values()}
        picks = [pick for pick in answer["items"] if pick["item"] not in used]
        if layout.fallback and len(picks) < end:
            used |= {*(pick["item"] for pick in picks), *_subjects(ask)}
            with suppress(UnknownItemError, QueryError):  # One that lacks its item adds nothing.
                wider = _first(options, depth + len(used))
                more = (await self._listed(layout.fallback, wider, item, *asked))["items"]
                picks += [mark(pick, "fallback") for pick in more if pick["item"] not in used]
        picks = sunk(picks, tired) if tired else picks
        if cap := options.max_per_category:
            fixed, picks = capped(fixed, picks, model.recommender.catalogue, cap)
        answer["items"] = with_fixed(fixed, picks)[options.offset : end]
        return answer

    def _fixed(
        self,
        layout: Layout,
        model: LiveModel,
        options: ListOptions,
        ask: Ask,
        is_new: Callable[[str], bool],
    ) -> dict[int, Placed]:
        """The pins and trials that the filters allow, by position."""
        given, ranks = _subjects(ask), layout.kind == "rank"
        offers = self._offers_under(model, options)
        # A list to rank holds only the given items, and any other list none of them.
        fixed = {
            at: mark(pick, "pin")
            for at, item in layout.pins.items()
            if (item in given) == ranks and (pick := offers(item))
        }
        if layout.explore and not options.offset:
            n, pins = min(options.n, len(given)) if ranks else options.n, layout.pins.values()
            trials = (
                mark(pick, "trial")
                for item in self._trials.draw(layout)
                if (item in given) == ranks and item not in pins
                if (pick := offers(item)) and is_new(item)
            )
            fixed.update(zip(self._trials.places(layout, n), trials, strict=False))
        return fixed

    def _offers_under(self, model: LiveModel, options: ListOptions) -> Offers:
        """Every list asks about the same few items, so it is told until the catalogue changes."""
        recommender = model.recommender
        revision, kept = self._offers.get(model, (-1, {}))
        if revision != recommender.catalogue.revision or len(kept) > MOST_FILTERS:
            self._offers[model] = _, kept = recommender.catalogue.revision, {}
        if not (offers := kept.get(options)):
            offers = kept[options] = lru_cache(256)(
                lambda item: next(iter(recommender.allowed(options, [item])), None)
            )
        return offers


def _options(layout: Layout, ask: Ask) -> ListOptions:
    if not (given := ask.model_fields_set - SUBJECTS):
        return layout.list_options
    changed = {name: getattr(ask, name) for name in given}
    changed["exclude"] = (*layout.options.exclude, *ask.exclude)
    return layout.list_options.model_copy(update=changed)


@lru_cache(64)
def _first(options: ListOptions, n: int) -> ListOptions:
    return options.model_copy(update={"offset": 0, "n": n})


def _subjects(ask: Ask) -> set[str]:
    return {*ask.items, ask.item} if ask.item else {*ask.items}


def _is_new(model: LiveModel, ask: Ask, recent: bytes | None) -> Callable[[str], bool]:
    """Tells whether the user has neither picked an item nor rejected it."""
    taken: list[int] | None = None

    def is_new(item: str) -> bool:
        nonlocal taken
        if taken is None:  # Many lists never ask.
            query = model.personal(PLAIN, ask.user, recent or b"", ask.history)
            taken = model.recommender.histories.of_user(query)[1].tolist()
        return model.recommender.catalogue.row(item) not in taken

    return is_new
