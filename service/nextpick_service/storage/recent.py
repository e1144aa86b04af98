"""A user's recent events, packed so that adding one is appending bytes.

They are a run of JSON values, each followed by a comma. An array is an event: its time, item, type
and value, a checksum of its id and, if it was in an order, a 1. A string is the item of an older
event that was dropped to save room, and still counts as seen.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import orjson

from nextpick.data.events import Event, Weights

MAX_EVENTS = 200
"""How many of the latest events shape a list."""
MAX_UNDOING = 100
"""How many older refunds, dislikes and the like are kept, to undo what the model was trained on."""
MAX_SEEN = 5000
"""How many further items stay hidden."""
SLACK = 4096
"""Recent events are compacted each time that they grow by this many bytes."""

type Types = dict[tuple[str, float], list[str | None]]
"""Events' types, in order, by their item and time."""
type _Weighed = tuple[Sequence[Any], float]


class Recent(NamedTuple):
    """A user's latest events, oldest first, and the items of their earlier ones."""

    events: list[Event]
    seen: list[str]


def pack(*values: Sequence[Any] | str) -> bytes:
    return orjson.dumps(values)[1:-1] + b"," if values else b""


def unpack(packed: bytes, weights: Weights, erased: float = -math.inf) -> Recent:
    """Leave out impressions, and all that is dated up to `erased`.

    A repeated event counts once, and a late one is placed by its time.
    """
    kept, seen = _select(packed, weights, erased)
    return Recent([Event(event[1], event[0], weight) for event, weight in kept], seen)


def compact(packed: bytes, weights: Weights, erased: float = -math.inf) -> bytes:
    """Keep only what `unpack` gives."""
    kept, seen = _select(packed, weights, erased)
    latest_first = list(dict.fromkeys(reversed(seen)))[:MAX_SEEN]
    return pack(*reversed(latest_first), *(event for event, _ in kept))


def types(packed: bytes, weights: Weights) -> Types:
    """An order's line that has none is a purchase."""
    found: Types = defaultdict(list)
    for event, _ in _select(packed, weights, -math.inf)[0]:
        found[event[1], event[0]].append(event[2] or ("purchase" if len(event) > 5 else None))
    return found


def needs_compacting(size: int, added: int) -> bool:
    """Whether an append of `added` bytes, which left `size`, passed a multiple of `SLACK`."""
    return size >= SLACK and size // SLACK != (size - added) // SLACK


def _select(packed: bytes, weights: Weights, erased: float) -> tuple[list[_Weighed], list[str]]:
    distinct: dict[tuple[str, int], Sequence[Any]] = {}
    seen = []
    for value in orjson.loads(b"[%b]" % packed[:-1]):
        if type(value) is str:
            seen.append(value)
        else:
            distinct.setdefault((value[1], value[4]), value)
    events = sorted(distinct.values(), key=itemgetter(0))
    if events and events[0][0] <= erased:  # The seen items have no time, but are older still.
        events, seen = [event for event in events if event[0] > erased], []
    weigh = weights.of
    kept = [(e, w) for e in events if not math.isnan(w := weigh(e[2], e[3], len(e) > 5))]
    if older := kept[:-MAX_EVENTS]:
        seen += [event[1] for event, _ in older]
        kept = [pair for pair in older if pair[1] < 0][-MAX_UNDOING:] + kept[-MAX_EVENTS:]
    return kept, seen
