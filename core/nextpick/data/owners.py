"""Whose an event is, after merges and erasures.

Each id has a timeline of handovers. A merge hands all that the id holds at that moment to an
account, and an erasure hands it to nobody. What the id does afterwards is a new history, which no
later merge can extend with events from before the erasure.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

CLOCK_LEAD = 14 * 3600.0
"""How far a local time can be ahead of UTC, in seconds."""

type _Handover = tuple[float, str]
"""When, and to whom. An erasure is to the empty id."""


class Merge(NamedTuple):
    """Whatever `visitor` did up to `time`, `user` did."""

    user: str
    visitor: str
    time: float


class Erasure(NamedTuple):
    """Every time at which a user was erased, in order, and the store's revision that says so."""

    times: Sequence[float]
    revision: int

    def spares(self, first_event: float, created: float, store_revision: int) -> bool:
        """Whether a bundle's history of the user can be trusted to be only their new one.

        A bundle whose training did not know of the erasure may hold erased events that are dated
        after it, since logs in local time run ahead. An undated event has the time NaN.
        """
        erased = self.times[-1]
        if store_revision >= self.revision:
            return first_event > erased
        return created > erased and first_event > erased + CLOCK_LEAD


class Owners:
    """`erasures` has every time at which each user was erased. Times are epoch seconds."""

    def __init__(
        self, erasures: Mapping[str, Sequence[float]], merges: Iterable[Merge] = ()
    ) -> None:
        self.erasures = erasures
        self._handovers: dict[str, list[_Handover]] = defaultdict(list)
        for user, times in erasures.items():
            self._handovers[user] += [(time, "") for time in times]
        for merge in merges:
            self._handovers[merge.visitor].append((merge.time, merge.user))
        for timeline in self._handovers.values():
            timeline.sort()  # At the same moment, an erasure comes first.

    def __contains__(self, user: object) -> bool:
        """Whether any of a user's events may have changed hands."""
        return user in self._handovers

    def add(self, merge: Merge) -> bool:
        """Take in a merge, and say whether it is new. An erasure must be in `erasures` too."""
        timeline, handover = self._handovers[merge.visitor], (merge.time, merge.user)
        place = bisect_left(timeline, handover)
        if is_new := handover not in timeline[place : place + 1]:
            timeline.insert(place, handover)
        return is_new

    def of(self, user: str, time: float) -> str | None:
        """Who now holds what `user` did at `time`, or None if it was erased.

        An event whose time is NaN counts as older than every handover.
        """
        time = since = -math.inf if math.isnan(time) else time
        visited = set()  # Two ids can be merged into each other at one moment.
        while (handover := self._next(user, since)) and (user, since) not in visited:
            visited.add((user, since))
            since, user = handover
            if any(time <= erased <= since for erased in self.erasures.get(user, ())):
                return None
        return user or None

    def recorded_as(self, user: str, time: float) -> str | None:
        """The id to write an event down under, so that `of` still finds its holder afterwards.

        That is the holder, unless the holder was itself merged away after the event's time.
        """
        holder = self.of(user, time)
        return holder if holder is None or self.of(holder, time) == holder else user

    def erased_merges(self) -> list[Merge]:
        """The merges whose events went on to be erased, through chains of any length."""
        passed_on = defaultdict(list)
        for visitor, timeline in self._handovers.items():
            for time, user in timeline:
                if handover := self._next(user, time):
                    passed_on[user, handover].append(Merge(user, visitor, time))
        ends = [(user, (time, "")) for user, times in self.erasures.items() for time in times]
        erased = []
        while ends:
            merges = passed_on.pop(ends.pop(), [])
            erased += merges
            ends += [(visitor, (time, user)) for user, visitor, time in merges]
        return erased

    def outdated_by(self, merge: Merge) -> Merge | None:
        """The earlier merge that a new one makes needless, as when a visitor signs in again."""
        time, user = self._handovers.get(merge.visitor, [(0.0, "")])[-1]
        if user == merge.user and time < merge.time and not self._next(user, time):
            return merge._replace(time=time)
        return None

    def _next(self, user: str, since: float) -> _Handover | None:
        """The handover that takes what `user` holds at `since`."""
        timeline = self._handovers.get(user, ())
        place = bisect_left(timeline, (since, ""))
        return timeline[place] if place < len(timeline) else None
