"""Making the store's catalogue match a product feed.

The feed is first compared with the catalogue, and the entries that differ go to a scratch file.
Nothing is written unless all of it could be read, and it withdraws no alarming share of the items.
"""

import gc
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import batched, count
from typing import IO, Any, Protocol

import numpy as np
import orjson

from nextpick.arrays import Mask
from nextpick.data.catalogue import Catalogue
from nextpick.data.feed import PAGE_ITEMS, pack_page
from nextpick.data.items import ADDED, DEFAULTS, REMOVED, Item, ItemChange
from nextpick.errors import NextpickError
from nextpick_service.runtime.mirror import Mirror, Name
from nextpick_service.storage.base import PAGE
from nextpick_service.storage.changes import FEED, FEED_PAGE, ITEM

MOST_GONE, FEW = 0.4, 2
"""A feed is refused if it lacks over this share of the items on offer, unless they are few."""
NAMED = 5
EPOCH = 1_700_000_000
"""Pages are numbered from the clock, so that a store which lost its data reuses no number."""
_LEFT_ALONE = ("categories", "price")
"""A feed with no column for one of these leaves it as it is, since the log may have given it."""


class Overtaken(Exception):
    """Another process has written a feed since this one was compared."""


class Source(Protocol):
    """A feed's file."""

    name: str
    fields: Collection[str]
    """Those that it has columns for."""

    def parts(self, known: Collection[str]) -> Iterator[Mapping[str, Item]]: ...


@dataclass
class Synced:
    """What a feed changes."""

    items: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[str]] = field(default_factory=dict)

    def note(self, what: str, item: str) -> None:
        self.counts[what] += 1
        if self.counts[what] <= NAMED:
            self.examples.setdefault(what, []).append(item)

    def __str__(self) -> str:
        totals = (f"{self.counts[what]:,} {what}" for what in ("added", "changed", "withdrawn"))
        lines = [f"The feed has {self.items:,} items: {', '.join(totals)}."]
        for what, items in self.examples.items():
            more = f", and {left:,} more" if (left := self.counts[what] - len(items)) else ""
            lines.append(f"  {what}: {', '.join(items)}{more}")
        return "\n".join(lines)


