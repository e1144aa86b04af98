"""A model's view of the crowd: the bundle's picks, and the live ones that it is told of by id."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from nextpick.arrays import Ints, locate
from nextpick.crowd.counts import Counts
from nextpick.crowd.picks import NO_PICKS, Picks, key
from nextpick.data.catalogue import Catalogue
from nextpick.data.events import FEWEST_USERS
from nextpick.data.owners import CLOCK_LEAD, Merge


class CrowdEvent(NamedTuple):
    """An event with its weight. A guest's order line has an empty user."""

    user: str
    item: str
    time: float
    weight: float
    order: str | None = None


type Weighed = tuple[str, str, float, float, str | None]
"""A `CrowdEvent`, or a plain tuple of its fields, which is quicker to make."""


class Window:
    """The bundle's picks, and at most `WINDOW` live ones. An event told twice counts once.

    A live pick's item is a trained row. Other ids get the numbers after those, in `_newcomers`.
    """

    def __init__(self, trained: Picks, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._live = NO_PICKS
        self._noted: list[Picks] = []
        self._newcomers: dict[str, int] = {}
        self._set_trained(trained)

    def note(self, events: Iterable[Weighed]) -> None:
        """Hold events for the next `add`. At one time, they precede those noted so far."""
        number = self._number
        picks = Picks.of(
            [
                (key(user or order), number(item), time, key(order), weight > 0)
                for user, item, time, weight, order in events
                if weight > 0 or weight < 0
            ]
        )
        self._noted.append(picks)

    def add(self, events: Iterable[Weighed]) -> None:
        """Take in events, in any order. Those that the bundle holds are passed over."""
        self.note(events)
        noted, self._noted = self._noted, []
        self._live = self._live.joined(self._unheld(NO_PICKS.joined(*noted[::-1]))).latest()
        self._renumber()

    def hand_over(self, handovers: Sequence[Merge]) -> None:
        """Carry out merges, in order, before an `add`. One into the empty id is an erasure."""
        ends = [(key(user), key(visitor), time) for user, visitor, time in handovers]
        # A log in local time may date an event after its erasure.
        leading = [(user, visitor, time + CLOCK_LEAD * (not user)) for user, visitor, time in ends]
        if (trained := _handed_over(self.trained, leading)) is not self.trained:
            self._set_trained(trained.latest())
        self._live = self._unheld(_handed_over(self._live, ends))

    def wanted(self) -> list[str]:
        """The ids outside the bundle that enough users like for them to be listed."""
        names, trained = list(self._newcomers), self._catalogue.trained
        items = self._live.item[self._live.liked]
        users = np.bincount(items[items >= trained] - trained)
        return [names[number] for number in np.flatnonzero(users >= FEWEST_USERS).tolist()]

    def count(self) -> Counts:
        """The counts of the items that the catalogue has, and that are products."""
        catalogue = self._catalogue
        rows = np.fromiter(map(catalogue.row, self._newcomers), np.int64)
        live = self._with_newcomers(rows)
        return Counts(self.trained, live.at(np.append(catalogue.is_product, False)[live.item]))

    def _set_trained(self, trained: Picks) -> None:
        order = np.lexsort((-trained.time, pairs := _pairs(trained)))
        self.trained = trained
        self._trained_pairs, self._trained_times = pairs[order], trained.time[order]

    def _unheld(self, picks: Picks) -> Picks:
        places, held = locate(self._trained_pairs, _pairs(picks))
        held[held] = picks.time[held] <= self._trained_times[places] + 5e-4
        return picks.at(~held)

    def _number(self, item: str) -> int:
        catalogue = self._catalogue
        if 0 <= (row := catalogue.row(item)) < catalogue.trained:
            return row
        return self._newcomers.setdefault(item, catalogue.trained + len(self._newcomers))

    def _renumber(self) -> None:
        """Forget the ids that have left the window."""
        names, trained, items = list(self._newcomers), self._catalogue.trained, self._live.item
        used = np.bincount(items[items >= trained] - trained, minlength=len(names)) > 0
        if not used.all():
            self._live = self._with_newcomers(trained + used.cumsum() - 1)
            kept = np.flatnonzero(used).tolist()
            self._newcomers = {names[old]: trained + new for new, old in enumerate(kept)}

    def _with_newcomers(self, numbers: Ints) -> Picks:
        items, trained = self._live.item.copy(), self._catalogue.trained
        items[items >= trained] = numbers[items[items >= trained] - trained]
        return self._live._replace(item=items)


def _pairs(picks: Picks) -> Ints:
    """A number for each (user, item). A bundle lacks its guests' keys, so theirs go by time."""
    guests = (picks.user < 1 << 32) | (picks.user == picks.order)
    milliseconds = (picks.time * 1000).round().astype(np.int64) & 0xFFFFFFFF
    return np.where(guests, milliseconds, picks.user) << 30 | picks.item


def _handed_over(picks: Picks, ends: Sequence[tuple[int, int, float]]) -> Picks:
    """The picks after merges and erasures, or the same object if those concern none."""
    users = picks.user.copy()
    concerned = np.flatnonzero(np.isin(users, [visitor for _, visitor, _ in ends]))
    if not len(concerned):
        return picks
    held: dict[int, list[int]] = {}
    for place, user in zip(concerned.tolist(), users[concerned].tolist(), strict=True):
        held.setdefault(user, []).append(place)
    for user, visitor, time in ends:
        for place in held.pop(visitor, ()):
            users[place] = owner = user if picks.time[place] <= time else visitor
            held.setdefault(owner, []).append(place)
    return picks._replace(user=users).at(users > 0)
