"""The one ranker behind HTTP, the Python API, exports and evaluation.

It works in two steps. Candidates are found for a whole batch at once, by a scan or an index.
Each candidate is then scored on its own, so no list depends on its batch.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from nextpick.arrays import Floats, Ints, distinct, without
from nextpick.retrieval.eligibility import Region
from nextpick.retrieval.scan import Ask, Ranked, Scoring
from nextpick.scorers.base import Scorer

STAGES = (20, 180, 1800)
"""An index fills a list in stages of these lengths, and a full scan does the rest. The stages do
not depend on the page asked for, so pages never overlap or leave a gap."""
BATCH = 128
SCAN_CELLS = 1 << 23


class Index(Protocol):
    fetch: int
    """How many candidates to fetch for each rank to fill."""

    def search(self, queries: Floats, count: int, region: Region, effort: int) -> Ints:
        """[queries, count] rows that probably score best, padded with -1."""


class Ranker:
    def __init__(self, scorer: Scorer, index: Index | None = None) -> None:
        self.scorer = scorer
        self.index = index
        # Once a block this large is freed, glibc keeps smaller ones instead of returning them to
        # the system after every batch, which can cost a third of its time in page faults.
        np.empty(24 << 20, np.uint8)

    def rank(self, asks: Sequence[Ask], stage: int = 0) -> list[Ranked]:
        """For each ask, min(depth, eligible) distinct rows, best first, and their scores."""
        index = self.index if stage < len(STAGES) else None
        by_pool = defaultdict(list)
        for place, ask in enumerate(asks):
            by_pool[ask.pool].append(place)
        ranked: dict[int, Ranked] = {}
        for pool, places in by_pool.items():
            scanned = len(pool.outside_regions if index else pool.mask)
            step = min(SCAN_CELLS // (scanned + 1) + 1, BATCH)
            for start in range(0, len(places), step):
                batch = places[start : start + step]
                lists = self._rank([asks[place] for place in batch], index, stage)
                ranked.update(zip(batch, lists, strict=True))
        return [ranked[place] for place in range(len(asks))]

    def score(self, asks: Sequence[Ask], rows: Ints) -> Floats:
        """[asks, rows] exact scores, for asks that share a pool."""
        owners, rows = np.arange(len(asks)).repeat(len(rows)), np.tile(rows, len(asks))
        return Scoring(self.scorer, asks).exact(owners, rows).reshape(len(asks), -1)

    def _rank(self, asks: Sequence[Ask], index: Index | None, stage: int) -> list[Ranked]:
        scoring = Scoring(self.scorer, asks)
        if not index:
            return scoring.best(scoring.scan(), scoring.depths)
        if not scoring.pool.regions:
            cells = scoring.scan_among(scoring.pool.outside_regions, max(scoring.depths))
            return scoring.best(cells, scoring.depths)
        lists = _search(scoring, index, stage)
        short = [i for i, ask in enumerate(asks) if len(lists[i][0]) < ask.depth]
        rests = self.rank([_rest(asks[i], lists[i][0]) for i in short], stage + 1)
        for i, rest in zip(short, rests, strict=True):
            lists[i] = _joined(lists[i], rest)
        return lists


def _search(scoring: Scoring, index: Index, stage: int) -> list[Ranked]:
    """One stage of each list, or nothing where a long history hides too much of what is found."""
    pool, length = scoring.pool, STAGES[stage]
    count = sum(STAGES[: stage + 1]) * index.fetch
    rows = np.hstack([index.search(scoring.queries, count, r, 3**stage) for r in pool.regions])
    found = without(np.sort((scoring.firsts[:, None] + rows)[rows >= 0]), scoring.hidden)
    enough = np.bincount(found // scoring.size, minlength=len(rows)) >= max(length, count // 3)
    others = scoring.most_lifted(count // 2), scoring.scan_among(pool.outside_regions, length)
    cells = distinct(np.concatenate([found, *others]))
    return scoring.best(cells, (np.minimum(scoring.depths, length) * enough).tolist())


def _rest(ask: Ask, listed: Ints) -> Ask:
    return replace(ask, depth=ask.depth - len(listed), hidden=np.append(ask.hidden, listed))


def _joined(first: Ranked, rest: Ranked) -> Ranked:
    """An item that an earlier stage missed must not score above it."""
    scores = np.minimum.accumulate(np.append(first[1], rest[1]))
    return np.append(first[0], rest[0]), scores
