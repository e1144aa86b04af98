"""Users' histories, as rows of the model's item table."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from nextpick.arrays import NO_ROWS, Arrays, Floats, Ints, Mask
from nextpick.kernels import Kernel, Longs, Rows, Vector

WINDOW = 512
"""How many of the latest events shape a list."""
LATEST = 3
"""How many of the latest items the crowd's pairs are looked up for."""


class History(NamedTuple):
    """One user's events or one cart's items, oldest first."""

    items: Ints
    times: Floats
    weights: Floats
    user: int = -1
    """The user's row in the model, or -1."""
    fresh: int = 0
    """How many of the events the model was not trained on."""

    @classmethod
    def of(cls, items: Ints, time: float = 0.0) -> History:
        """Clicks on `items`, all made at `time`."""
        count = len(items)
        return cls(items, np.full(count, time), np.ones(count, np.float32), fresh=count)

    @classmethod
    def from_events(cls, events: Sequence[tuple[int, float, float]]) -> History:
        """Fresh events, each as its row, time and weight."""
        items, times, weights = zip(*events, strict=True) if events else ((), (), ())
        columns = np.array(items, np.int32), np.array(times, float), np.array(weights, np.float32)
        return cls(*columns, -1, len(events))

    def joined(self, later: History) -> History:
        """Add fresh events, each placed by its time. Those already here count once."""
        if not len(later.items):
            return self
        if not len(self.items):
            return later._replace(user=self.user)
        if later.times[0] - 1e-3 > self.times[-1]:
            return self.followed_by(later)
        known = set(self._keys(self.times.searchsorted(later.times[0] - 1e-3).item()))
        both = self.followed_by(later.at(np.array([key not in known for key in later._keys(0)])))
        return both.at(both.times.argsort(kind="stable"))

    def followed_by(self, later: History) -> History:
        return History(
            np.concatenate((self.items, later.items)),
            np.concatenate((self.times, later.times)),
            np.concatenate((self.weights, later.weights)),
            self.user,
            self.fresh + len(later.items),
        )

    def at(self, places: Ints | Mask | slice) -> History:
        return History(self.items[places], self.times[places], self.weights[places], *self[3:])

    def _keys(self, start: int) -> list[tuple[int, float]]:
        milliseconds = np.rint(self.times[start:] * 1000)
        return list(zip(self.items[start:].tolist(), milliseconds.tolist(), strict=True))


NO_HISTORY = History.of(NO_ROWS)


class Batch(NamedTuple):
    """The latest events of several histories, back to back."""

    items: Ints
    times: Floats
    weights: Floats
    starts: Ints
    """[histories + 1]."""
    fresh: Ints

    @classmethod
    def of(cls, histories: Sequence[History]) -> Batch:
        cut = [h if len(h[0]) <= WINDOW else h.at(slice(-WINDOW, None)) for h in histories]
        items, times, weights, _, fresh = zip(*cut, strict=True)
        return cls(
            np.concatenate(items, dtype=np.int32),
            np.concatenate(times, dtype=float),
            np.concatenate(weights, dtype=np.float32),
            np.array([0, *accumulate(map(len, items))]),
            np.array(fresh),
        )

    @property
    def latest(self) -> Ints:
        """[histories, LATEST]: the last few events' distinct liked items, newest first, or -1."""
        return _latest(self.items, self.weights, self.starts)

    @property
    def owners(self) -> Ints:
        """[events]."""
        return np.arange(len(self.fresh)).repeat(np.diff(self.starts))


@Kernel
def _latest(items: Rows, weights: Vector, starts: Longs) -> Ints:
    latest = np.full((len(starts) - 1, LATEST), -1, np.int32)
    for owner, own in enumerate(latest):
        end = starts[owner + 1]
        for event in range(end - 1, max(starts[owner], end - 4 * LATEST) - 1, -1):
            for place in range(LATEST * (weights[event] > 0)):
                if own[place] < 0 or own[place] == items[event]:
                    own[place] = items[event]
                    break
    return latest


class Histories:
    """Every training user's history, back to back: user `u` spans `starts[u]:starts[u + 1]`."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.starts: Ints = arrays["starts"]
        self.items: Ints = arrays["items"]
        self.times: Floats = arrays["times"]
        self.weights: Floats = arrays["weights"]

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, user: int) -> History:
        span = slice(self.starts[user], self.starts[user + 1])
        return History(self.items[span], self.times[span], self.weights[span], user)
