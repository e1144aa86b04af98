"""A user's trail: their live events, packed so that adding one is appending bytes.

A trail is a run of JSON values, each followed by a comma. An array is a `Step`. A string is an
item whose step has been dropped to save room, and that still counts as seen.
"""

from operator import itemgetter
from typing import NamedTuple, TypeAlias

import orjson

MAX_EVENTS = 200
"""How many of the latest events shape a list."""
MAX_SEEN = 5000
"""How many further items stay hidden."""
SLACK = 4096
"""A trail is compacted each time that it grows by this many bytes."""

Step: TypeAlias = tuple[float, str, str | None, float | None, int]
"""An event's time, item, type and value, and a checksum of its id."""


class Trail(NamedTuple):
    steps: list[Step]
    """Oldest first."""
    seen: list[str]


def pack(*records: Step | str) -> bytes:
    return orjson.dumps(records)[1:-1] + b"," if records else b""


def unpack(packed: bytes) -> Trail:
    """A repeated step counts once, and a late one is placed by its time."""
    steps: dict[tuple[str, int], Step] = {}
    seen = []
    for record in orjson.loads(b"[%b]" % packed[:-1]):
        if type(record) is str:
            seen.append(record)
        else:
            steps.setdefault((record[1], record[4]), record)
    ordered = sorted(steps.values(), key=itemgetter(0))
    if len(ordered) > MAX_EVENTS:
        seen += [step[1] for step in ordered[:-MAX_EVENTS]]
    return Trail(ordered[-MAX_EVENTS:], seen)


def compact(packed: bytes) -> bytes:
    steps, seen = unpack(packed)
    latest_first = list(dict.fromkeys(reversed(seen)))[:MAX_SEEN]
    return pack(*reversed(latest_first), *steps)


def needs_compacting(size: int, added: int) -> bool:
    """Whether an append of `added` bytes, which left `size`, passed a multiple of `SLACK`."""
    return size > 0 and size // SLACK != (size - added) // SLACK
