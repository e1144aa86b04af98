"""Exploration: a few places go to items that have had few showings.

Half of them give each such item a first look, newest first. The rest go by Thompson sampling on
click rates, which alone would never get past the untried items of a large catalogue.

An item is on trial until it has had its chance. It then keeps a claim to those places only while it
is clicked more than the average place, and lists would not show it as often by themselves. Without
that, a good item's few clicks would never outweigh those of the items that are always shown.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from heapq import nlargest
from random import Random

from nextpick.errors import NextpickError
from nextpick.options import MAX_LIST_LENGTH
from nextpick_service.errors import Refusal
from nextpick_service.runtime.model_slot import ModelSlot
from nextpick_service.shop.ledger import sheets
from nextpick_service.shop.ledger.recorder import Recorder
from nextpick_service.shop.lists import Lists
from nextpick_service.shop.placements.arrangement import Placed
from nextpick_service.shop.placements.definitions import Layout, Options
from nextpick_service.shop.placements.registry import Registry
from nextpick_service.storage.base import Store

EVERY = 1.0
WELL_KNOWN = 20
"""An item that this many users had liked when the model was trained needs no trial."""
FIRST_LOOK = 0.1
"""The part of its chance that an item gets whether or not it is clicked."""
AT_ONCE = 24
"""How many items have their first look at a time, and how many are sampled."""
DRAWS = 16
"""Of the items' order. Lists share them until the next counts come."""

log = logging.getLogger("nextpick")


class Trials:
    """A worker adds its own showings to the ledger's at once, and learns of the others' soon."""

    def __init__(
        self, store: Store, models: ModelSlot, lists: Lists, registry: Registry, recorder: Recorder
    ) -> None:
        self._store = store
        self._models = models
        self._lists = lists
        self._registry = registry
        self._recorder = recorder
        self._random = Random()
        self._showings: dict[str, int] = {}
        self._proven: set[str] = set()
        self._draws: dict[tuple[Options, int], list[list[str]]] = {}

    def places(self, layout: Layout, n: int) -> list[int]:
        """The positions that one list gives to trials, evenly spread. The first is never one."""
        free = [at for at in range(2, n + 1) if at not in layout.pins]
        count = min(int(layout.explore * n + self._random.random()), len(free))
        shift = self._random.randrange(len(free) or 1)
        return [free[(shift + k * len(free) // count) % len(free)] for k in range(count)]

    def draw(self, layout: Layout) -> Iterable[str]:
        """The items that have a claim to those places, in a random order that favours the best."""
        order = self._random.choice(self._draws.get((layout.options, layout.chance), [[]]))
        return (i for i in order if self._showings[i] < layout.chance or i in self._proven)

    def shown(self, picks: Sequence[Placed]) -> None:
        """Count a list's items, whatever put them there."""
        count, showings = self._recorder.tried, self._showings
        count[sheets.ANY_ITEM, "showings"] += len(picks)
        for pick in picks:
            if (item := pick["item"]) in showings:
                showings[item] += 1
                count[item, "showings"] += 1
                if "placed" in pick and pick["placed"] == "trial":
                    count[item, "trials"] += 1

    async def run(self) -> None:
        while True:
            try:
                await self.refresh()
            except NextpickError, Refusal:  # The last counts serve meanwhile.
                pass
            except Exception:
                log.exception("The items to explore cannot be found.")
            await asyncio.sleep(EVERY)

    async def refresh(self, *unsaved: Layout) -> None:
        layouts = *self._registry.get().layouts, *unsaved
        if not (wanted := {(each.options, each.chance) for each in layouts if each.explore}):
            return
        newest = {options: await self._newest(options) for options in {key[0] for key in wanted}}
        items = [sheets.ANY_ITEM, *{item for some in newest.values() for item in some}]
        found = await sheets.read(self._store, [sheets.of_trial(item) for item in items])
        tallies = dict(zip(items, found, strict=True))
        self._showings = {i: max(tallies[i]["showings"], self._showings.get(i, 0)) for i in items}
        self._proven = {item for item in items if _is_proven(tallies[item], found[0])}
        self._draws = {
            (options, chance): self._orders(newest[options], chance, tallies)
            for options, chance in wanted
        }

    async def _newest(self, options: Options) -> list[str]:
        every = {"n": MAX_LIST_LENGTH, "offset": 0, "max_per_category": None, "reasons": False}
        listing = await self._lists.answer("new", options.model_copy(update=every))
        catalogue = self._models.get().recommender.catalogue
        items = (pick["item"] for pick in listing["items"])
        return [item for item in items if catalogue.popularity(catalogue.row(item)) < WELL_KNOWN]

    def _orders(
        self, newest: list[str], chance: int, tallies: Mapping[str, Counter[str]]
    ) -> list[list[str]]:
        """In half of them the untried items lead, and in the others the sampled ones."""
        untried, rates = [], {}
        for item in newest:
            showings, clicks = self._showings[item], tallies[item]["clicks"]
            if showings < FIRST_LOOK * chance:
                untried.append(item)
            elif showings < chance or item in self._proven:
                rates[item] = 1 + clicks, 1 + max(showings - clicks, 0)
        del untried[AT_ONCE:]
        best = nlargest(AT_ONCE, rates, key=lambda item: rates[item][0] / sum(rates[item]))
        orders, random = list[list[str]](), self._random
        for _ in range(DRAWS):
            random.shuffle(untried)
            sampled = sorted(best, key=lambda item: -random.betavariate(*rates[item]))
            orders += untried + sampled, sampled + untried
        return orders


def _is_proven(item: Counter[str], every: Counter[str]) -> bool:
    is_better = item["clicks"] * every["showings"] > every["clicks"] * item["showings"]
    return is_better and 2 * item["trials"] > item["showings"]
