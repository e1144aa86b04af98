"""The table of events that every log is read into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from nextpick.arrays import Floats, Ints, Mask, best_first, offsets, run_starts, stable_order
from nextpick.crowd.picks import WINDOW, Picks
from nextpick.data.history import Histories
from nextpick.data.items import Item
from nextpick.kernels import Kernel, Rows
from nextpick_training.data.popularity import Popularity

if TYPE_CHECKING:
    from scipy import sparse

Clock = Literal["dates", "sequence", "none"]


@dataclass(frozen=True)
class Interactions:
    """Events as columns, sorted by user, then time, then order, then place in the file."""

    user: Ints
    """int32 rows of `user_ids`. A guest is -1, always has an order, and sorts first."""
    item: Ints
    """int32 rows of `item_ids`."""
    time: Floats
    """float64: epoch seconds, a position in the user's history, or 0, as `clock` says. An event
    from the store has its epoch seconds under any clock."""
    order: Ints
    """int32 basket numbers, or -1 for an event outside any order."""
    weight: Floats
    """float32, from `nextpick.data.events.Weights`."""
    clock: Clock
    user_ids: Sequence[str]
    item_ids: Sequence[str]
    """Items that are only in the item file come last."""
    catalogue: Sequence[Item]
    """One description for each of `item_ids`."""
    rating: Floats | None = None
    """float32 ratings, NaN where an event has none, if the log holds ratings."""
    top_rating: float | None = None
    custom_weights: Mapping[str, float | str] = field(default_factory=dict)
    """The shop's own event types, as `nextpick.data.events.Weights` takes them."""
    buyer: Ints | None = None
    """Whose each event is, in a log that has orders in place of users."""

    def __len__(self) -> int:
        return len(self.item)

    @property
    def n_users(self) -> int:
        return len(self.user_ids)

    @property
    def n_items(self) -> int:
        return len(self.item_ids)

    def where(self, keep: Mask | Ints) -> Self:
        """Some of the events. Users and items keep their rows."""
        if keep.dtype == np.bool_ and keep.all():
            return self
        return replace(
            self,
            user=self.user[keep],
            item=self.item[keep],
            time=self.time[keep],
            order=self.order[keep],
            weight=self.weight[keep],
            rating=None if self.rating is None else self.rating[keep],
            buyer=None if self.buyer is None else self.buyer[keep],
        )

    def by_visitor(self) -> Self:
        """The same events, with each guest order as a user of its own. Users lose their ids.

        Guests still come first.
        """
        return self._owned_by(self.visitor)

    def by_order(self) -> Self:
        """The liked events of the orders, with each order as a user."""
        lines = self.where((self.order >= 0) & (self.weight > 0))
        return replace(lines, buyer=lines.visitor)._owned_by(lines.order)

    @property
    def visitor(self) -> Ints:
        """Each event's user, or a negative number for each guest order."""
        has_guests = self.user.min(initial=0) < 0
        return np.where(self.user >= 0, self.user, -1 - self.order) if has_guests else self.user

    def _owned_by(self, owner: Ints) -> Self:
        """The columns are shared, not copied, if each owner's events are already side by side."""
        log, starts = self, run_starts(owner)
        if not run_starts(np.sort(owner[starts])).all():
            log = self.where(order := stable_order(owner))
            starts = run_starts(owner[order])
        user = starts.cumsum(dtype=np.int32) - 1
        return replace(log, user=user, user_ids=[""] * np.count_nonzero(starts))

    def firsts(self, among: Mask | bool = True, backwards: bool = False) -> Mask:
        """[events]: of `among`, each user's first with each item, or else their last."""
        items = self.item if among is True else np.where(among, self.item, -1)
        return _firsts(self.user, items, self.n_items, int(backwards)).view(np.bool_)

    @cached_property
    def histories(self) -> Histories:
        known = slice(np.searchsorted(self.user, 0), None)
        starts = offsets(np.bincount(self.user[known], minlength=self.n_users))
        columns = {"items": self.item, "times": self.time, "weights": self.weight}
        return Histories({"starts": starts} | {k: column[known] for k, column in columns.items()})

    @cached_property
    def popularity(self) -> Popularity:
        """Counts of users by item. A guest order is a user."""
        users = self.visitor if self.buyer is None else self.buyer
        times = self.time if self.clock == "dates" else None
        return Popularity(users, self.item, times, self.weight > 0, self.n_items)

    def picks(self, rows: Ints) -> Picks:
        """Some events as the crowd's counts take them. Users and orders keep their numbers."""
        visitors = self.visitor[rows].astype(np.int64)
        columns = self.item[rows].astype(np.int64), self.time[rows], self.order[rows] + np.int64(1)
        return Picks(visitors, *columns, self.weight[rows] > 0, np.zeros(len(rows), np.bool_))

    @cached_property
    def window(self) -> Picks:
        """The latest picks. A log without dates has none."""
        rows = np.flatnonzero((self.weight > 0) & (self.clock == "dates"))
        latest = best_first(self.time[rows], 5 * WINDOW)
        return self.picks(rows[np.sort(latest)]).latest()

    @cached_property
    def liked(self) -> sparse.csr_array:
        """[users, items] float32: 1 where the user has an event of positive weight."""
        return self.matrix(self.weight > 0)

    def matrix(self, keep: Mask | bool = True) -> sparse.csr_array:
        """[users, items] float32: 1 where the user has one of these events."""
        from scipy import sparse  # Reading a log must work without the training extra.

        keep = keep & (self.user >= 0)
        starts = self.user[keep].searchsorted(np.arange(self.n_users + 1, dtype=np.int32))
        cells = np.ones(starts[-1], np.float32), self.item[keep], starts.astype(np.int32)
        matrix = sparse.csr_array(cells, shape=(self.n_users, self.n_items))
        matrix.sum_duplicates()
        matrix.data[:] = 1
        return matrix


@Kernel
def _firsts(users: Rows, items: Rows, size: int, backwards: int) -> Ints:
    firsts, last_users = np.zeros(len(items), np.int8), np.full(size, -2, np.int32)
    for step in range(len(items)):
        event = len(items) - 1 - step if backwards else step
        if items[event] >= 0 and last_users[items[event]] != users[event]:
            firsts[event], last_users[items[event]] = 1, users[event]
    return firsts
