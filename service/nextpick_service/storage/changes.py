"""The kinds of change. Each has a key and a value, mostly JSON. Other kinds are only kept."""

import orjson

from nextpick.data.items import ADDED, ItemChange
from nextpick.data.owners import Erasure
from nextpick_service.storage.base import Change, to_json

ITEM = "item"
"""For an item: the two fields of its `ItemChange` and, since format 2, when it was made."""
FEED_PAGE = "page"
"""For a slot's number: the bytes of a `FeedPage`, or none if the slot is free."""
FEED = "feed"
"""For the empty key: the `closed` and `time` of the `Feed`."""
MODELS = "models"
"""For the empty key: the path of the models folder that was last served."""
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


def made(change: Change) -> int:
    """When an item was changed, in microseconds. In format 1, its revision tells."""
    return int([*orjson.loads(change.value), change.revision][2])


def edited(earlier: ItemChange | None, edit: ItemChange) -> ItemChange:
    """An edit adds to an item's earlier change, or replaces all but the time of its adding."""
    if not earlier:
        return edit
    if edit.replace:
        added = {ADDED: earlier.fields[ADDED]} if ADDED in earlier.fields else {}
        return edit._replace(fields={**edit.fields, **added})
    return earlier._replace(fields={**earlier.fields, **edit.fields})


def reconciled(held: Change, stored: Change) -> bytes:
    """The value that loses nothing of a process's change, nor of a rolled-back store's."""
    if held.value == stored.value:
        return stored.value
    if held.kind == ERASURE:
        return to_json(sorted({*erasure(held).times, *erasure(stored).times}))
    if held.kind == ITEM:  # Not by revision: a stale value may have been written back since.
        older, newer = sorted((held, stored), key=lambda c: (made(c), c.revision))
        return to_json([*edited(item_change(older), item_change(newer)), made(newer)])
    return max(held, stored).value
