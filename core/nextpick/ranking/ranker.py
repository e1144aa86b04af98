"""Ranking in stages: gather candidates, score them, and order the rest of the list behind them.

The candidates are the list's *head*. It does not depend on the page asked for, so pages never
overlap or leave a gap.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from nextpick.arrays import NO_ROWS, Floats, Ints, best_first, descending_within
from nextpick.crowd.counts import Counts
from nextpick.kernels import Kernel, Longs, Matrix, OutRowTable, RowTable
from nextpick.ranking.candidates import Candidates
from nextpick.ranking.features import Features
from nextpick.ranking.mixture import Mixture
from nextpick.ranking.reranker import Reranker
from nextpick.retrieval.retriever import STAGES, Retriever
from nextpick.retrieval.scan import Ranked, Request, ScoreMatrix

RETRIEVED = STAGES[0]
"""How many of the model's best items are candidates."""
WIDTH, WIDTH_WITHOUT_HISTORY = 64, 128
"""How many candidates there are at most."""
POPULAR, POPULAR_WITHOUT_HISTORY = 28, 100
QUOTAS = (16, 6, 2)
"""How many neighbours of each of the latest items are offered, newest first."""
PARTNERS = np.array([(k, rank) for k, count in enumerate(QUOTAS) for rank in range(count)], "int32")


class Ranker:
    """One kind of list: a retriever, and what reorders the head of its lists."""

    def __init__(
        self, retriever: Retriever, mixture: Mixture | None = None, reranker: Reranker | None = None
    ) -> None:
        self.retriever, self.mixture, self.reranker = retriever, mixture, reranker
        self.features = reranker.features if reranker else None

    def rank(self, requests: Sequence[Request], counts: Counts) -> list[Ranked]:
        """For each request, min(k, eligible) distinct rows, best first, and their scores."""
        if not self.reorders(counts):
            return self.retriever.rank(requests)
        ranked: dict[int, Ranked] = {}
        for places, matrix in self.retriever.batches(requests):
            ranked.update(zip(places, self._rank(matrix, counts), strict=True))
        return [ranked[place] for place in range(len(requests))]

    def rank_among(
        self, requests: Sequence[Request], given: Sequence[Ints], counts: Counts
    ) -> list[Ranked]:
        """As `rank`, among each request's own eligible rows, of which the best are the head."""
        ranked: dict[int, Ranked] = {}
        for places, matrix in self.retriever.batches(requests):
            sizes = [len(given[place]) for place in places]
            rows = np.concatenate([given[place] for place in places])
            owners = np.arange(len(places)).repeat(sizes)
            scores, starts = matrix.exact(owners, rows), np.cumsum([0, *sizes])
            order = descending_within(owners, scores)
            rows, scores = rows[order], scores[order]
            if self.reorders(counts):
                ranks = np.arange(len(rows)) - starts[owners]
                top = ranks < RETRIEVED
                offered = np.full((len(places), RETRIEVED), -1, np.int32)
                offered[owners[top], ranks[top]] = rows[top]
                head = self.scores(Candidates(matrix, offered, counts), counts)[0]
                lasts = scores.take(starts[:-1] + RETRIEVED - 1, mode="clip")
                scores += (head.min(axis=1) - lasts)[owners]
                scores[top] = head[owners[top], ranks[top]]
                order = descending_within(owners, scores)
                rows, scores = rows[order], scores[order]
            scores = scores.astype(float).round(5)
            for place, start, size in zip(places, starts.tolist(), sizes, strict=False):
                own = slice(start, start + min(size, requests[place].k))
                ranked[place] = rows[own], scores[own]
        return [ranked[place] for place in range(len(requests))]

    def head(
        self, matrix: ScoreMatrix, counts: Counts, features: Features | None
    ) -> tuple[Candidates, list[Ranked]]:
        """A batch's candidates, and those of them that the retriever found, which come first."""
        retrieved = self.retriever.top(matrix, [RETRIEVED] * len(matrix.requests))
        mixture, cold = self.mixture or Mixture(), matrix.scorer.is_fixed
        tables = mixture.tables(counts) + ([features.follows] if features else [])
        wanted = POPULAR_WITHOUT_HISTORY if cold else POPULAR
        popular = counts.popular(matrix.eligible, wanted) if mixture.popular else NO_ROWS
        *of_tables, of_popular = _turns(len(tables), len(popular))
        width = RETRIEVED + len(tables) * len(PARTNERS) + len(popular)
        offered = np.full((len(retrieved), width), -1, np.int32)
        for line, (found, _) in zip(offered, retrieved, strict=True):
            line[: len(found)] = found
        for table, columns in zip(tables, of_tables, strict=True):
            _offer(offered, columns, table.lines(matrix.latest), table.targets, PARTNERS)
        offered[:, of_popular] = popular
        width = WIDTH_WITHOUT_HISTORY if cold else WIDTH
        return Candidates(matrix, offered, counts, width), retrieved

    def scores(
        self, candidates: Candidates, counts: Counts, normaliser: Floats | None = None
    ) -> tuple[Floats, Floats | None]:
        """Every candidate's final score, and the normaliser with which the crowd was mixed in."""
        eligible, rows, reranker = candidates.eligible, candidates.rows, self.reranker
        scores = reranker.score(candidates, counts) if reranker else candidates.scores
        if len(eligible.proxies):
            judged = bool(self.features and self.features.dated) & (counts.lines(rows) > 0)
            scores = scores + np.where(judged, 0, eligible.handicaps(rows))
        if self.mixture and counts.is_live:
            if normaliser is None:
                normaliser = self.mixture.normaliser(candidates, scores)
            scores = self.mixture.mixed(scores, self.mixture.shares(candidates, counts), normaliser)
        if eligible.boosts is not None:
            scores = scores + eligible.boosts.take(rows)
        return scores, normaliser

    def reorders(self, counts: Counts) -> bool:
        return bool(self.reranker or (self.mixture and counts.is_live))

    def _rank(self, matrix: ScoreMatrix, counts: Counts) -> list[Ranked]:
        head, retrieved = self.head(matrix, counts, self.features)
        scores = self.scores(head, counts)[0]
        rows, best, sizes = _ordered(head.rows, scores, np.array(matrix.ks))
        lists: list[Ranked] = [(rows[i, :n], best[i, :n]) for i, n in enumerate(sizes.tolist())]
        for i, (request, (found, _)) in enumerate(zip(matrix.requests, retrieved, strict=True)):
            if request.k > RETRIEVED == len(found):
                floor = scores[i, :RETRIEVED].min().item()
                lists[i] = self._with_tail(request, lists[i], head.rows[i, head.valid[i]], floor)
        return lists

    def _with_tail(self, request: Request, listed: Ranked, head: Ints, floor: float) -> Ranked:
        """The other items follow in the retriever's order, below the `floor` of its own best."""
        [(rows, scores)] = self.retriever.rank([replace(request, k=request.k + len(head))])
        rest = ~np.isin(rows, head)
        lowered = (round(floor, 5) + scores[rest] - scores[RETRIEVED - 1]).round(5)
        rows, scores = np.append(listed[0], rows[rest]), np.append(listed[1], lowered)
        order = best_first(scores, request.k)
        return rows[order], scores[order]


