"""The catalogue: finding and describing the items that a shop has now."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from operator import methodcaller
from typing import Any, Self

import numpy as np

from nextpick.arrays import Arrays, Floats, Ints, Mask, best_first
from nextpick.data.feed import Feed, judged
from nextpick.data.items import ADDED, DEFAULTS, REMOVED, Item, ItemChange, facet_parts, words
from nextpick.data.layers import Layers
from nextpick.data.packed import pack_items
from nextpick.data.search import id_patterns, word_patterns

LABELS = 1 << 15
"""How many ids and titles are cached."""


def pack_catalogue(ids: Sequence[str], items: Sequence[Item], popularity: Floats) -> Arrays:
    """The arrays of a `Catalogue`. Each facet lists its items most popular first."""
    order = np.argsort(-popularity, kind="stable").tolist()
    return {**pack_items(ids, items, order), "popularity": popularity.astype(np.float32)}


class Catalogue(Layers):
    """Items by id, by row, by facet and by text."""

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        self._popularity: Floats = arrays["popularity"]
        self._find = lru_cache(LABELS)(self._bundle.ids.find)
        self._removed = self._changed.removed
        self.revision = 0
        """Counts updates, for those who cache what they derive from the catalogue."""
        self.label = lru_cache(LABELS)(self._label)
        """A row's id and title. Most lists are made of the same few thousand items."""

    @classmethod
    def of(cls, items: Mapping[str, Item]) -> Self:
        """A catalogue without a bundle. `items` may be empty."""
        return cls(pack_catalogue(list(items), judged(items), np.zeros(len(items))))

    def row(self, item: str) -> int:
        """The row of an id, or -1 if it is unknown or deleted."""
        if (row := self._find(item)) < 0:
            row = self._added_rows.get(item, -1)
        return -1 if row in self._removed else row

    def product_row(self, item: str) -> int:
        """As `row`, but -1 for postage and the like too."""
        row = self.row(item)
        return row if row >= 0 and self.is_product[row] else -1

    def popularity(self, row: int) -> float:
        """How many users had liked an item when the model was trained."""
        return float(self._popularity[row]) if 0 <= row < self.trained else 0.0

    def ids(self) -> Iterator[str]:
        """Those of the items that are not deleted."""
        return (self.id(row) for row in range(len(self)) if row not in self._removed)

    def title(self, row: int) -> str | None:
        if (changed := self._changed.fields.get(row)) is not None:
            return changed.get("title") or None
        packed, place = self._packed(row)
        return packed.titles[place] or None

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
                found &= self._mask([self._select(methodcaller("with_word", word_patterns(word)))])
            found[self._select(methodcaller("with_id", id_patterns(text)))] = True
        found[list(self._removed)] = False
        rank = np.concatenate([self._popularity, np.zeros(len(self.proxies), np.float32)])
        if (exact := self.row(text)) >= 0:
            found[exact], rank[exact] = True, np.inf
        rows = np.flatnonzero(found if among is None else found & among)
        return rows[best_first(rank[rows], limit)], len(rows)

    def update(self, changes: Mapping[str, ItemChange], feed: Feed | None = None) -> None:
        super().update(changes, feed)
        self.revision += 1
        self.label = lru_cache(LABELS)(self._label)  # A thread may be about to fill the old one.

    def _label(self, row: int) -> tuple[str, str | None]:
        return self.id(row), self.title(row)

    def _having(self, facet: str) -> Ints:
        """The items with a facet or with all its parts, as Home and Warm are of `Home > Warm`."""
        found = [self._select(methodcaller("having", facet))]
        if len(parts := facet_parts(facet)) > 1:
            found.append(reduce(lambda a, b: a[np.isin(a, b)], map(self._having, parts)))
        return np.concatenate(found)

    def _mask(self, found: Iterable[Ints]) -> Mask:
        mask = np.zeros(len(self), np.bool_)
        for rows in found:
            mask[rows] = True
        return mask
