"""The one ranker behind HTTP, the Python API, exports and evaluation.

It works in two steps. Candidates are found for a whole batch at once, by a scan or an index.
Each list's candidates are then scored on their own, so no list depends on its batch.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nextpick.arrays import NO_ROWS, Floats, Ints, best_first, contenders, distinct, locate
from nextpick.history import History
from nextpick.pool import Pool, Region
from nextpick.scorers.base import Lift, Scorer

STAGES = (20, 200, 2000)
"""An index fills a list in stages that end at these ranks, and a full scan does the rest. The
stages do not depend on the page asked for, so pages never overlap or leave a gap."""
MARGIN = 6
"""Extra candidates from a scan, against rounding in the batch's matrix product."""
SCAN_CELLS = 1 << 24
BLOCK = 1 << 13

Ranked = tuple[Ints, Floats]


class Index(Protocol):
    fetch: int
    """How many candidates to fetch for each rank to fill."""

    def search(self, queries: Floats, count: int, region: Region, effort: int) -> Ints:
        """[queries, count] rows that probably score best, padded with -1."""


@dataclass(slots=True)
class Ask:
    """The best `depth` items of `pool` for `history`, leaving out `hidden`."""

    history: History
    pool: Pool
    depth: int
    hidden: Ints
    repeats: bool = False


class Scoring:
    """The exact scores for one ask."""

    __slots__ = ("ask", "lift", "query", "scorer")

    def __init__(self, scorer: Scorer, ask: Ask, query: Floats, lift: Lift | None) -> None:
        self.scorer, self.ask, self.query, self.lift = scorer, ask, query, lift

    def __call__(self, rows: Ints) -> Floats:
        if len(rows) > BLOCK:
            return np.concatenate([self(rows[i : i + BLOCK]) for i in range(0, len(rows), BLOCK)])
        pool = self.ask.pool
        sources = pool.sources[rows] if len(pool.twins) else rows
        scores = self.scorer.match_one(self.query, sources)
        if self.lift is not None:
            lifted, amounts = self.lift
            if isinstance(lifted, slice):
                scores += amounts[sources]
            else:
                places, found = locate(lifted, sources)
                scores[found] += amounts[places]
        return scores if pool.plain else scores + pool.offsets[rows]

    def best(self, rows: Ints, count: int) -> Ranked:
        """Of `rows`, which are in ascending order."""
        scores = self(rows)
        places = best_first(scores, count)
        return rows[places], scores[places]


class Ranker:
    def __init__(self, scorer: Scorer, index: Index | None = None) -> None:
        self.scorer = scorer
        self.index = index

    def rank(self, asks: Sequence[Ask]) -> list[Ranked]:
        """For each ask, min(depth, eligible) distinct rows, best first, and their scores."""
        step = 256 if self.index else min(max(SCAN_CELLS // len(self.scorer.items), 1), 256)
        ranked: list[Ranked] = []
        for start in range(0, len(asks), step):
            queries, scorings = self._encode(asks[start : start + step])
            if self.index:
                ranked += _search(self.index, scorings)
            else:
                ranked += map(_from_scan, scorings, self.scorer.match(queries, slice(None)))
        return ranked

    def score(self, asks: Sequence[Ask], rows: Ints) -> Floats:
        """[asks, rows] exact scores."""
        return np.array([scoring(rows) for scoring in self._encode(asks)[1]])

    def _encode(self, asks: Sequence[Ask]) -> tuple[Floats, list[Scoring]]:
        queries, lifts = self.scorer.encode_with_lifts([(ask.history, ask.repeats) for ask in asks])
        parts = zip(asks, queries, lifts, strict=True)
        return queries, [Scoring(self.scorer, *part) for part in parts]


def _from_scan(scoring: Scoring, scores: Floats) -> Ranked:
    ask, pool = scoring.ask, scoring.ask.pool
    if scoring.lift is not None:
        scores[scoring.lift[0]] += scoring.lift[1]
    if not pool.plain:
        scores = (scores[pool.sources] if len(pool.twins) else scores) + pool.offsets
    scores[ask.hidden] = -np.inf
    return scoring.best(contenders(scores, ask.depth + MARGIN), ask.depth)


def _search(index: Index, scorings: Sequence[Scoring]) -> list[Ranked]:
    lists = [_Filling(scoring) for scoring in scorings]
    for stage, end in enumerate(STAGES):
        by_pool = defaultdict(list)
        for filling in lists:
            if filling.missing and filling.pool.plan[1]:
                by_pool[filling.pool].append(filling)
        for pool, group in by_pool.items():
            queries = np.array([filling.scoring.query for filling in group])
            count = end * index.fetch
            found = [index.search(queries, count, region, 3**stage) for region in pool.plan[1]]
            for filling, rows in zip(group, np.concatenate(found, axis=1), strict=True):
                filling.add_candidates(rows[rows >= 0], end, count)
    for filling in lists:
        if filling.missing:
            filling.add(filling.unused(filling.pool.rows), filling.missing)
    return [(filling.rows, filling.scores) for filling in lists]


class _Filling:
    """A list that is being filled, stage by stage."""

    def __init__(self, scoring: Scoring) -> None:
        self.scoring = scoring
        self.pool = scoring.ask.pool
        self.missing = scoring.ask.depth
        self.rows: Ints = NO_ROWS
        self.scores: Floats = np.empty(0, np.float32)

    def add_candidates(self, found: Ints, end: int, count: int) -> None:
        """Fill up to rank `end`, unless a long history has hidden too many of those found."""
        parts = [found, self.pool.plan[0]]
        if self.scoring.lift is not None:
            lifted, amounts = self.scoring.lift
            lifted = np.arange(len(amounts)) if isinstance(lifted, slice) else lifted
            eligible = self.pool.mask[lifted]
            parts.append(lifted[eligible][contenders(amounts[eligible], count)])
        everything = distinct(np.concatenate(parts))
        rows = self.unused(everything)
        if len(rows) >= end and len(found) - (len(everything) - len(rows)) >= count // 4:
            self.add(rows, min(end - len(self.rows), self.missing))

    def add(self, rows: Ints, count: int) -> None:
        rows, scores = self.scoring.best(rows, count)
        if len(self.rows):  # An item that an earlier stage missed must not score above it.
            rows = np.concatenate([self.rows, rows])
            scores = np.concatenate([self.scores, scores.clip(max=self.scores[-1])])
        self.rows, self.scores = rows, scores
        self.missing = self.scoring.ask.depth - len(rows)

    def unused(self, rows: Ints) -> Ints:
        keep = np.ones(len(rows), np.bool_)
        keep[locate(rows, np.concatenate([self.scoring.ask.hidden, self.rows]))[0]] = False
        return rows[keep]