@lru_cache(256)
def _turns(tables: int, popular: int) -> list[Ints]:
    """The columns of each table's offers and of the popular ones. They take turns, so that all lose
    their weakest if there is no room for everything.
    """
    latest, ranks = PARTNERS.T
    turns = [ranks / np.take(QUOTAS, latest)] * tables + [np.arange(popular) / (popular or 1)]
    columns = RETRIEVED + np.concatenate(turns).argsort(kind="stable").argsort()
    return np.split(columns, len(PARTNERS) * np.arange(1, tables + 1))


@Kernel
def _offer(
    offered: OutRowTable, columns: Longs, lines: RowTable, targets: RowTable, partners: RowTable
) -> None:
    for owner in range(len(offered)):
        for p, column in enumerate(columns):
            offered[owner, column] = targets[lines[owner, partners[p, 0]], partners[p, 1]]


@Kernel
def _ordered(rows: RowTable, scores: Matrix, ks: Longs) -> tuple[Ints, Floats, Ints]:
    """Each request's best k rows, their scores to five decimals, and how many there are."""
    ordered, best = np.empty(rows.shape, np.int32), np.empty(rows.shape, np.float64)
    sizes = np.zeros(len(ks), np.int64)
    for owner, k in enumerate(ks):
        for place, row in enumerate(rows[owner]):
            score, rank = scores[owner, place], sizes[owner]
            if row >= 0:
                while rank and best[owner, rank - 1] < score:
                    best[owner, rank] = best[owner, rank - 1]
                    ordered[owner, rank] = ordered[owner, rank - 1]
                    rank -= 1
                best[owner, rank], ordered[owner, rank] = score, row
                sizes[owner] = min(sizes[owner] + 1, k)
        for rank in range(sizes[owner]):
            best[owner, rank] = np.rint(best[owner, rank] * 1e5) / 1e5
    return ordered, best, sizes
