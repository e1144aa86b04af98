"""Users' histories, as rows of the model's item table."""

from typing import NamedTuple

import numpy as np

from nextpick.arrays import NO_ROWS, Arrays, Floats, Ints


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
    def of(cls, items: Ints, time: float = 0.0) -> "History":
        """Clicks on `items`, all made at `time`."""
        count = len(items)
        return cls(items, np.full(count, time), np.ones(count, np.float32), fresh=count)

    def joined(self, later: "History") -> "History":
        """Add fresh events, each placed by its time. Those already here count once."""
        if not len(later.items):
            return self
        if not len(self.items):
            return later._replace(user=self.user)
        overlap = self.times.searchsorted(later.times[0] - 1e-3)
        if overlap < len(self.items):
            known = set(self._keys(overlap))
            new = np.array([key not in known for key in later._keys(0)])
            later = History(later.items[new], later.times[new], later.weights[new])
        items, times, weights = (np.concatenate([self[i], later[i]]) for i in range(3))
        order = times.argsort(kind="stable") if overlap < len(self.items) else slice(None)
        fresh = self.fresh + len(later.items)
        return History(items[order], times[order], weights[order], self.user, fresh)

    def _keys(self, start: int) -> list[tuple[int, float]]:
        milliseconds = np.rint(self.times[start:] * 1000)
        return list(zip(self.items[start:].tolist(), milliseconds.tolist(), strict=True))


NO_HISTORY = History.of(NO_ROWS)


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
