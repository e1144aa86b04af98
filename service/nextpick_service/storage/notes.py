"""A user's notes: what they were shown, and their arms. Only placements read them.

They are packed as recent events are. A note is a time, then either an item and how often it was
shown, or an experiment's id, the name of the user's arm and when the note was last written.
"""

from operator import itemgetter
from typing import Any, NamedTuple

import orjson

from nextpick_service.storage.recent import pack
from nextpick_service.storage.records import now

MAX_ITEMS, MAX_ARMS = 200, 50
SHOWN_SECONDS = 14 * 86400
"""An item's showings are forgotten once it has not been shown for this long."""

_time = itemgetter(0)


class Notes(NamedTuple):
    """Each value is a note."""

    shown: dict[str, list[Any]]
    """By item, the latest last."""
    arms: dict[str, list[Any]]
    """By experiment. A user who was two visitors keeps the arm that they met first."""

    def shown_more_than(self, times: int | None) -> dict[str, int]:
        """Those items, and by how many times. None is more than any."""
        if not (times and self.shown):
            return {}
        return {item: count - times for _, item, count in self.shown.values() if count > times}


NONE = Notes({}, {})


def unpack(packed: bytes, erased: float) -> Notes:
    """Leave out all that is dated up to `erased`."""
    shown: dict[str, list[Any]] = {}
    arms: dict[str, list[Any]] = {}
    forgotten = max(now() - SHOWN_SECONDS, erased)
    for note in sorted(orjson.loads(b"[%b]" % packed[:-1]), key=_time):
        time, name = note[0], note[1]
        if len(note) > 3:
            if time > erased and arms.setdefault(name, note)[2] == note[2]:
                arms[name][3] = max(arms[name][3], note[3])
        elif time > forgotten:
            if earlier := shown.pop(name, None):
                note[2] += earlier[2]
            shown[name] = note
    return Notes(shown, arms)


def compact(packed: bytes, erased: float) -> bytes:
    shown, arms = unpack(packed, erased)
    return pack(*list(arms.values())[-MAX_ARMS:], *list(shown.values())[-MAX_ITEMS:])
