"""The candidates of a batch of requests, as one [requests, width] table of rows."""

import numpy as np

from nextpick.arrays import Floats, Ints, stable_order
from nextpick.crowd.pairs import Neighbours
from nextpick.retrieval.scan import ScoreMatrix

MAPPED_UP_TO = 50_000
"""Up to this many items, a row's place is looked up in a dense map instead of searched for."""


class Places:
    """Where each request's rows first stand in a flattened table. Row -1 is padding."""

    def __init__(self, rows: Ints, size: int) -> None:
        self.firsts = np.arange(1, len(rows) * (size + 1), size + 1)
        """Each request's cell for row 0."""
        self.cells = cells = (self.firsts[:, None] + rows).ravel()
        self._is_mapped = size <= MAPPED_UP_TO
        if self._is_mapped:
            kind = np.min_scalar_type(-len(cells))
            self._places = np.full(len(rows) * (size + 1), -1, kind)
            self._places[cells[::-1]] = np.arange(len(cells), dtype=kind)[::-1]
        else:
            self._places = stable_order(cells)
            self._ascending = cells[self._places]

    def of(self, cells: Ints) -> Ints:
        """Each cell's place, or -1."""
        if self._is_mapped:
            return np.asarray(self._places.take(cells), np.intp)
        found = self._ascending.searchsorted(cells).clip(max=len(self._places) - 1)
        places: Ints = np.where(self._ascending[found] == cells, self._places[found], -1)
        return places


def listable(matrix: ScoreMatrix, rows: Ints, width: int) -> Ints:
    """Each request's first `width` distinct rows that its list may have, padded with -1."""
    rows = np.where(rows < matrix.size, rows, -1)
    places, keep = Places(rows, matrix.size), np.zeros(rows.size + 1, np.bool_)
    keep[places.of(places.cells)] = True
    keep[places.of(matrix.excluded + matrix.excluded // matrix.size + 1)] = False
    keep = keep[:-1].reshape(rows.shape) & (rows >= 0) & matrix.eligible.mask.take(rows)
    order = (~keep).argsort(axis=1, kind="stable")[:, :width]
    order += np.arange(0, rows.size, rows.shape[1])[:, None]
    kept: Ints = np.where(keep, rows, -1).take(order)
    return kept


class Candidates:
    """Each request's distinct rows, padded with -1, with the model's exact scores."""

    def __init__(self, matrix: ScoreMatrix, rows: Ints, latest: Ints) -> None:
        self.matrix, self.requests, self.eligible = matrix, matrix.requests, matrix.eligible
        self.rows, self.shape, self.valid = rows, rows.shape, rows >= 0
        self.latest = latest
        """[requests, a few]: each history's `latest_liked` items."""
        self.proxies = self.eligible.proxies_of(rows)
        self.scores = matrix.unadjusted(np.maximum(self.proxies, 0))
        """Without offsets: an added item has its proxy's."""
        self.best = np.where(self.proxies < 0, -1e4, self.scores).max(axis=1, keepdims=True)
        self._places = Places(rows, matrix.size)
        self._paired: dict[int, Floats] = {}

    def places(self, owners: Ints, rows: Ints) -> Ints:
        """Where each request's row is in the flattened table, or -1."""
        return self._places.of(self._places.firsts[owners] + rows)

    def paired(self, neighbours: Neighbours) -> Floats:
        """[requests, width, latest, channels]: each candidate's values beside the latest items."""
        if id(neighbours) not in self._paired:
            self._paired[id(neighbours)] = self._look_up(neighbours)
        return self._paired[id(neighbours)]

    def _look_up(self, neighbours: Neighbours) -> Floats:
        """A pair that is not there takes entry -1, of the last line, which is zeros."""
        lines, count = neighbours.lines(self.latest), self.latest.shape[1]
        cells = self._places.firsts[:, None, None] + neighbours.targets.take(lines, axis=0)
        _, width, channels = neighbours.values.shape
        entries = np.full((self.rows.size + 1) * count, -1)
        slots = self._places.of(cells) * count + np.arange(count)[:, None]
        entries[slots] = lines[..., None] * width + np.arange(width)
        values = neighbours.values.reshape(-1, channels).take(entries[:-count], axis=0)
        return values.reshape(*self.shape, count, channels)
