"""The window that the crowd is counted in: the latest distinct (user, item) pairs, as columns."""

from secrets import randbits
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from nextpick.arrays import Floats, Ints, Mask
from nextpick.kernels import Flags, Kernel, Longs, Rows

WINDOW = 100_000
"""How many picks are kept."""
MOST_OF_A_USER = 256
"""How many of those one user can take, so that nobody can push the others out."""
_SALT = randbits(63) | 1
"""Of a hash function, so that nobody can choose ids that collide. No result depends on it."""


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
        users = picks.user.astype(np.int64)
        links = previous_of(users), previous_of((users << 30) + picks.item)
        kept, orders = _last_words(*links, picks.order, picks.liked, MOST_OF_A_USER)
        return picks._replace(order=orders).at(np.flatnonzero(kept)[-WINDOW:])

    def shared_by(self, users: int) -> Mask:
        """Which picks of a window are of an item that at least this many users like."""
        return np.bincount(self.item, self.liked)[self.item] >= users


NO_PICKS = Picks.of([])


def previous_of(keys: Ints) -> Ints:
    """For each entry, the place of the last one before it with the same key, or -1."""
    return _previous(keys.astype(np.int64, copy=False), _SALT)


@Kernel
def _previous(keys: Longs, salt: int) -> Ints:
    bits = 1
    while 1 << bits < 2 * len(keys):
        bits += 1
    last, previous = np.full(1 << bits, -1, np.int32), np.empty(len(keys), np.int32)
    for place, key in enumerate(keys):
        slot = (key * salt >> 64 - bits) & len(last) - 1
        while last[slot] >= 0 and keys[last[slot]] != key:
            slot = slot + 1 & len(last) - 1
        previous[place], last[slot] = last[slot], place
    return previous


@Kernel
def _last_words(
    same_user: Rows, same_pair: Rows, order: Longs, liked: Flags, most: int
) -> tuple[Ints, Ints]:
    """Which picks are among their user's `most` latest pairs, and the order that each is in."""
    kept, later = np.full(len(order), 1, np.int32), np.full(len(order), 0, np.int32)
    orders = np.empty(len(order), np.int64)
    for pick, before in enumerate(same_pair):
        orders[pick] = order[pick] * liked[pick]
        if before >= 0:
            kept[before] = 0
            if liked[pick] and not order[pick]:
                orders[pick] = orders[before]
    for pick in range(len(order) - 1, -1, -1):
        if same_user[pick] >= 0:
            later[same_user[pick]] = later[pick] + kept[pick]
        kept[pick] &= later[pick] < most
    return kept, orders
