"""The candidates of a batch of requests, as one [requests, width] table of rows."""

import numpy as np

from nextpick.arrays import NO_ROWS, Floats, Ints, Mask
from nextpick.crowd.counts import Counts
from nextpick.crowd.pairs import Neighbours
from nextpick.kernels import Flags, Kernel, Longs, Matrix, Rows, RowTable, inlined
from nextpick.retrieval.scan import ScoreMatrix

EMPTY, OFFERED, EXCLUDED = -1, -2, -3
"""What a request's hash table holds for a row that has no place."""


class Candidates:
    """Each request's distinct rows, padded with -1, with the model's exact scores.

    Given a `width`, they are the first that many of `offered` that the list may have.
    """

    def __init__(
        self, matrix: ScoreMatrix, offered: Ints, counts: Counts, width: int | None = None
    ) -> None:
        self.matrix, self.events, self.eligible = matrix, matrix.events, matrix.eligible
        self.in_visit = counts.in_visit(request.history for request in matrix.requests)
        mask = self.eligible.mask if width else np.ones_like(self.eligible.mask)
        excluded = matrix.excluded if width else NO_ROWS.astype(np.int64)
        self.rows, keys, places = _chosen(offered, width or offered.shape[1], mask, excluded)
        self._table, self._pairs = (keys, places), dict[int, Ints]()
        self.shape, self.proxies = self.rows.shape, self.eligible.proxies_of(self.rows)
        sources = np.maximum(self.proxies.ravel(), 0, dtype=int)
        owners = np.arange(len(offered)).repeat(self.shape[1])
        self.scores = matrix.unadjusted(owners, sources).reshape(self.shape)
        """Without offsets: an added item has its proxy's."""
        self.best = _best(self.scores, self.proxies)

    @property
    def valid(self) -> Mask:
        return self.rows >= 0

    def places(self, owners: Ints, rows: Ints) -> Ints:
        """Where each request's row is in the flattened table, or -1."""
        places = _places(*self._table, owners.astype(np.int32), rows.astype(np.int32))
        return np.where(places < 0, -1, owners * self.shape[1] + places)

    def pairs(self, neighbours: Neighbours) -> Ints:
        """[pairs, 5]: the neighbours of the latest items that are candidates.

        Each is its request, its place there, which latest item it is of, and its line and rank.
        """
        if (pairs := self._pairs.get(id(neighbours))) is None:
            lines = neighbours.lines(self.matrix.latest)
            pairs = self._pairs[id(neighbours)] = _pairs(*self._table, lines, neighbours.targets)
        return pairs


@inlined
def _slot(keys: RowTable, owner: int, row: int) -> int:
    """Where a row is in a request's hash table, or else where it would go."""
    slot: int = (row * 2654435761 >> 16) & (keys.shape[1] - 1)
    while keys[owner, slot] != row and keys[owner, slot] != EMPTY:
        slot = (slot + 1) & (keys.shape[1] - 1)
    return slot


@Kernel
def _chosen(offered: RowTable, width: int, mask: Flags, excluded: Longs) -> tuple[Ints, Ints, Ints]:
    """Each request's first `width` allowed rows, and its hash table from rows to their places.

    `excluded` has cells of the score matrix, request after request.
    """
    slots = 16
    while slots < 3 * offered.shape[1]:
        slots *= 2
    rows = np.full((len(offered), width), -1, np.int32)
    keys = np.full((len(offered), slots), EMPTY, np.int32)
    places = np.full((len(offered), slots), EMPTY, np.int32)
    done = 0
    for owner in range(len(offered)):
        for row in offered[owner]:
            if 0 <= row < len(mask) and mask[row]:
                slot = _slot(keys, owner, row)
                keys[owner, slot], places[owner, slot] = row, OFFERED
        while done < len(excluded) and excluded[done] < (owner + 1) * len(mask):
            places[owner, _slot(keys, owner, excluded[done] - owner * len(mask))] = EXCLUDED
            done += 1
        count = 0
        for row in offered[owner]:
            slot = _slot(keys, owner, row)
            if places[owner, slot] == OFFERED and count < width:
                rows[owner, count], places[owner, slot] = row, count
                count += 1
    return rows, keys, places


@Kernel
def _places(keys: RowTable, places: RowTable, owners: Rows, rows: Rows) -> Ints:
    found = np.empty(len(rows), np.int32)
    for i in range(len(rows)):
        found[i] = places[owners[i], _slot(keys, owners[i], rows[i])]
    return found


@Kernel
def _pairs(keys: RowTable, places: RowTable, lines: RowTable, targets: RowTable) -> Ints:
    pairs, count = np.empty((lines.size * targets.shape[1], 5), np.int32), 0
    for owner in range(len(lines)):
        for back in range(lines.shape[1]):
            line = lines[owner, back]
            for k in range(targets.shape[1]):
                if targets[line, k] < 0:
                    break
                place = places[owner, _slot(keys, owner, targets[line, k])]
                if place >= 0:
                    pairs[count, 0], pairs[count, 1], pairs[count, 2] = owner, place, back
                    pairs[count, 3], pairs[count, 4] = line, k
                    count += 1
    return pairs[:count]


@Kernel
def _best(scores: Matrix, rows: RowTable) -> Floats:
    best = np.full(len(rows), -1e4, np.float32)
    for owner in range(len(rows)):
        for place, row in enumerate(rows[owner]):
            if row >= 0:
                best[owner] = max(best[owner], scores[owner, place])
    return best
