"""The window that the crowd is counted in: the latest distinct (user, item) pairs, as columns."""

from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from nextpick.arrays import Floats, Ints, Mask, earlier_equals, run_starts, stable_order

WINDOW = 100_000
"""How many picks are kept."""
MOST_OF_A_USER = 256
"""How many of those one user can take, so that nobody can push the others out."""


def key(name: str | None) -> int:
    """The number that stands for a user's or an order's id. No id is 0."""
    return crc32(name.encode()) | 1 << 32 if name else 0


class Picks(NamedTuple):
    """Likings of items, and the refunds and rejections that undo them."""

    user: Ints
    """A `key`. A guest's is their order's."""
    item: Ints
    time: Floats
    order: Ints
    """A `key`."""
    liked: Mask
    live: Mask
    """Whether a pick came after the model's training."""

    @classmethod
    def of(cls, rows: list[tuple[int, int, float, int, bool]]) -> Picks:
        """Live picks, from rows of the other columns."""
        user, item, time, order, liked = np.array(rows, float).reshape(-1, 5).T
        numbers = user.astype(np.int64), item.astype(np.int64), time.copy(), order.astype(np.int64)
        return cls(*numbers, liked > 0, np.ones(len(rows), np.bool_))

    def at(self, places: Ints | Mask | slice) -> Picks:
        columns: list[Any] = [column[places] for column in self]
        return Picks(*columns)

    def joined(self, *later: Picks) -> Picks:
        columns: list[Any] = [np.concatenate(parts) for parts in zip(self, *later, strict=True)]
        return Picks(*columns)

    def latest(self) -> Picks:
        """The window, oldest first: each user's last word on each item, within the limits.

        A purchase that is followed by a view stays in its order.
        """
        picks = self.at(self.time.argsort(kind="stable"))
        by_user = stable_order(picks.user)
        users = np.empty(len(by_user), np.int64)
        users[by_user] = run_starts(picks.user[by_user]).cumsum()
        pairs = users * (picks.item.max(initial=0) + 1) + picks.item
        places = stable_order(pairs)
        firsts = run_starts(pairs[places])
        decides = firsts | ((picks.order > 0) | ~picks.liked)[places]
        deciding = places[np.maximum.accumulate(decides * np.arange(len(places)))]
        picks.order[places] = (picks.order * picks.liked)[deciding]
        kept = np.sort(places[np.roll(firsts, -1)])[::-1]
        return picks.at(kept[earlier_equals(users[kept]) < MOST_OF_A_USER][:WINDOW][::-1])

    def shared_by(self, users: int) -> Mask:
        """Which picks of a window are of an item that at least this many users like."""
        return np.bincount(self.item, self.liked)[self.item] >= users


NO_PICKS = Picks.of([])
