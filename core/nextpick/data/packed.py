"""Items packed into arrays that never change: their fields, and an index from facets to items."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from hashlib import blake2b
from itertools import chain
from typing import Any
from zlib import crc32

import numpy as np
import orjson
from numpy.typing import NDArray

from nextpick.arrays import NO_ROWS, Arrays, Ints, nested, offsets, part
from nextpick.data.items import Item, attribute_facet, facets, first_offered, group_of, word_facet
from nextpick.data.search import Finder
from nextpick.data.strings import Keys, Strings


def _price(item: Item) -> float:
    price = item.get("price")
    return price if isinstance(price, int | float) else math.nan


def _primary_category(item: Item) -> int:
    return crc32(item["categories"][0].encode()) >> 1 if item.get("categories") else -1


def _group(item: Item) -> int:
    group = group_of(item)
    return int.from_bytes(blake2b(group.encode(), digest_size=7).digest()) if group else -1


COLUMNS: dict[str, tuple[Callable[[Item], Any], type[np.generic]]] = {
    "price": (_price, np.float64),
    "available": (lambda item: item.get("available", True), np.bool_),
    "offered": (lambda item: item.get("available") is True, np.bool_),
    "is_product": (lambda item: item.get("is_product", True), np.bool_),
    "primary_categories": (_primary_category, np.int32),
    "groups": (_group, np.int64),
    "first_offered": (first_offered, np.float64),
}
"""What ranking reads of every item: how each value follows from the fields, and its type."""


def pack_items(ids: Sequence[str], items: Sequence[Item], order: Iterable[int]) -> Arrays:
    """The arrays of `PackedItems`. Facets are sorted, and each lists its items in `order`."""
    postings = defaultdict(list)
    for place in order:
        for facet in facets(items[place]):
            postings[facet].append(place)
    names = sorted(postings)
    lists = [postings[name] for name in names]
    return {
        **nested("ids", Keys.pack(ids)),
        **nested("titles", Strings.pack(item.get("title") or "" for item in items)),
        **nested("fields", Strings.pack(orjson.dumps(item).decode() for item in items)),
        **nested("facets", Keys.pack(names)),
        "facet_starts": offsets(np.fromiter(map(len, lists), np.int64)),
        "facet_rows": np.fromiter(chain.from_iterable(lists), np.int32),
        **{name: np.fromiter(map(value, items), kind) for name, (value, kind) in COLUMNS.items()},
    }


class PackedItems:
    """A bundle's items, or a page of a feed. An item is known by its place in the arrays."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.ids = Keys(part("ids", arrays))
        self.titles = Strings(part("titles", arrays))
        self.facets = Keys(part("facets", arrays))
        self._fields = Strings(part("fields", arrays))

    def fields(self, place: int) -> Item:
        fields: Item = orjson.loads(self._fields[place])
        return fields

    def column(self, name: str) -> NDArray[Any]:
        """One of the `COLUMNS`. Format 1 lacks some, which are then as for an empty item."""
        value, kind = COLUMNS[name]
        return self.arrays[name] if name in self.arrays else np.full(len(self.ids), value({}), kind)

    def having(self, facet: str) -> Ints:
        if (number := self.facets.find(facet)) < 0:
            return NO_ROWS
        starts = self.arrays["facet_starts"]
        return self.arrays["facet_rows"][starts[number] : starts[number + 1]]

    def sizes(self, numbers: Ints) -> Ints:
        """How many items have each of the facets with these numbers."""
        starts: Ints = self.arrays["facet_starts"]
        return starts[numbers + 1] - starts[numbers]

    def postings(self, numbers: Ints, sizes: Ints) -> Ints:
        """The first `sizes` items of each of these facets, one run after another."""
        shifts = self.arrays["facet_starts"][numbers] - offsets(sizes)[:-1]
        places: Ints = self.arrays["facet_rows"][shifts.repeat(sizes) + np.arange(sizes.sum())]
        return places

    def with_word(self, patterns: Sequence[bytes]) -> Ints:
        numbers = self._words.find(patterns)
        return self.postings(numbers, self.sizes(numbers))

    def with_id(self, patterns: Sequence[bytes]) -> Ints:
        return self._ids.find(patterns)

    def attributes(self) -> Iterator[str]:
        first, end = self.facets.starting(attribute_facet(""))
        while first < end:
            name = self.facets[first].split(":")[1]
            yield name
            first = self.facets.starting(attribute_facet(f"{name}:"))[1]

    @cached_property
    def _words(self) -> Finder:
        return Finder(part("facets", self.arrays), *self.facets.starting(word_facet("")))

    @cached_property
    def _ids(self) -> Finder:
        return Finder(part("ids", self.arrays))
