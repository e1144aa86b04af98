"""The candidates of a batch of requests, as one [requests, width] table of rows."""

import math

import numpy as np

from nextpick.arrays import NO_ROWS, Floats, Ints
from nextpick.crowd.counts import Counts
from nextpick.crowd.pairs import Neighbours
from nextpick.kernels import Cube, Flags, Kernel, Longs, Matrix, OutCube, Rows, RowTable, inlined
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
        self.matrix, self.events = matrix, matrix.events
        self.in_visit = counts.in_visit(self.events)
        self.requests, self.eligible = matrix.requests, matrix.eligible
        mask = self.eligible.mask if width else np.ones_like(self.eligible.mask)
        excluded = matrix.excluded if width else NO_ROWS.astype(np.int64)
        self.rows, keys, places = _chosen(offered, width or offered.shape[1], mask, excluded)
        self._table = keys, places
        self.shape, self.valid = self.rows.shape, self.rows >= 0
        self.proxies = self.eligible.proxies_of(self.rows)
        self.scores = matrix.unadjusted(np.maximum(self.proxies, 0))
        """Without offsets: an added item has its proxy's."""
        self.best = np.where(self.proxies < 0, -1e4, self.scores).max(axis=1, keepdims=True)

    def places(self, owners: Ints, rows: Ints) -> Ints:
        """Where each request's row is in the flattened table, or -1."""
        places = _places(*self._table, owners.astype(np.int32), rows.astype(np.int32))
        return np.where(places < 0, -1, owners * self.shape[1] + places)

    def write_pairs(self, out: Floats, column: int, neighbours: Neighbours) -> None:
        """From a `column` of [requests, width, features] on, write each candidate's shares beside
        each of the latest items: in proportion up to about 1%, and by their logarithm above that.
        """
        _write_pairs(out, column, self._pairs(neighbours), neighbours.values)

    def sum_pairs(self, neighbours: Neighbours, weights: Floats) -> Floats:
        """[requests, width]: the sums of those shares, with [latest items, channels] weights."""
        requests, width = self.shape
        return _sum_pairs(requests, width, self._pairs(neighbours), neighbours.values, weights)

    def _pairs(self, neighbours: Neighbours) -> Ints:
        return _find_pairs(*self._table, neighbours.lines(self.events.latest), neighbours.targets)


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
def _find_pairs(keys: RowTable, places: RowTable, lines: RowTable, targets: RowTable) -> Ints:
    """The neighbours of the latest items that are candidates.

    Each is its request, its place there, which of the latest items it is of, and its line and rank.
    """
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
def _write_pairs(out: OutCube, column: int, pairs: RowTable, values: Cube) -> None:
    channels = values.shape[2]
    for pair in range(len(pairs)):
        owner, place, back, line, k = pairs[pair]
        for c in range(channels):
            share = values[line, k, c]
            if share:
                feature = math.log(np.float32(1 + 100 * share))
                out[owner, place, column + back * channels + c] = feature


@Kernel
def _sum_pairs(requests: int, width: int, pairs: RowTable, values: Cube, weights: Matrix) -> Floats:
    sums = np.zeros((requests, width), np.float32)
    for pair in range(len(pairs)):
        owner, place, back, line, k = pairs[pair]
        for c in range(values.shape[2]):
            sums[owner, place] += weights[back, c] * values[line, k, c]
    return sums