class FeedSync:
    """One feed, dated `time`. If it is `closed`, it is the whole catalogue."""

    def __init__(self, mirror: Mirror, spool: IO[bytes], time: float, *, closed: bool) -> None:
        self.result = Synced()
        self._mirror, self._spool, self._time, self._closed = mirror, spool, time, closed
        self._pages = dict(mirror.feed_pages)
        self._by_hand = {
            item: change
            for item, change in mirror.items_since(0)
            if change != ItemChange({}) and mirror.item_change(item)[1] <= time * 1e6
        }
        """The API's changes that are older than the feed."""
        self._overruled: dict[str, ItemChange] = {}
        self._outdated: Counter[int] = Counter()
        """For each page's number, how many of its entries are in the spool."""
        self._current: Counter[int] = Counter()
        """For each page's number, how many of its entries no later page has."""
        self._is_new = not mirror.feed.time or mirror.feed.closed != closed

    def compare(self, catalogue: Catalogue, source: Source, *, force: bool, anew: bool) -> None:
        """`catalogue` is the served bundle's, as it was trained.

        A feed that is the same as the last overrules the API only if the shop has sent it `anew`.
        """
        known = set(catalogue.ids())
        catalogue.update({}, self._mirror.feed)
        self._current.update(catalogue.pages.tolist())
        listed = np.zeros(len(catalogue), np.bool_)
        spooled, by_hand = listed.copy(), dict(self._by_hand)
        for part in source.parts(known):
            self.result.items += len(part)
            rows = {item: catalogue.row(item) for item in part}
            pages = {item: catalogue.pages.item(row) for item, row in rows.items() if row >= 0}
            for item in sorted(part, key=lambda item: pages.get(item, 0)):
                row, page = rows[item], pages.get(item, 0)
                before = catalogue.fields(row) if row >= 0 else None
                after = self._entry(part[item], before, source.fields, dated=len(listed) > 0)
                if differs := not page or after != before:
                    self._describe(item, before, after)
                    self._queue(item, after, page)
                if row >= 0:
                    listed[row], spooled[row] = True, differs
                if change := by_hand.pop(item, None):
                    back = bool(page and after["available"] and not catalogue.available[row])
                    self._overruled[item] = _overruled(change, {*source.fields, *after}, back)
        absent = catalogue.available & ~listed & (self._closed | (catalogue.pages > 0))
        for row in np.flatnonzero(absent)[catalogue.pages[absent].argsort(kind="stable")].tolist():
            self.result.note("withdrawn", catalogue.id(row))
            if page := catalogue.pages.item(row):
                self._queue(catalogue.id(row), {**catalogue.fields(row), "available": False}, page)
                spooled[row] = True
        if self.result.items and not (self._is_new or anew):
            return
        gone, offered = int(absent.sum()), int(catalogue.available.sum())
        for item, change in by_hand.items() if self._closed else ():
            row = catalogue.row(item)
            if change.applied({}).get("available"):
                self._overruled[item] = _overruled(change, change.fields if change.replace else ())
                if row < 0 or not absent[row]:
                    self.result.note("withdrawn", item)
                    gone, offered = gone + 1, offered + 1
                if change.replace:
                    self._queue(item, {**change.applied({}), "available": False}, 0)
        self._check(source.name, gone, offered, force=force)
        for item, left in list(self._overruled.items()):
            if left.fields.get("available") is False and item not in by_hand:
                self.result.note("still withdrawn by hand", item)
            if left == self._by_hand[item]:
                del self._overruled[item]
            else:
                self.result.note("API changes overruled", item)
                self._is_new = True
        if self._is_new:
            self._gather_remains(catalogue, spooled)

    async def write(self) -> None:
        """Workers take in each page as it comes. An interrupted sync is finished by the next."""
        if not self._is_new:
            return
        gc.collect()  # The catalogue is in a cycle, and would keep the old pages in memory.
        was_closed, numbers = self._mirror.feed.closed, [p.number for p in self._pages.values()]
        first = max(max(numbers, default=0) + 1, int(self._time) - EPOCH)
        self._spool.seek(0)
        for number, lines in enumerate(batched(self._spool, PAGE_ITEMS), first):
            entries = [orjson.loads(line) for line in lines]
            self._current.subtract(page for _, _, page in entries)
            packed = pack_page({item: fields for item, fields, _ in entries}, number)
            self._current[number] = len(entries)
            slot = next(slot for slot in map(str, count()) if slot not in self._pages)
            await self._store({(FEED_PAGE, slot): packed, (FEED, ""): (was_closed, 0)})
        for items in batched(self._overruled, PAGE):
            await self._store({}, items)
        await self._store({(FEED, ""): (self._closed, self._time)})

    def _entry(
        self, given: Item, before: Item | None, columns: Collection[str], dated: bool
    ) -> Item:
        """An item's fields from now on. Those of a shop's very first feed are not `dated`."""
        if before is None:
            return {**given, ADDED: self._time} if dated else given
        names = ("title", ADDED, *(name for name in _LEFT_ALONE if name not in columns))
        return {**{name: before[name] for name in names if name in before}, **given}

    def _describe(self, item: str, before: Item | None, after: Item) -> None:
        if before is None:
            self.result.note("added", item)
        elif before.get("available", True) and not after["available"]:
            self.result.note("withdrawn", item)
        elif before != after:
            old, new = {**DEFAULTS, **before}, {**DEFAULTS, **after}
            names = {name for name in old.keys() | new if old.get(name) != new.get(name)}
            if names := names - ({"is_product"} - new.keys()):  # Training's own finding stays.
                self.result.note("changed", f"{item} ({', '.join(sorted(names))})")

    def _queue(self, item: str, fields: Item, page: int) -> None:
        self._spool.write(orjson.dumps([item, fields, page], option=orjson.OPT_APPEND_NEWLINE))
        self._outdated[page] += 1
        self._is_new = True

    def _check(self, name: str, gone: int, offered: int, *, force: bool) -> None:
        if not self.result.items:
            raise NextpickError(f"{name} lists no items, so nothing was changed. Export it again.")
        if gone > max(MOST_GONE * offered, FEW) and not force:
            raise NextpickError(
                f"{name} lacks {gone:,} of the {offered:,} items that are on offer, so nothing was "
                "changed. Is it whole, and are its ids the shop's? If so, withdraw them with "
                "`nextpick items FILE --force`. To keep those that no feed has had, pass "
                "--other-items list."
            )

    def _gather_remains(self, catalogue: Catalogue, spooled: Mask) -> None:
        """Move on what is left of the pages that are under half full, so that they can go."""
        left = self._current - self._outdated
        thin = [number for number in left if number and left[number] < PAGE_ITEMS // 2]
        rows = np.flatnonzero(np.isin(catalogue.pages, thin) & ~spooled)
        for row in rows[catalogue.pages[rows].argsort(kind="stable")].tolist():
            self._queue(catalogue.id(row), catalogue.fields(row), catalogue.pages.item(row))

    async def _store(self, values: Mapping[Name, Any], overruled: Collection[str] = ()) -> None:
        """Write, and free the pages that are spent. What the API has changed meanwhile stays."""
        spent = [slot for slot, page in self._pages.items() if self._current[page.number] <= 0]

        def changes(_: int) -> dict[Name, Any]:
            if self._mirror.feed_pages != self._pages:
                raise Overtaken
            now = {item: self._mirror.item_change(item) for item in overruled}
            items = {
                (ITEM, item): (*self._overruled[item], made)
                for item, (_, made) in now.items()
                if made <= self._time * 1e6
            }
            return {**values, **items, **{(FEED_PAGE, slot): b"" for slot in spent}}

        await self._mirror.write(changes)
        self._pages = dict(self._mirror.feed_pages)


def _overruled(change: ItemChange, said: Collection[str], back: bool = False) -> ItemChange:
    """What is left of the API's change once a later feed has `said` these fields.

    A withdrawal stands, unless the item is `back` in the feed after being withdrawn there too.
    """
    if REMOVED in change.fields:
        return ItemChange({}) if back else change
    left = {k: v for k, v in change.fields.items() if k not in said and k != "available"}
    if change.fields.get("available") is False and not back:
        left["available"] = False
    return ItemChange(left)
