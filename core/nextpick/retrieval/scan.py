"""Exact scoring of a batch of requests, against every item or against chosen candidates.

A *row* is an item's number in the catalogue. A *cell* is a flat index into the [requests, items]
score matrix, `owner * size + row`, where the *owner* is the request's place in the batch. The
candidates of a whole batch are then one ascending array, and each step on them is one NumPy call.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from nextpick.arrays import NO_ROWS, Floats, Ints, descending_within, locate
from nextpick.data.history import Batch, History
from nextpick.retrieval.eligibility import EligibleSet
from nextpick.scorers.base import Scorer

MARGIN = 4
"""Extra candidates from a scan, against rounding in the batch's matrix product."""
LOWEST = np.finfo(np.float32).min

Ranked = tuple[Ints, Floats]


@dataclass(slots=True)
class Request:
    """A request for the best `k` items of `eligible` for `history`, leaving out `excluded`."""

    history: History
    eligible: EligibleSet
    k: int
    excluded: Ints
    repeats: bool = False


class ScoreMatrix:
    """The scores of requests that share an eligible set, computed only where they are needed."""

    def __init__(self, scorer: Scorer, requests: Sequence[Request]) -> None:
        self.scorer, self.eligible = scorer, requests[0].eligible
        self.size = len(self.eligible.mask)
        self.requests, self.ks = requests, [request.k for request in requests]
        histories = [request.history for request in requests]
        self.events = known = Batch.of(histories)
        """The requests' own histories, added items included."""
        if len(self.eligible.proxies) and known.items.max(initial=0) >= self.eligible.trained:
            histories = list(map(self.eligible.as_trained, histories))
            known = Batch.of(histories)
        self.repeats = [request.repeats for request in requests]
        queries, self._sparse = scorer.encode([*zip(histories, self.repeats, strict=True)], known)
        self.queries = np.ascontiguousarray(queries, np.float32)
        self.firsts = np.arange(0, len(requests) * self.size, self.size)
        """Each request's first cell."""
        excluded = [request.excluded for request in requests]
        self.excluded = self.firsts.repeat(list(map(len, excluded))) + np.concatenate(excluded)

    @cached_property
    def latest(self) -> Ints:
        return self.events.latest

    def exact(self, owners: Ints, rows: Ints) -> Floats:
        """The score of each (owner, row) pair, bit for bit the same in any batch."""
        scores = self.unadjusted(owners, self.eligible.sources(rows))
        return scores if self.eligible.plain else scores + self.eligible.offsets.take(rows)

    def unadjusted(self, owners: Ints, sources: Ints) -> Floats:
        """The same for trained rows, without boosts and the eligibility mask."""
        scores = self.scorer.match_pairs(self.queries, owners, sources)
        if self._sparse:
            scores += self._sparse.at(owners * self.eligible.trained + sources)
        return scores

    def best(self, cells: Ints, counts: Sequence[int]) -> list[Ranked]:
        """Each request's best rows among `cells`, and their scores to five decimals."""
        owners, rows = np.divmod(cells, self.size)
        scores = self.exact(owners, rows)
        order = descending_within(owners, scores)
        rows, scores = rows.take(order), scores.take(order).astype(float).round(5)
        spans = zip(self._spans(cells), counts, strict=True)
        tops = [slice(start, min(start + count, end)) for (start, end), count in spans]
        return [(rows[top], scores[top]) for top in tops]

    def scan(self, count: int) -> Ints:
        """Score every item, and return cells that include each request's best `count`."""
        eligible, scores = self.eligible, self.scorer.match(self.queries, slice(None))
        if self._sparse:
            scores.ravel()[self._sparse.cells] += self._sparse.amounts
        if len(eligible.proxies):
            scores = np.hstack([scores, scores[:, eligible.proxies.clip(0)]])
        if not eligible.plain:
            scores += eligible.offsets
        scores.put(self.excluded, -np.inf)
        return _top_cells(scores, count + MARGIN)

    def scan_among(self, rows: Ints, count: int) -> Ints:
        """Score some ascending rows, and return cells that include each request's best `count`."""
        if not len(rows):
            return NO_ROWS
        cells: Ints = (self.firsts[:, None] + rows).ravel()
        eligible, sources = self.eligible, self.eligible.sources(rows)
        scores = self.scorer.match(self.queries, sources) + eligible.offsets[rows]
        if self._sparse:
            scores += self._sparse.at(np.arange(len(scores))[:, None] * eligible.trained + sources)
        scores.put(locate(cells, self.excluded)[0], -np.inf)
        return cells[_top_cells(scores, count + MARGIN)]

    def top_sparse(self, count: int) -> Ints:
        """Each request's `count` best eligible cells by the sparse term, which no index holds."""
        if not self._sparse:
            return NO_ROWS
        cells, amounts = self._sparse.listed()
        if self.eligible.plain:
            amounts = amounts.copy()
        else:
            owners, rows = np.divmod(cells, self.eligible.trained)
            cells, amounts = self.firsts[owners] + rows, amounts * self.eligible.mask[rows]
        amounts[locate(cells, self.excluded)[0]] = 0
        keep = amounts > 0
        for start, end in self._spans(cells):
            if end - start > count:
                own = amounts[start:end]
                keep[start:end] &= own >= np.partition(own, -count)[-count]
        return cells[keep]

    def _spans(self, cells: Ints) -> Iterator[tuple[int, int]]:
        """Where each request's cells start and end."""
        return pairwise([*cells.searchsorted(self.firsts).tolist(), len(cells)])


def _top_cells(scores: Floats, count: int) -> Ints:
    """The flat indexes of at least the `count` highest finite scores of each request.

    A request's scores are split into groups. The `count`-th highest of the groups' maxima is a
    lower bound for its `count`-th highest score, and far cheaper to find.
    """
    width = max(12 * count, 256)
    folds = scores.shape[1] // width
    peaks = scores
    if folds > 1:
        peaks = np.maximum.reduce(scores[:, : folds * width].reshape(-1, folds, width), axis=1)
    if count >= peaks.shape[1]:
        return np.flatnonzero(scores >= LOWEST)
    peaks = np.maximum(peaks, LOWEST)
    peaks.partition(-count)
    return (scores >= peaks[:, -count, None]).ravel().nonzero()[0]
