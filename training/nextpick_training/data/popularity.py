"""Popularity and trend: how many users liked each item, ever or lately.

A user counts once for an item, by their latest liking of it, which halves with every half-life of
its age. So an event adds only what that user's previous event on the item has lost.
"""

import numpy as np

from nextpick.arrays import Floats, Ints, Mask, stable_order

OUTLIERS = 0.01
"""The share of the users, and at least one, whose events may lie beyond each end of a log."""
LONGEST_HALF_LIFE = 7 * 86400.0
HALF_LIVES_IN_A_LOG = 10
"""A log shorter than ten weeks gets a half-life of a tenth of its span."""
FEWEST_RECENT = 1000
"""A quiet log gets a half-life long enough to hold this many (user, item) pairs."""
FLOOR = 0.01
"""The least count of an item, so that one with no events has a finite trending score."""


class Popularity:
    """Counts of a log's users by item. Without `times`, which are epoch seconds, nothing ages.

    The arrays have an entry for each event.
    """

    def __init__(
        self, users: Ints, items: Ints, times: Floats | None, liked: Mask, n_items: int
    ) -> None:
        self._items, self._times, self._n_items = items, times, n_items
        rows = np.flatnonzero(liked)
        if times is not None:
            rows = rows[times[rows].argsort(kind="stable")]
        pairs = users[rows].astype(np.int64) * n_items + items[rows]
        order = stable_order(pairs)
        rows, repeated = rows[order], np.flatnonzero(np.diff(pairs[order]) == 0)
        self._previous = np.arange(len(items), dtype=np.int32)
        """The user's previous liking of the item, or -1. An unliked event has itself."""
        self._previous[rows] = -1
        self._previous[rows[repeated + 1]] = rows[repeated]
        self.start, self.end, self.half_life = 0.0, 0.0, np.inf
        """The log's period, less outliers, and the half-life that suits its pace."""
        if times is not None and len(rows):
            self.start, self.end = _period(users[rows], times[rows])
            self.half_life = self._suitable_half_life(times[np.delete(rows, repeated)])

    @property
    def span(self) -> float:
        return max(self.end - self.start, 1.0)

    @property
    def firsts(self) -> Mask:
        """[events]: each user's first liking of each item."""
        return self._previous < 0

    def decay(self, half_life: float) -> Floats:
        """[events]: 1 at the end of the log, and half as much for each `half_life` before that."""
        if self._times is None:
            return np.ones(len(self._items))
        return halved(self.end - self._times, half_life)

    def users(self, half_life: float = np.inf, weights: Floats | float = 1.0) -> Floats:
        """[items]: the decayed count of users. None counts for more than their largest weight."""
        worth = np.append(self.decay(half_life), 0)
        gains = weights * (worth[:-1] - worth[self._previous])
        return np.asarray(np.bincount(self._items, gains, self._n_items), float)

    def trending(self, half_life: float | None = None) -> Floats:
        """[items]: the log of the decayed count. The all-time count breaks ties."""
        recent, ever = self.users(half_life or self.half_life), self.users()
        scores: Floats = np.log(recent + FLOOR * (1 + ever / ever.max(initial=1)))
        return scores

    def by_period(self, count: int, weights: Floats) -> tuple[Ints, Floats]:
        """Each event's period, of `count` equal ones, and [periods, items] counts as each began."""
        assert self._times is not None
        periods = (count * (self._times - self.start) / self.span).clip(0, count - 1).astype(int)
        half_life = self.half_life * count / self.span
        kept = halved(periods - periods[self._previous] + 0.0, half_life) * ~self.firsts
        table = np.zeros((count + 1, self._n_items), np.float32)
        np.add.at(table, (periods + 1, self._items), (weights * (1 - kept)).astype(np.float32))
        for period in range(1, count):
            table[period] += table[period - 1] * 0.5 ** (1 / half_life)
        return periods, table[:-1]

    def _suitable_half_life(self, pair_times: Floats) -> float:
        ages = self.end - pair_times[pair_times <= self.end]
        quiet = float(np.quantile(ages, min(FEWEST_RECENT / len(ages), 1)))
        usual = min(self.span / HALF_LIVES_IN_A_LOG, LONGEST_HALF_LIFE)
        return max(usual, min(quiet, self.span), 1.0)


def halved(ages: Floats, half_life: float) -> Floats:
    """Exponential decay. A negative age counts as none."""
    shares: Floats = np.exp2(-ages.clip(0) / half_life)
    return shares


def _period(users: Ints, times: Floats) -> tuple[float, float]:
    """The first and last time, but for those of the outlying users. `users` are in runs."""
    starts = np.append(0, np.flatnonzero(np.diff(users)) + 1)
    start = np.quantile(np.minimum.reduceat(times, starts), OUTLIERS, method="higher")
    end = np.quantile(np.maximum.reduceat(times, starts), 1 - OUTLIERS, method="lower")
    return float(min(start, end)), float(end)
