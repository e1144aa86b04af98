"""The items that the API has changed, with an index that follows each change."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from nextpick.arrays import NO_ROWS, Ints
from nextpick.data.items import REMOVED, Item, ItemChange, facets, word_facet
from nextpick.data.search import Finder


class ChangedItems:
    """They are searched as `PackedItems` are, but are known by their rows in the catalogue."""

    def __init__(self) -> None:
        self.changes: dict[int, ItemChange] = {}
        self.fields: dict[int, Item] = {}
        """With the change made."""
        self.removed: set[int] = set()
        self._ids: dict[int, str] = {}
        self._facets: dict[str, set[int]] = defaultdict(set)

    def put(self, row: int, item: str, change: ItemChange, fields: Item) -> None:
        for facet in facets(self.fields.get(row, {})):
            self._facets[facet].discard(row)
            if not self._facets[facet]:
                del self._facets[facet]
        for facet in facets(fields):
            self._facets[facet].add(row)
        self._ids[row], self.changes[row], self.fields[row] = item, change, fields
        (self.removed.add if REMOVED in fields else self.removed.discard)(row)

    def having(self, facet: str) -> Ints:
        return np.fromiter(self._facets.get(facet, ()), np.int32)

    def with_word(self, patterns: Sequence[bytes]) -> Ints:
        names = [facet for facet in self._facets if facet.startswith(word_facet(""))]
        found = (self.having(names[number]) for number in Finder.of(names).find(patterns))
        return np.concatenate([NO_ROWS, *found])

    def with_id(self, patterns: Sequence[bytes]) -> Ints:
        return np.fromiter(self._ids, np.int32)[Finder.of(self._ids.values()).find(patterns)]
