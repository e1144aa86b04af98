"""A user's trail: their live events, packed so that adding one is appending bytes.

A user's recent events is a run of JSON values, each followed by a comma. An array is a `RecentEvent`. A string is an
item whose record has been dropped to save room, and that still counts as seen.
"""

from operator import itemgetter
from typing import NamedTuple, TypeAlias

import orjson

MAX_EVENTS = 200
"""How many of the latest events shape a list."""
MAX_SEEN = 5000
"""How many further items stay hidden."""
SLACK = 4096
"""A user's recent events is compacted each time that it grows by this many bytes."""

RecentEvent: TypeAlias = tuple[float, str, str | None, float | None, int]
"""An event's time, item, type and value, and a checksum of its id."""


class Recent(NamedTuple):
    latest: list[RecentEvent]
    """Oldest first."""
    seen: list[str]


def pack(*records: RecentEvent | str) -> bytes:
    return orjson.dumps(records)[1:-1] + b"," if records else b""


def unpack(packed: bytes) -> Recent:
    """A repeated record counts once, and a late one is placed by its time."""
    latest: dict[tuple[str, int], RecentEvent] = {}
    seen = []
    for record in orjson.loads(b"[%b]" % packed[:-1]):
        if type(record) is str:
            seen.append(record)
        else:
            latest.setdefault((record[1], record[4]), record)
    ordered = sorted(latest.values(), key=itemgetter(0))
    if len(ordered) > MAX_EVENTS:
        seen += [record[1] for record in ordered[:-MAX_EVENTS]]
    return Recent(ordered[-MAX_EVENTS:], seen)


def compact(packed: bytes) -> bytes:
    latest, seen = unpack(packed)
    latest_first = list(dict.fromkeys(reversed(seen)))[:MAX_SEEN]
    return pack(*reversed(latest_first), *latest)


def needs_compacting(size: int, added: int) -> bool:
    """Whether an append of `added` bytes, which left `size`, passed a multiple of `SLACK`."""
    return size > 0 and size // SLACK != (size - added) // SLACK
