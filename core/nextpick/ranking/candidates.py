"""The candidates of a batch of requests, as one [requests, width] table of rows."""

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.crowd.pairs import Neighbours
from nextpick.retrieval.scan import ScoreMatrix

MAPPED_UP_TO = 50_000
"""Up to this many items, a candidate's place is looked up in a dense map instead of searched."""


class Candidates:
    """Each request's rows, ascending, with the model's exact scores.

    `rows` may hold repeats, padding of -1, and rows that a list cannot have. They are not `valid`.
    """

    def __init__(self, matrix: ScoreMatrix, rows: Ints, latest: Ints) -> None:
        self.latest = latest
        """[requests, LATEST]: each history's `latest_liked` items."""
        self._paired: dict[int, Floats] = {}
        self.matrix, self.requests, self.eligible = matrix, matrix.requests, matrix.eligible
        self.rows = rows = np.sort(rows, axis=1)
        self.shape, stride = rows.shape, matrix.size + 1
        self._firsts = np.arange(1, len(rows) * stride, stride)
        self._cells = (self._firsts[:, None] + rows).ravel()
        self._map: Ints | None = None
        if matrix.size <= MAPPED_UP_TO:
            self._map = np.full(len(rows) * stride, -1, np.int16 if rows.size < 2**15 else np.int32)
            self._map[self._cells] = np.arange(rows.size)
        valid = np.zeros(rows.size + 1, np.bool_)
        valid[self._find(self._cells)] = True
        valid[self._find(matrix.excluded + matrix.excluded // matrix.size + 1)] = False
        self.valid = valid[:-1].reshape(rows.shape) & (rows >= 0) & self.eligible.mask.take(rows)
        self.proxies = self.eligible.proxies_of(rows)
        self.scores = matrix.unadjusted(self.proxies.clip(0))
        """Without offsets: an added item has its proxy's."""
        scored = self.valid & (self.proxies >= 0)
        self.best = self.scores.max(axis=1, keepdims=True, where=scored, initial=-1e4)

    def places(self, owners: Ints, rows: Ints) -> Ints:
        """Where each request's row is in the flattened table, or -1."""
        return self._find(self._firsts[owners] + rows)

    def paired(self, neighbours: Neighbours) -> Floats:
        """[requests, width, LATEST, channels]: each candidate's values beside the latest items."""
        if id(neighbours) not in self._paired:
            self._paired[id(neighbours)] = self._look_up(neighbours)
        return self._paired[id(neighbours)]

    def _look_up(self, neighbours: Neighbours) -> Floats:
        lines, count = neighbours.lines(self.latest), self.latest.shape[1]
        cells = self._firsts[:, None, None] + neighbours.targets.take(lines, axis=0)
        channels = neighbours.values.shape[2]
        values = np.zeros(((self.rows.size + 1) * count, channels), np.float32)
        places = self._find(cells).astype(np.intp) * count + np.arange(count)[:, None]
        values[places] = neighbours.values.take(lines, axis=0)
        return values[:-count].reshape(*self.shape, count, channels)

    def _find(self, cells: Ints) -> Ints:
        if self._map is not None:
            return self._map.take(cells)
        places: Ints = self._cells.searchsorted(cells, "right") - 1
        return np.where(self._cells[places] == cells, places, -1)
