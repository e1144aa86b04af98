"""The one retriever behind HTTP, the Python API, exports and evaluation.

It works in two steps. Candidates are found for a whole batch at once, by a scan or an index.
Each candidate is then scored on its own, so no list depends on its batch.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from nextpick.arrays import Floats, Ints, distinct, without
from nextpick.retrieval.eligibility import EligibleSet
from nextpick.retrieval.index import Index
from nextpick.retrieval.scan import Ranked, Request, ScoreMatrix
from nextpick.scorers.base import Scorer

STAGES = (32, 168, 1800)
"""An index fills a list in stages of these lengths, and a full scan does the rest. The stages do
not depend on the page asked for, so pages never overlap or leave a gap."""
FETCHED = (20, 200, 2000)
"""Each stage fetches this many candidates, times the index's `fetch`."""
BATCH = 128
SCAN_CELLS = 1 << 23
"""A batch is split so that a scan's score matrix has about this many entries at most."""

# Once a block this large is freed, glibc keeps smaller ones instead of returning them to the system
# after every batch, which can cost a third of a batch's time in page faults.
np.empty(24 << 20, np.uint8)


class Retriever:
    """Top-k retrieval by one scorer, through its index if it has one."""

    def __init__(self, scorer: Scorer, index: Index | None = None) -> None:
        self.scorer = scorer
        self.index = index

    def rank(self, requests: Sequence[Request], stage: int = 0) -> list[Ranked]:
        """For each request, min(k, eligible) distinct rows, best first, and their scores."""
        ranked: dict[int, Ranked] = {}
        for places, matrix in self.batches(requests, stage):
            ranked.update(zip(places, self.top(matrix, matrix.ks, stage), strict=True))
        return [ranked[place] for place in range(len(requests))]

    def batches(
        self, requests: Sequence[Request], stage: int = 0
    ) -> Iterator[tuple[list[int], ScoreMatrix]]:
        """The places of requests that can be scored together, and their scores."""
        by_eligible = defaultdict(list)
        for place, request in enumerate(requests):
            by_eligible[request.eligible].append(place)
        for eligible, places in by_eligible.items():
            searched = self._index_for(eligible, stage)
            scanned = len(eligible.outside_regions if searched else eligible.mask)
            step = min(SCAN_CELLS // (scanned + 1) + 1, BATCH)
            for start in range(0, len(places), step):
                batch = places[start : start + step]
                yield batch, ScoreMatrix(self.scorer, [requests[place] for place in batch])

    def top(self, matrix: ScoreMatrix, ks: Sequence[int], stage: int = 0) -> list[Ranked]:
        """Each request's best rows, as many as its entry of `ks`."""
        index = self._index_for(matrix.eligible, stage)
        if not index:
            return matrix.best(matrix.scan(max(ks)), ks)
        if not matrix.eligible.regions:
            return matrix.best(matrix.scan_among(matrix.eligible.outside_regions, max(ks)), ks)
        lists = _search(matrix, ks, index, stage)
        short = [i for i, k in enumerate(ks) if len(lists[i][0]) < k]
        rests = self.rank([_rest(matrix.requests[i], ks[i], lists[i][0]) for i in short], stage + 1)
        for i, rest in zip(short, rests, strict=True):
            lists[i] = _joined(lists[i], rest)
        return lists

    def score(self, requests: Sequence[Request], rows: Ints) -> Floats:
        """[requests, rows] exact scores, for requests that share an eligible set."""
        owners, rows = np.arange(len(requests)).repeat(len(rows)), np.tile(rows, len(requests))
        return ScoreMatrix(self.scorer, requests).exact(owners, rows).reshape(len(requests), -1)

    def _index_for(self, eligible: EligibleSet, stage: int) -> Index | None:
        index = self.index if stage < len(STAGES) else None
        return index if index and (index.suits_filters or eligible.plain) else None


def _search(matrix: ScoreMatrix, ks: Sequence[int], index: Index, stage: int) -> list[Ranked]:
    """One stage of each list from the index, or nothing if too many candidates are excluded."""
    eligible, length = matrix.eligible, STAGES[stage]
    count = max(FETCHED[stage] * index.fetch, 3 * length // 2)
    rows = np.hstack([index.search(matrix.queries, count, r, 3**stage) for r in eligible.regions])
    found = without(np.sort((matrix.firsts[:, None] + rows)[rows >= 0]), matrix.excluded)
    others = matrix.top_sparse(count // 2), matrix.scan_among(eligible.outside_regions, length)
    cells = distinct(np.concatenate([found, *others]))
    searched, held = (np.bincount(c // matrix.size, minlength=len(rows)) for c in (found, cells))
    enough = (searched >= count // 3) & (held >= length)
    return matrix.best(cells, (np.minimum(ks, length) * enough).tolist())


def _rest(request: Request, k: int, listed: Ints) -> Request:
    """The request for what follows the `listed` rows."""
    return replace(request, k=k - len(listed), excluded=np.append(request.excluded, listed))


def _joined(first: Ranked, rest: Ranked) -> Ranked:
    """Two stages as one list. Scores are capped so that they never rise along it."""
    scores = np.minimum.accumulate(np.append(first[1], rest[1]))
    return np.append(first[0], rest[0]), scores
