"""Exploration: a few places go to new items, by Thompson sampling on their click rates.

An item is on trial until it has had its chance. It then keeps a claim to those places only while it
is clicked more than the average place, and lists would not show it as often by themselves. Without
that, a good item's few clicks would never outweigh those of the items that are always shown.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from random import Random

from nextpick.errors import NextpickError
from nextpick.options import MAX_LIST_LENGTH
from nextpick_service.errors import Refusal
from nextpick_service.shop.ledger import sheets
from nextpick_service.shop.ledger.recorder import Recorder
from nextpick_service.shop.lists import Lists
from nextpick_service.shop.placements.arrangement import Placed
from nextpick_service.shop.placements.definitions import Layout, Options
from nextpick_service.shop.placements.registry import Registry
from nextpick_service.storage.base import Store

EVERY = 1.0
AT_ONCE = 24
"""How many items are on trial at a time, and how many proven ones beside them: the newest."""
DRAWS = 32
"""Of the items' order. Lists share them until the next counts come."""

log = logging.getLogger("nextpick")


class Trials:
    """A worker adds its own showings to the ledger's at once, and learns of the others' soon."""

    def __init__(self, store: Store, lists: Lists, registry: Registry, recorder: Recorder) -> None:
        self._store = store
        self._lists = lists
        self._registry = registry
        self._recorder = recorder
        self._random = Random()
        self._showings: dict[str, int] = {}
        self._proven: set[str] = set()
        self._draws: dict[tuple[Options, int], list[list[str]]] = {}

    def places(self, layout: Layout, n: int, taken: Iterable[int]) -> list[int]:
        """The positions that one list gives to trials. The first is never among them."""
        count = int(layout.explore * n + self._random.random())
        free = sorted({*range(2, n + 1)}.difference(taken)) if count else []
        return self._random.sample(free, min(count, len(free)))

    def draw(self, layout: Layout) -> Iterable[str]:
        """The items that have a claim to those places, in a random order that favours the best."""
        order = self._random.choice(self._draws.get((layout.options, layout.chance), [[]]))
        return (i for i in order if self._showings[i] < layout.chance or i in self._proven)

    def shown(self, picks: Sequence[Placed]) -> None:
        """Count a list's items, whatever put them there."""
        counted = [(sheets.ANY_ITEM, "showings")] * len(picks)
        for pick in picks:
            if (item := pick["item"]) in self._showings:
                self._showings[item] += 1
                counted.append((item, "showings"))
                if pick.get("placed") == "trial":
                    counted.append((item, "trials"))
        self._recorder.tried(counted)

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
        self._draws = {}
        for options, chance in wanted:
            owed = [item for item in newest[options] if self._showings[item] < chance][:AT_ONCE]
            proven = [item for item in newest[options] if item in self._proven][:AT_ONCE]
            claims = {item: tallies[item]["clicks"] for item in (*owed, *proven)}
            self._draws[options, chance] = [self._order(claims) for _ in range(DRAWS)]

    async def _newest(self, options: Options) -> list[str]:
        every = {"n": MAX_LIST_LENGTH, "offset": 0, "max_per_category": None, "reasons": False}
        listing = await self._lists.answer("new", options.model_copy(update=every))
        return [pick["item"] for pick in listing["items"]]

    def _order(self, clicks: dict[str, int]) -> list[str]:
        def rate(item: str) -> float:
            misses = max(self._showings[item] - clicks[item], 0)
            return self._random.betavariate(1 + clicks[item], 1 + misses)

        return sorted(clicks, key=rate, reverse=True)


def _is_proven(item: Counter[str], every: Counter[str]) -> bool:
    is_better = item["clicks"] * every["showings"] > every["clicks"] * item["showings"]
    return is_better and 2 * item["trials"] > item["showings"]
