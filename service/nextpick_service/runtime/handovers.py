"""The merges and erasures that a follower knows of, and those that it has yet to carry out."""

from collections.abc import Iterable, Iterator, Sequence

from nextpick.crowd.window import Weighed
from nextpick.data.owners import Merge, Owners
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.storage.tail import MOST_MERGES


class Handovers:
    """It keeps every erasure, and the latest merges. An erasure is a merge into the empty id."""

    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        self._revision = 0
        self._erasures: dict[str, Sequence[float]] = {}
        self._merges: list[Merge] = []
        self._owners = Owners(self._erasures)
        self._due: list[Merge] = []

    def learn(self, merges: Iterable[Merge] = ()) -> None:
        """Take in these merges, and the mirror's erasures. Known ones are passed over."""
        if self._revision != self._mirror.revision:
            self._revision = self._mirror.revision
            for user, (times, _) in self._mirror.erasures.items():
                if self._erasures.get(user) is not times:
                    self._erasures[user] = times
                    self._due += filter(self._owners.add, (Merge("", user, t) for t in times))
        new = list(filter(self._owners.add, merges))
        self._due += new
        self._merges += new
        if len(self._merges) > 1.2 * MOST_MERGES:
            del self._merges[:-MOST_MERGES]
            self._owners = Owners(self._erasures, self._merges)

    def owned(self, events: Iterable[Weighed]) -> Iterator[Weighed]:
        """The events that are not erased, under their present owners."""
        owners = self._owners
        for event in events:
            if event[0] not in owners:
                yield event
            elif owner := owners.of(event[0], event[2]):
                yield owner, *event[1:]

    def take_due(self) -> list[Merge]:
        """In order. An account's erasure also holds for what is merged into it afterwards."""
        due, self._due = self._due, []
        ordered: list[Merge] = []
        for merge in sorted(due, key=lambda merge: (merge.time, merge.user)):
            erased = [time for time in self._erasures.get(merge.user, ()) if time <= merge.time]
            ordered += merge, *(Merge("", merge.user, time) for time in erased[-1:])
        return ordered
