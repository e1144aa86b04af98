"""The kinds of change. Each has a key and a JSON value. Other kinds are kept and ignored."""

from typing import Any

import orjson

from nextpick.data.items import ItemChange
from nextpick.data.owners import Erasure
from nextpick_service.storage.base import Change

ITEM = "item"
"""For an item: the two fields of its `ItemChange` and, since format 2, when it was made."""
ERASURE = "erased"
"""For a user: every time at which they were erased. Format 1 has only the last, as a number."""
ARCHIVE = "archive"
"""For the path of a file that events were moved to: the revision at which that last happened."""
WRITER = "writer"
"""For a process: no value. It ends each write, so that a reader can tell if that write is lost."""


def item_change(change: Change) -> ItemChange:
    return ItemChange(*orjson.loads(change.value)[:2])


def erasure(change: Change) -> Erasure:
    times = orjson.loads(change.value)
    return Erasure(times if isinstance(times, list) else [times], change.revision)


def edited(earlier: ItemChange | None, edit: ItemChange) -> ItemChange:
    """An edit that does not replace an item adds to the item's earlier change."""
    if edit.replace or not earlier:
        return edit
    return earlier._replace(fields={**earlier.fields, **edit.fields})


def reconciled(held: Change, stored: Change) -> Any:
    """The value that loses nothing of a process's change, nor of a rolled-back store's."""
    if held.kind == ERASURE:
        return sorted({*erasure(held).times, *erasure(stored).times})
    if held.kind == ITEM:  # Not by revision: a stale value may have been written back since.
        older, newer = sorted((held, stored), key=lambda c: (_made(c), c.revision))
        return [*edited(item_change(older), item_change(newer)), *_made(newer)]
    return orjson.loads(max(held, stored).value)


def _made(change: Change) -> list[int]:
    return list(orjson.loads(change.value)[2:])
