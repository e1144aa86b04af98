"""The catalogue: a bundle's items, the feed's over those, and the API's changes over both."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from operator import methodcaller
from typing import Any, Self

import numpy as np

from nextpick.arrays import NO_ROWS, Arrays, Floats, Ints, Mask, best_first
from nextpick.data.content import idf, nearest, terms
from nextpick.data.feed import Feed, FeedPage, is_product
from nextpick.data.items import (
    ADDED,
    DEFAULTS,
    REMOVED,
    UNFILTERED,
    Item,
    ItemChange,
    attribute_facet,
    facet_parts,
    facets,
    word_facet,
    words,
)
from nextpick.data.packed import COLUMNS, PackedItems, pack_items
from nextpick.data.search import Finder, id_patterns, word_patterns

LABELS = 1 << 15
"""How many ids and titles are cached."""
MOST_ADMITTED = 50_000
CANDIDATES, DEPTHS = 60_000, (4, 2000)
"""Proxies are sought among the most popular items with each term: about so many in all, and
between these many for a term."""
NO_CHANGE = ItemChange({})


def pack_catalogue(ids: Sequence[str], items: Sequence[Item], popularity: Floats) -> Arrays:
    """The arrays of a `Catalogue`. Each facet lists its items most popular first."""
    order = np.argsort(-popularity, kind="stable").tolist()
    return {**pack_items(ids, items, order), "popularity": popularity.astype(np.float32)}


class Catalogue:
    """Items by id, by row and by facet.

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
        self._popularity: Floats = arrays["popularity"]
        self._find = lru_cache(LABELS)(bundle.ids.find)
        self.trained = len(bundle.ids)
        self._added_ids: list[str] = []
        self._added_rows: dict[str, int] = {}
        self._feed = Feed()
        self._pages: dict[int, tuple[FeedPage, Ints]] = {}
        """By number: a page of the feed, and the rows of its items."""
        self.pages: Ints = np.zeros(self.trained, np.int32)
        """The number of the newest page that has each item, or 0."""
        self._places: Ints = np.zeros(self.trained, np.int32)
        self._changes: dict[int, ItemChange] = {}
        self._changed: dict[int, Item] = {}
        self._changed_facets: dict[str, set[int]] = defaultdict(set)
        self._is_changed: Mask = np.zeros(self.trained, np.bool_)
        self._removed: set[int] = set()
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
        self.revision = 0
        """Counts updates, for those who cache what they derive from the catalogue."""
        self.label = lru_cache(LABELS)(self._label)
        """A row's id and title. Most lists are made of the same few thousand items."""

    @classmethod
    def of(cls, items: Mapping[str, Item]) -> Self:
        """A catalogue without a bundle. `items` may be empty."""
        judged = [f if is_product(i, f) else {**f, "is_product": False} for i, f in items.items()]
        return cls(pack_catalogue(list(items), judged, np.zeros(len(items))))

    def __len__(self) -> int:
        return self.trained + len(self._added_ids)

    def row(self, item: str) -> int:
        """The row of an id, or -1 if it is unknown or deleted."""
        if (row := self._find(item)) < 0:
            row = self._added_rows.get(item, -1)
        return -1 if row in self._removed else row

    def product_row(self, item: str) -> int:
        """As `row`, but -1 for postage and the like too."""
        row = self.row(item)
        return row if row >= 0 and self.is_product[row] else -1

    def id(self, row: int) -> str:
        return self._bundle.ids[row] if row < self.trained else self._added_ids[row - self.trained]

    def ids(self) -> Iterator[str]:
        """Those of the items that are not deleted."""
        return (self.id(row) for row in range(len(self)) if row not in self._removed)

    def title(self, row: int) -> str | None:
        if (changed := self._changed.get(row)) is not None:
            return changed.get("title") or None
        packed, place = self._packed(row)
        return packed.titles[place] or None

    def fields(self, row: int) -> Item:
        """An item's fields. Many are read fastest in the order of their `pages`."""
        return self._changed[row] if row in self._changed else self._packed_fields(row)

    def describe(self, row: int) -> dict[str, Any]:
        """An item's id and every field that is shown, defaults included."""
        fields = {k: v for k, v in self.fields(row).items() if k not in ("item", ADDED, REMOVED)}
        fee = {} if self.is_product[row] else {"is_product": False}
        return {"item": self.id(row), **DEFAULTS, **fields, **fee}

    def having(self, wanted: Iterable[str]) -> Mask:
        """Which items have any of these facets."""
        return self._mask(self._having(facet) for facet in wanted)

    def search(self, text: str, among: Mask | None = None, limit: int = 10) -> tuple[Ints, int]:
        """The best `limit` matches and the number of all: an exact id first, then by popularity.

        `text` must start the id, or each of its words must be found in the title.
        """
        found = np.full(len(self), bool(words(text) or not text.strip()))
        if text := text.strip():
            for word in set(words(text)):
                found &= self._with_word(word_patterns(word))
            found |= self._with_id(id_patterns(text))
        found[list(self._removed)] = False
        rank = np.concatenate([self._popularity, np.zeros(len(self.proxies), np.float32)])
        if (exact := self.row(text)) >= 0:
            found[exact], rank[exact] = True, np.inf
        rows = np.flatnonzero(found if among is None else found & among)
        return rows[best_first(rank[rows], limit)], len(rows)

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
        self.revision += 1
        self.label = lru_cache(LABELS)(self._label)  # A thread may be about to fill the old one.

    def admit(self, items: Iterable[str]) -> None:
        """Add the ids that are new, with no description, up to `MOST_ADMITTED` in all."""
        new = [item for item in items if self._row(item) < 0][: MOST_ADMITTED - self._admitted]
        if new and not self._feed.closed:
            self._admitted += len(new)
            self._add(new)
            self.update({item: self._waiting.get(item, NO_CHANGE) for item in new})

    def _row(self, item: str) -> int:
        """As `row`, but it knows deleted items, and does not crowd the cache."""
        return self._added_rows[item] if item in self._added_rows else self._bundle.ids.find(item)

    def _label(self, row: int) -> tuple[str, str | None]:
        return self.id(row), self.title(row)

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
        for facet in facets(self._changed.get(row, {})):
            self._changed_facets[facet].discard(row)
            if not self._changed_facets[facet]:
                del self._changed_facets[facet]
        for facet in facets(fields):
            self._changed_facets[facet].add(row)
        self.attributes |= fields.keys() - UNFILTERED
        self._changes[row], self._changed[row], self._is_changed[row] = change, fields, True
        (self._removed.add if REMOVED in fields else self._removed.discard)(row)
        for name, (value, _) in COLUMNS.items():
            getattr(self, name)[row] = value(fields)
        self.has_groups |= self.groups.item(row) >= 0
        if row < self.trained:
            self.is_product[row] = fields.get("is_product", self._products[row])
        else:
            self.is_product[row] = is_product(self.id(row), fields)
            wanted = np.fromiter(map(self._bundle.facets.find, terms(fields)), np.int64)
            self._find_proxies(np.array([row]), np.full(len(wanted), row), wanted)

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
        if len(added := rows[rows >= self.trained]):
            own = np.arange(page.facets.starting(attribute_facet(""))[1], len(page.facets))
            names = map(page.facets.__getitem__, own.tolist())
            wanted, sizes = np.fromiter(map(self._bundle.facets.find, names), int), page.sizes(own)
            self._find_proxies(added, all_rows[page.postings(own, sizes)], wanted.repeat(sizes))
        self._change_again(rows)

    def _change_again(self, rows: Ints) -> None:
        """Lay the API's changes over rows whose packed fields are new."""
        for row in rows[self._is_changed[rows]].tolist():
            self._change(row, self._changes[row])

    def _find_proxies(self, rows: Ints, seekers: Ints, wanted: Ints) -> None:
        """For `rows`. Each of `seekers` has the term that the bundle numbers `wanted`, or -1."""
        self.proxies[rows - self.trained] = -1
        if (known := (wanted >= 0) & np.isin(seekers, rows)).any():
            seekers, wanted = seekers[known], wanted[known]
            sizes = self._bundle.sizes(wanted)
            taken = sizes.clip(max=np.clip(CANDIDATES // len(wanted), *DEPTHS))
            matches, weights = self._bundle.postings(wanted, taken), idf(sizes, self.trained)
            seekers, proxies = nearest(
                seekers.repeat(taken), matches, weights.repeat(taken), self._popularity
            )
            self.proxies[seekers - self.trained] = proxies

    def _packed_rows(self, select: Callable[[PackedItems], Ints]) -> Ints:
        """The rows that are selected in the bundle and the pages, unless they are outdated."""
        found = [select(self._bundle), *(own[select(page)] for page, own in self._pages.values())]
        rows, numbers = np.concatenate(found), np.repeat([0, *self._pages], list(map(len, found)))
        current: Ints = rows[(self.pages[rows] == numbers) & ~self._is_changed[rows]]
        return current

    def _having(self, facet: str) -> Ints:
        """The items with a facet or with all its parts, as Home and Warm are of `Home > Warm`."""
        found = [self._packed_rows(methodcaller("having", facet)), self._changed_rows(facet)]
        if len(parts := facet_parts(facet)) > 1:
            found.append(reduce(lambda a, b: a[np.isin(a, b)], map(self._having, parts)))
        return np.concatenate(found)

    def _changed_rows(self, facet: str) -> Ints:
        return np.fromiter(self._changed_facets.get(facet, ()), np.int32)

    def _with_word(self, patterns: Sequence[bytes]) -> Mask:
        names = [facet for facet in self._changed_facets if facet.startswith(word_facet(""))]
        changed = (self._changed_rows(names[number]) for number in Finder.of(names).find(patterns))
        return self._mask([self._packed_rows(methodcaller("with_word", patterns)), *changed])

    def _with_id(self, patterns: Sequence[bytes]) -> Mask:
        rows = np.fromiter(self._changed, np.int32)
        changed = rows[Finder.of(map(self.id, self._changed)).find(patterns)]
        return self._mask([self._packed_rows(methodcaller("with_id", patterns)), changed])

    def _mask(self, found: Iterable[Ints]) -> Mask:
        mask = np.zeros(len(self), np.bool_)
        for rows in found:
            mask[rows] = True
        return mask
