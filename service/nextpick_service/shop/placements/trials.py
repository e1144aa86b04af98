"""Exploration: the newest items that have had few showings, and are owed their chance."""

import asyncio
import logging
from collections.abc import Iterable
from itertools import islice
from random import Random

from nextpick.errors import NextpickError
from nextpick.options import MAX_LIST_LENGTH
from nextpick_service.errors import Refusal
from nextpick_service.shop.ledger import sheets
from nextpick_service.shop.ledger.recorder import Recorder
from nextpick_service.shop.lists import Lists
from nextpick_service.shop.placements.definitions import Layout, Options
from nextpick_service.shop.placements.registry import Registry
from nextpick_service.storage.base import Store

EVERY = 1.0
AT_ONCE = 24
"""How many items are on trial at a time. They are the newest, so that those are tried soon."""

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
        self._owed: dict[tuple[Options, int], list[str]] = {}

    def places(self, layout: Layout, n: int, taken: Iterable[int]) -> list[int]:
        """The positions that one list gives to trials. The first is never among them."""
        count = int(layout.explore * n + self._random.random())
        free = sorted({*range(2, n + 1)}.difference(taken)) if count else []
        return self._random.sample(free, min(count, len(free)))

    def owed(self, layout: Layout, count: int) -> list[str]:
        """`count` of the newest items that are still owed showings, drawn at random."""
        newest, chance = self._owed.get((layout.options, layout.chance), ()), layout.chance
        owed = list(islice((i for i in newest if self._showings[i] < chance), max(AT_ONCE, count)))
        return self._random.sample(owed, min(count, len(owed)))

    def shown(self, items: Iterable[str]) -> None:
        """Count a list's items, whatever put them there."""
        self._recorder.tried(tried := [item for item in items if item in self._showings])
        for item in tried:
            self._showings[item] += 1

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
        wanted = {(layout.options, layout.chance) for layout in layouts if layout.explore}
        newest = {}
        for options in {options for options, _ in wanted}:
            every = {"n": MAX_LIST_LENGTH, "offset": 0, "max_per_category": None, "reasons": False}
            listing = await self._lists.answer("new", options.model_copy(update=every))
            newest[options] = [pick["item"] for pick in listing["items"]]
        items = list({item for some in newest.values() for item in some})
        found = await sheets.read(self._store, [sheets.of_trial(item) for item in items])
        self._showings = showings = {
            item: max(sheet["showings"], self._showings.get(item, 0))
            for item, sheet in zip(items, found, strict=True)
        }
        self._owed = {
            (options, chance): [item for item in newest[options] if showings[item] < chance]
            for options, chance in wanted
        }
