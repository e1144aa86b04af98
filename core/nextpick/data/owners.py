"""Whose an event is, after merges and erasures.

Each id has a timeline of handovers. A merge hands all that the id holds at that moment to an
account, and an erasure hands it to nobody. What the id does afterwards is a new history.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

CLOCK_LEAD = 14 * 3600.0
"""How far a local time can be ahead of UTC, in seconds."""


class Merge(NamedTuple):
    """Whatever `visitor` did up to `time`, `user` did."""

    user: str
    visitor: str
    time: float


class Owners:
    """`erasures` has every time at which each user was erased. Times are epoch seconds."""

    def __init__(
        self, erasures: Mapping[str, Sequence[float]], merges: Iterable[Merge] = ()
    ) -> None:
        self._handovers: dict[str, list[tuple[float, str]]] = defaultdict(list)
        for user, times in erasures.items():
            self._handovers[user] += [(time, "") for time in times]
        for merge in merges:
            self._handovers[merge.visitor].append((merge.time, merge.user))
        for timeline in self._handovers.values():
            timeline.sort()  # At the same moment, an erasure comes first.

    def __contains__(self, user: object) -> bool:
        """Whether any of a user's events may have changed hands."""
        return user in self._handovers

    def of(self, user: str, time: float) -> str | None:
        """Who now holds what `user` did at `time`, or None if it was erased.

        An event whose time is NaN counts as older than every handover.
        """
        since, visited = -math.inf if math.isnan(time) else time, set()
        while user in self._handovers and (user, since) not in visited:
            visited.add((user, since))  # Two ids can be merged into each other at one moment.
            timeline = self._handovers[user]
            if (place := bisect_left(timeline, since, key=itemgetter(0))) == len(timeline):
                break
            since, user = timeline[place]
        return user or None
