"""Recall, nDCG and hit rate of each list.

With T targets, and hit_r = 1 if the item at rank r is one of them:

    recall@k   = sum(hit_r for r <= k) / T
    hit rate@k = max(hit_r for r <= k)
    nDCG@k     = sum(hit_r / log2(r + 1) for r <= k) / sum(1 / log2(r + 1) for r <= min(k, T))
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nextpick.arrays import Floats, Ints, Mask
from nextpick.ranking.stages import Stages
from nextpick.scorers.base import Scorer
from nextpick_training.data.split import Split
from nextpick_training.evaluation.sets import EvaluationSet, held_out_users


@dataclass(frozen=True)
class QueryMetrics:
    """Ranked lists beside their targets. Each metric gives one number for each list."""

    lists: Ints
    """[lists, k] items, padded with -1."""
    hits: Mask
    """[lists, k]."""
    relevant: Ints
    """[lists]: how many targets each list has."""

    @classmethod
    def of(cls, lists: Ints, targets: sparse.csr_array) -> QueryMetrics:
        starts = np.arange(len(lists)) * targets.shape[1]
        relevant = np.diff(targets.indptr)
        hits = np.isin(starts[:, None] + lists, starts.repeat(relevant) + targets.indices)
        return cls(lists, hits & (lists >= 0), relevant)

    def recall(self, k: int) -> Floats:
        shares: Floats = self.hits[:, :k].sum(axis=1) / self.relevant
        return shares

    def hit_rate(self, k: int) -> Floats:
        return np.ceil(self.recall(k))

    def ndcg(self, k: int) -> Floats:
        shares: Floats = self.hits[:, :k] @ _gains(k) / self.ideal(k)
        return shares

    def ideal(self, k: int) -> Floats:
        """The DCG of a perfect list."""
        sums: Floats = _gains(k).cumsum()[self.relevant.clip(max=k) - 1]
        return sums


def _gains(k: int) -> Floats:
    gains: Floats = 1 / np.log2(np.arange(k) + 2)
    return gains


def measure(model: Scorer | Stages, queries: EvaluationSet, k: int = 20) -> QueryMetrics:
    return QueryMetrics.of(queries.lists(model, k), queries.targets)


def mean_ndcg(model: Scorer | Stages, queries: EvaluationSet, k: int = 20) -> float:
    """0 if there are no queries."""
    return float(measure(model, queries, k).ndcg(k).mean()) if len(queries) else 0.0


def ndcg(
    model: Scorer | Stages, split: Split, k: int = 20, repeats: bool = False, max_users: int = 2000
) -> float:
    """Mean nDCG over a fixed sample of the users with targets: cheap enough for every epoch."""
    return mean_ndcg(model, held_out_users(split, repeats, max_users), k)
