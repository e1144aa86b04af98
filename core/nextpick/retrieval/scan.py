"""The scores of a batch of asks.

A *cell* is one ask and one row, as the number `ask * size + row`. The candidates of a whole batch
are then one ascending array, and each step on them is one NumPy call, however many asks there are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from nextpick.arrays import NO_ROWS, Floats, Ints, descending_within, locate
from nextpick.data.history import History
from nextpick.retrieval.eligibility import Pool
from nextpick.scorers.base import Scorer

MARGIN = 4
"""Extra candidates from a scan, against rounding in the batch's matrix product."""
BLOCK = 512
"""How many cells' vectors are gathered at once, so that they stay in the processor's cache."""
LOWEST = np.finfo(np.float32).min

Ranked = tuple[Ints, Floats]


@dataclass(slots=True)
class Ask:
    """The best `depth` items of `pool` for `history`, leaving out `hidden`."""

    history: History
    pool: Pool
    depth: int
    hidden: Ints
    repeats: bool = False


class Scoring:
    """For asks that share a pool."""

    def __init__(self, scorer: Scorer, asks: Sequence[Ask]) -> None:
        self.scorer, self.pool = scorer, asks[0].pool
        self.size = len(self.pool.mask)
        self.queries, self._lift = scorer.encode_with_lift([(a.history, a.repeats) for a in asks])
        self.depths = [ask.depth for ask in asks]
        self.firsts = np.arange(0, len(asks) * self.size, self.size)
        """Each ask's first cell."""
        self.hidden = self.firsts.repeat([len(ask.hidden) for ask in asks])
        self.hidden += np.concatenate([ask.hidden for ask in asks])

    def exact(self, owners: Ints, rows: Ints) -> Floats:
        """Scores that do not depend on the rest of the batch, to the last digit."""
        if len(rows) > BLOCK:
            blocks = (slice(start, start + BLOCK) for start in range(0, len(rows), BLOCK))
            return np.concatenate([self.exact(owners[block], rows[block]) for block in blocks])
        scores = self.scorer.match_pairs(self.queries.take(owners, axis=0), self.pool.sources(rows))
        return self._adjusted(scores, owners, rows)

    def best(self, cells: Ints, counts: Sequence[int]) -> list[Ranked]:
        """Each ask's best rows among `cells`, and their scores to five decimals."""
        owners, rows = np.divmod(cells, self.size)
        scores = self.exact(owners, rows)
        order = descending_within(owners, scores)
        rows, scores = rows[order], scores[order].astype(float).round(5)
        spans = zip(self._spans(cells), counts, strict=True)
        tops = [slice(start, min(start + count, end)) for (start, end), count in spans]
        return [(rows[top], scores[top]) for top in tops]

    def scan(self) -> Ints:
        """Cells that are sure to include each ask's best."""
        pool, scores = self.pool, self.scorer.match(self.queries, slice(None))
        if self._lift:
            scores.ravel()[self._lift.cells] += self._lift.amounts
        if len(pool.twins):
            scores = np.hstack([scores, scores[:, pool.twins.clip(0)]])
        if not pool.plain:
            scores += pool.offsets
        scores.put(self.hidden, -np.inf)
        return _contenders(scores, max(self.depths) + MARGIN)

    def scan_among(self, rows: Ints, count: int) -> Ints:
        """Cells that are sure to include each ask's `count` best of some ascending rows."""
        if not len(rows):
            return NO_ROWS
        cells = (self.firsts[:, None] + rows).ravel()
        scores = self.scorer.match(self.queries, self.pool.sources(rows))
        scores = self._adjusted(scores, np.arange(len(scores))[:, None], rows)
        scores.put(locate(cells, self.hidden)[0], -np.inf)
        return cells[_contenders(scores, count + MARGIN)]

    def most_lifted(self, count: int) -> Ints:
        """Each ask's `count` eligible cells with the highest lifts, which no index knows of."""
        if not self._lift:
            return NO_ROWS
        cells, amounts = self._lift.listed()
        if self.pool.plain:
            amounts = amounts.copy()
        else:
            owners, rows = np.divmod(cells, self.pool.trained)
            cells, amounts = self.firsts[owners] + rows, amounts * self.pool.mask[rows]
        amounts[locate(cells, self.hidden)[0]] = 0
        keep = amounts > 0
        for start, end in self._spans(cells):
            if end - start > count:
                own = amounts[start:end]
                keep[start:end] &= own >= np.partition(own, -count)[-count]
        return cells[keep]

    def _spans(self, cells: Ints) -> Iterator[tuple[int, int]]:
        """Where each ask's cells start and end."""
        return pairwise([*cells.searchsorted(self.firsts).tolist(), len(cells)])

    def _adjusted(self, scores: Floats, owners: Ints, rows: Ints) -> Floats:
        if self._lift:
            scores += self._lift.at(owners * self.pool.trained + self.pool.sources(rows))
        return scores if self.pool.plain else scores + self.pool.offsets[rows]


def _contenders(scores: Floats, count: int) -> Ints:
    """The flat places of at least the `count` highest finite scores of each line.

    A line is folded onto itself, keeping maxima. The `count`-th highest of those is a floor for
    the line's own, and far cheaper to find.
    """
    width = max(12 * count, 256)
    folds = scores.shape[1] // width
    peaks = scores
    if folds > 1:
        peaks = scores[:, : folds * width].reshape(len(scores), folds, width).max(axis=1)
    if count >= peaks.shape[1]:
        return np.flatnonzero(scores >= LOWEST)
    peaks = np.maximum(peaks, LOWEST)
    peaks.partition(-count)
    return (scores >= peaks[:, -count, None]).ravel().nonzero()[0]
