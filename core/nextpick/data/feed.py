"""A shop's product feed as the store keeps it: pages of packed items, the newest entry winning.

A page is read in place from its bytes, so a worker makes no object for each of a million items.
"""

import zlib
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import orjson

from nextpick.arrays import part
from nextpick.data.fees import is_fee
from nextpick.data.items import Item, ItemChange
from nextpick.data.packed import PackedItems, pack_items
from nextpick.data.strings import Strings

PAGE_ITEMS = 2000
ALIGNMENT = 8


def pack_page(items: Mapping[str, Item], number: int) -> bytes:
    """A line of JSON with the page's number and each array's type and length, then the arrays."""
    fields = list(items.values())
    arrays = dict(pack_items(list(items), fields, range(len(items))))
    arrays["fields.text"] = np.frombuffer(zlib.compress(arrays["fields.text"].data, 1), np.uint8)
    arrays["ruled"] = np.array(["is_product" in item for item in fields])
    arrays["is_product"] = np.array([is_product(*entry) for entry in items.items()])
    for name, array in arrays.items():
        if name.endswith(("starts", "buckets", "rows")):
            arrays[name] = array.astype(np.int16 if array.max(initial=0) < 2**15 else np.int32)
    layout = {name: (array.dtype.str, len(array)) for name, array in arrays.items()}
    blocks = [orjson.dumps([number, layout]) + b"\n", *(a.tobytes() for a in arrays.values())]
    return b"".join(block.ljust(_aligned(len(block))) for block in blocks)


def is_product(item: str, fields: Item) -> bool:
    """As the shop says, or else by its name. It is for an item that no training has judged."""
    return bool(fields.get("is_product", not is_fee(fields.get("title") or item)))


def judged(items: Mapping[str, Item]) -> list[Item]:
    """Their fields, with those that are no products marked."""
    return [f if is_product(i, f) else {**f, "is_product": False} for i, f in items.items()]


class FeedPage(PackedItems):
    """Its array `ruled` tells for which items the shop itself has set `is_product`."""

    def __init__(self, packed: bytes) -> None:
        at = packed.index(b"\n") + 1
        number, layout = orjson.loads(packed[:at])
        self.number: int = number
        """Positive, and higher for a later page."""
        arrays = {}
        for name, (kind, length) in layout.items():
            arrays[name] = np.frombuffer(packed, kind, length, _aligned(at))
            at = _aligned(at) + arrays[name].nbytes
        super().__init__(arrays)

    def fields(self, place: int) -> Item:
        fields: Item = orjson.loads(_unpacked_fields(self)[place])
        return fields


class Feed(NamedTuple):
    """All that feeds have said."""

    pages: tuple[FeedPage, ...] = ()
    """Oldest first."""
    closed: bool = False
    """Whether the items that no page has are withdrawn, unless the API has said otherwise."""
    time: float = 0
    """That of the last feed. It is 0 while one is being written."""

    def described(self, changes: Iterable[tuple[str, ItemChange]]) -> dict[str, Item]:
        """The fields of the feed's items and of those that `changes` add, with the changes made."""
        items = {i: page.fields(place) for page in self.pages for place, i in enumerate(page.ids)}
        for item, change in changes:
            if change.replace or item in items:
                items[item] = change.applied(items.get(item, {}))
        return items


@lru_cache(2)
def _unpacked_fields(page: FeedPage) -> Strings:
    arrays = part("fields", page.arrays)
    text = np.frombuffer(zlib.decompress(arrays["text"].data), np.uint8)
    return Strings({**arrays, "text": text})


def _aligned(size: int) -> int:
    return size + -size % ALIGNMENT
