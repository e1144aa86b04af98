"""Items in three layers: a bundle's, the feed's over those, and the API's changes over both."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from nextpick.arrays import NO_ROWS, Arrays, Floats, Ints, Mask
from nextpick.data.changed import ChangedItems
from nextpick.data.feed import Feed, FeedPage, is_product
from nextpick.data.items import UNFILTERED, Item, ItemChange
from nextpick.data.packed import COLUMNS, PackedItems
from nextpick.data.proxies import ProxyFinder

MOST_ADMITTED = 50_000
NO_CHANGE = ItemChange({})


class Layers:
    """Keeps each item's fields and columns as its topmost layer has them.

    Rows below `trained` are the bundle's items, and items added since come after them. A model
    knows nothing of an added item, so it scores a proxy: the bundle's item nearest in content.
    """

    price: Floats
    available: Mask
    offered: Mask
    """Whether the shop's catalogue itself says that an item is available: a log cannot."""
    is_product: Mask
    """False for postage, fees and the like."""
    primary_categories: Ints
    """A hash of each item's first category, or -1."""
    groups: Ints
    """A hash of each item's variant group, or -1."""
    first_offered: Floats
    """In seconds since 1970, or NaN."""

    def __init__(self, arrays: Arrays) -> None:
        self._bundle = bundle = PackedItems(arrays)
        self._finder = ProxyFinder(bundle, arrays["popularity"])
        self.trained = len(bundle.ids)
        self._added_ids: list[str] = []
        self._added_rows: dict[str, int] = {}
        self._feed = Feed()
        self._pages: dict[int, tuple[FeedPage, Ints]] = {}
        """By number: a page of the feed, and the rows of its items."""
        self.pages: Ints = np.zeros(self.trained, np.int32)
        """The number of the newest page that has each item, or 0."""
        self._places: Ints = np.zeros(self.trained, np.int32)
        self._changed = ChangedItems()
        self._is_changed: Mask = np.zeros(self.trained, np.bool_)
        self._waiting: dict[str, ItemChange] = {}
        self._admitted = 0
        self._products: Mask = bundle.column("is_product")
        for name in COLUMNS:
            setattr(self, name, bundle.column(name).copy())
        self.has_groups = bool((self.groups >= 0).any())
        """False only if no item is a variant."""
        self.proxies: Ints = NO_ROWS
        """For each added item, its proxy's row, or -1 if nothing is like it."""
        self.attributes = set(bundle.attributes())
        """The names that can be filtered by. None is dropped, so a checked query stays valid."""

    def __len__(self) -> int:
        return self.trained + len(self._added_ids)

    def id(self, row: int) -> str:
        return self._bundle.ids[row] if row < self.trained else self._added_ids[row - self.trained]

    def fields(self, row: int) -> Item:
        """An item's fields. Many are read fastest in the order of their `pages`."""
        changed = self._changed.fields
        return changed[row] if row in changed else self._packed_fields(row)

    def update(self, changes: Mapping[str, ItemChange], feed: Feed | None = None) -> None:
        """Take in the feed as it now is, and changes. Each supersedes any earlier one for its item.

        A change adds an item only if it replaces it. A patch of an unknown one waits for it.
        """
        if feed is not None and feed is not self._feed:
            self._follow(feed)
        self._add([item for item in changes if changes[item].replace and self._row(item) < 0])
        for item, change in changes.items():
            if (row := self._row(item)) < 0:
                self._waiting[item] = change
            else:
                self._waiting.pop(item, None)
                self._change(row, change)

    def admit(self, items: Iterable[str]) -> None:
        """Add the ids that are new, with no description, up to `MOST_ADMITTED` in all."""
        new = [item for item in items if self._row(item) < 0][: MOST_ADMITTED - self._admitted]
        if new and not self._feed.closed:
            self._admitted += len(new)
            self._add(new)
            self.update({item: self._waiting.get(item, NO_CHANGE) for item in new})

    def _row(self, item: str) -> int:
        """The row of an id, even if it is deleted, or else -1."""
        return self._added_rows[item] if item in self._added_rows else self._bundle.ids.find(item)

    def _packed(self, row: int) -> tuple[PackedItems, int]:
        if number := self.pages.item(row):
            return self._pages[number][0], self._places.item(row)
        return self._bundle, row

    def _packed_fields(self, row: int) -> Item:
        packed, place = self._packed(row)
        fields = packed.fields(place) if place < len(packed.ids) else {}
        absent = self._feed.closed and packed is self._bundle
        return {**fields, "available": False} if absent else fields

    def _add(self, items: Sequence[str]) -> None:
        """The arrays grow first: other threads look rows up without a lock."""
        if items:
            for name in (*COLUMNS, "pages", "_places", "_is_changed", "proxies"):
                setattr(self, name, np.pad(getattr(self, name), (0, len(items))))
            first = len(self)
            self._added_ids += items
            self._added_rows.update(zip(items, range(first, len(self)), strict=True))

    def _change(self, row: int, change: ItemChange) -> None:
        fields = change.applied(self._packed_fields(row))
        self._changed.put(row, self.id(row), change, fields)
        self._is_changed[row] = True
        self.attributes |= fields.keys() - UNFILTERED
        for name, (value, _) in COLUMNS.items():
            getattr(self, name)[row] = value(fields)
        self.has_groups |= self.groups.item(row) >= 0
        if row < self.trained:
            self.is_product[row] = fields.get("is_product", self._products[row])
        else:
            self.is_product[row] = is_product(self.id(row), fields)
            self.proxies[row - self.trained] = self._finder.of_item(fields)

    def _follow(self, feed: Feed) -> None:
        earlier, self._feed = self._feed, feed
        new = [page for page in feed.pages if self._pages.get(page.number, [None])[0] is not page]
        found = [np.fromiter(map(self._row, page.ids), np.int32) for page in new]
        unknown = [
            [page.ids[place] for place in np.flatnonzero(rows < 0).tolist()]
            for page, rows in zip(new, found, strict=True)
        ]
        self._add(list(dict.fromkeys(item for items in unknown for item in items)))
        for page, rows, items in zip(new, found, unknown, strict=True):
            rows[rows < 0] = [self._added_rows[item] for item in items]
            self._take_page(page, rows)
            for item in filter(self._waiting.__contains__, items):
                self._change(self._added_rows[item], self._waiting.pop(item))
        for number in self._pages.keys() - {page.number for page in feed.pages}:
            if not (self.pages[self._pages[number][1]] == number).any():
                del self._pages[number]
        if feed.closed != earlier.closed:
            absent = np.flatnonzero(self.pages[: self.trained] == 0)
            for name in ("available", "offered"):
                getattr(self, name)[absent] = self._bundle.column(name)[absent] & (not feed.closed)
            self._change_again(np.flatnonzero(self.pages == 0))

    def _take_page(self, page: FeedPage, all_rows: Ints) -> None:
        self._pages[page.number] = page, all_rows
        places = np.flatnonzero(self.pages[all_rows] <= page.number)
        rows = all_rows[places]
        self._places[rows], self.pages[rows] = places, page.number
        for name in COLUMNS:
            getattr(self, name)[rows] = page.column(name)[places]
        self.has_groups |= bool((self.groups[rows] >= 0).any())
        judged = rows[(rows < self.trained) & ~page.arrays["ruled"][places]]
        self.is_product[judged] = self._products[judged]
        self.attributes.update(page.attributes())
        if (added := rows >= self.trained).any():
            self.proxies[rows[added] - self.trained] = self._finder.of_page(page, places[added])
        self._change_again(rows)

    def _change_again(self, rows: Ints) -> None:
        """Lay the API's changes over rows whose packed fields are new."""
        for row in rows[self._is_changed[rows]].tolist():
            self._change(row, self._changed.changes[row])

    def _select(self, select: Callable[[PackedItems | ChangedItems], Ints]) -> Ints:
        """The rows that are selected in the layer that is their topmost."""
        found = [select(self._bundle), *(own[select(page)] for page, own in self._pages.values())]
        rows, numbers = np.concatenate(found), np.repeat([0, *self._pages], list(map(len, found)))
        current = rows[(self.pages[rows] == numbers) & ~self._is_changed[rows]]
        return np.concatenate([current, select(self._changed)])
