"""The catalogue: a bundle's items, if there is a bundle, with the shop's live changes on top."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any, Self
from zlib import crc32

import numpy as np
import orjson

from nextpick.arrays import NO_ROWS, Arrays, Floats, Ints, Mask, best_first, nested, offsets, part
from nextpick.data.content import nearest, terms
from nextpick.data.items import (
    DEFAULTS,
    UNFILTERED,
    Item,
    ItemChange,
    attribute_facet,
    facet_parts,
    facets,
    word_facet,
    words,
)
from nextpick.data.strings import Keys, Strings

LABELS = 1 << 15
"""How many ids and titles are cached."""
MOST_ADMITTED = 50_000


def pack_catalogue(ids: Sequence[str], items: Sequence[Item], popularity: Floats) -> Arrays:
    """The arrays of a `Catalogue`: items' fields, and an inverted index from facets to items.

    Facets are sorted, so that a prefix is a range. Each lists its items most popular first.
    """
    postings = defaultdict(list)
    for row in np.argsort(-popularity, kind="stable").tolist():
        for facet in facets(items[row]):
            postings[facet].append(row)
    names = sorted(postings)
    return {
        **nested("ids", Keys.pack(ids)),
        **nested("titles", Strings.pack(item.get("title") or "" for item in items)),
        **nested("fields", Strings.pack(orjson.dumps(item).decode() for item in items)),
        **nested("facets", Keys.pack(names)),
        "facet_starts": offsets(np.array([len(postings[name]) for name in names], np.int64)),
        "facet_rows": np.array([row for name in names for row in postings[name]], np.int32),
        "price": np.array([_price(item) for item in items], np.float64),
        "available": np.array([item.get("available", True) for item in items], np.bool_),
        "primary_categories": np.array([_primary_category(item) for item in items], np.int32),
        "popularity": popularity.astype(np.float32),
    }


class Catalogue:
    """Items by id, by row and by facet.

    Rows below `trained` are the packed items, and items added since come after them. A model
    knows nothing of an added item, so it scores a proxy: the packed item nearest in content.
    """

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self._ids = Keys(part("ids", arrays))
        self._find = lru_cache(LABELS)(self._ids.find)
        self._titles = Strings(part("titles", arrays))
        self._fields = Strings(part("fields", arrays))
        self._facets = Keys(part("facets", arrays))
        self._added_ids: list[str] = []
        self._added_rows: dict[str, int] = {}
        self._changed: dict[int, Item] = {}
        self._waiting: dict[str, Item] = {}
        self._admitted = 0
        self._changed_facets: dict[str, set[int]] = defaultdict(set)
        self._as_trained: Mask = np.ones(len(self._ids), np.bool_)
        self.trained = len(self._ids)
        self.price: Floats = arrays["price"].copy()
        self.available: Mask = arrays["available"].copy()
        self.primary_categories: Ints = arrays["primary_categories"].copy()
        """A number for each item's first category, or -1."""
        self.proxies: Ints = NO_ROWS
        """For each added item, its proxy's row, or -1 if nothing is like it."""
        self.attributes = set(self._trained_attributes())
        """The names that can be filtered by. None is dropped, so a checked query stays valid."""
        self.revision = 0
        """Counts updates, for those who cache what they derive from the catalogue."""
        self.label = lru_cache(LABELS)(self._label)
        """A row's id and title. Most lists are made of the same few thousand items."""

    @classmethod
    def of(cls, items: Mapping[str, Item]) -> Self:
        """A catalogue without a bundle. `items` may be empty."""
        return cls(pack_catalogue(list(items), list(items.values()), np.zeros(len(items))))

    def __len__(self) -> int:
        return self.trained + len(self._added_ids)

    def row(self, item: str) -> int:
        """The row of an id, or -1."""
        row = self._find(item)
        return row if row >= 0 else self._added_rows.get(item, -1)

    def id(self, row: int) -> str:
        return self._ids[row] if row < self.trained else self._added_ids[row - self.trained]

    def title(self, row: int) -> str | None:
        changed = self._changed.get(row)
        return (self._titles[row] if changed is None else changed.get("title")) or None

    def describe(self, row: int) -> dict[str, Any]:
        """An item's id and every field, defaults included."""
        fields = self._changed[row] if row in self._changed else self._trained_fields(row)
        return {"item": self.id(row), **DEFAULTS, **fields}

    def having(self, wanted: Iterable[str]) -> Mask:
        """Which items have any of these facets."""
        mask = np.zeros(len(self), np.bool_)
        for facet in wanted:
            mask[self._rows(facet)] = True
        return mask

    def search(self, text: str, among: Mask | None = None, limit: int = 10) -> tuple[Ints, int]:
        """The best `limit` matches and the number of all: an exact id first, then by popularity.

        Each word of `text` must start a word of the title.
        """
        among = np.ones(len(self), np.bool_) if among is None else among
        found = among.copy() if words(text) or not text.strip() else np.zeros_like(among)
        for word in set(words(text)):
            found &= self._starting(word_facet(word))
        rank = np.concatenate([self._arrays["popularity"], np.zeros(len(self.proxies), np.float32)])
        if (exact := self.row(text.strip())) >= 0 and among[exact]:
            found[exact], rank[exact] = True, np.inf
        rows = np.flatnonzero(found)
        return rows[best_first(rank[rows], limit)], len(rows)

    def update(self, changes: Mapping[str, ItemChange]) -> None:
        """Apply changes. Each supersedes any earlier one for its item.

        Only a replacement adds an item. A patch of an unknown one waits until it is admitted.
        """
        self._add([item for item in changes if changes[item].replace and self.row(item) < 0])
        for item, change in changes.items():
            if (row := self.row(item)) < 0:
                self._waiting[item] = change.fields
                continue
            base = {} if change.replace else self._trained_fields(row)
            fields = {k: v for k, v in {**base, **change.fields}.items() if v is not None}
            self._index(row, fields)
            self._changed[row] = fields
            self.price[row] = _price(fields)
            self.primary_categories[row] = _primary_category(fields)
            self.available[row] = fields.get("available", True)
            if row < self.trained:
                self._as_trained[row] = False
            else:
                postings = [self._trained_rows(term) for term in terms(fields)]
                self.proxies[row - self.trained] = nearest(postings, self._arrays["popularity"])
        self.revision += 1
        self.label = lru_cache(LABELS)(self._label)  # A thread may be about to fill the old one.

    def admit(self, items: Iterable[str]) -> None:
        """Add the ids that are new, with no description, up to `MOST_ADMITTED` in all."""
        new = [item for item in items if self.row(item) < 0][: MOST_ADMITTED - self._admitted]
        if new:
            self._admitted += len(new)
            self.update({item: ItemChange(self._waiting.pop(item, {}), True) for item in new})

    def _label(self, row: int) -> tuple[str, str | None]:
        return self.id(row), self.title(row)

    def _add(self, items: list[str]) -> None:
        if items:
            self._added_rows.update(
                zip(items, range(len(self), len(self) + len(items)), strict=True)
            )
            self._added_ids += items
            self.price = np.pad(self.price, (0, len(items)))
            self.available = np.pad(self.available, (0, len(items)))
            self.primary_categories = np.pad(self.primary_categories, (0, len(items)))
            self.proxies = np.pad(self.proxies, (0, len(items)))

    def _index(self, row: int, fields: Item) -> None:
        for facet in facets(self._changed.get(row, {})):
            self._changed_facets[facet].discard(row)
            if not self._changed_facets[facet]:
                del self._changed_facets[facet]
        for facet in facets(fields):
            self._changed_facets[facet].add(row)
        self.attributes |= fields.keys() - UNFILTERED

    def _rows(self, facet: str) -> Ints:
        """The items with a facet or with all its parts, as Home and Warm are of `Home > Warm`."""
        rows = self._trained_rows(facet)
        found = [
            rows[self._as_trained[rows]],
            np.fromiter(self._changed_facets.get(facet, ()), np.int32),
        ]
        if len(parts := facet_parts(facet)) > 1:
            found.append(reduce(lambda a, b: a[np.isin(a, b)], map(self._rows, parts)))
        return np.concatenate(found)

    def _trained_attributes(self) -> Iterator[str]:
        first, end = self._facets.starting(attribute_facet(""))
        while first < end:
            name = self._facets[first].split(":")[1]
            yield name
            first = self._facets.starting(attribute_facet(f"{name}:"))[1]

    def _trained_fields(self, row: int) -> Item:
        fields: Item = orjson.loads(self._fields[row]) if row < self.trained else {}
        return fields

    def _trained_rows(self, facet: str) -> Ints:
        number = self._facets.find(facet)
        return self._postings(number, number + 1) if number >= 0 else NO_ROWS

    def _postings(self, first: int, end: int) -> Ints:
        starts = self._arrays["facet_starts"]
        return self._arrays["facet_rows"][starts[first] : starts[end]]

    def _starting(self, prefix: str) -> Mask:
        mask = np.zeros(len(self), np.bool_)
        rows = self._postings(*self._facets.starting(prefix))
        mask[rows] = self._as_trained[rows]
        changed = self._changed_facets
        mask[[row for facet in changed if facet.startswith(prefix) for row in changed[facet]]] = (
            True
        )
        return mask


def _price(item: Item) -> float:
    price = item.get("price")
    return price if isinstance(price, int | float) else math.nan


def _primary_category(item: Item) -> int:
    return crc32(item["categories"][0].encode()) >> 1 if item.get("categories") else -1
