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
from nextpick.scorers.base import Scorer
from nextpick_training.data.split import Split
from nextpick_training.evaluation.questions import Questions, about_users


@dataclass(frozen=True)
class Marks:
    """Lists checked against their targets. Each metric gives one number for each list."""

    lists: Ints
    """[lists, k] items, padded with -1."""
    hits: Mask
    """[lists, k]."""
    wanted: Ints
    """[lists]: how many targets each has."""

    @classmethod
    def of(cls, lists: Ints, targets: sparse.csr_array) -> "Marks":
        starts = np.arange(len(lists)) * targets.shape[1]
        wanted = np.diff(targets.indptr)
        hits = np.isin(starts[:, None] + lists, starts.repeat(wanted) + targets.indices)
        return cls(lists, hits & (lists >= 0), wanted)

    def recall(self, k: int) -> Floats:
        shares: Floats = self.hits[:, :k].sum(axis=1) / self.wanted
        return shares

    def hit_rate(self, k: int) -> Floats:
        return np.ceil(self.recall(k))

    def ndcg(self, k: int) -> Floats:
        shares: Floats = self.hits[:, :k] @ _gains(k) / self.ideal(k)
        return shares

    def ideal(self, k: int) -> Floats:
        """nDCG's divisor."""
        sums: Floats = _gains(k).cumsum()[self.wanted.clip(max=k) - 1]
        return sums


def _gains(k: int) -> Floats:
    gains: Floats = 1 / np.log2(np.arange(k) + 2)
    return gains


def mark(scorer: Scorer, questions: Questions, k: int = 20) -> Marks:
    return Marks.of(questions.lists(scorer, k), questions.targets)


def mean_ndcg(scorer: Scorer, questions: Questions, k: int = 20) -> float:
    """0 if there are no questions."""
    return float(mark(scorer, questions, k).ndcg(k).mean()) if len(questions) else 0.0


def ndcg(
    scorer: Scorer, split: Split, k: int = 20, repeats: bool = False, max_users: int = 2000
) -> float:
    """Mean nDCG over a fixed sample of the users with targets: cheap enough for every epoch."""
    return mean_ndcg(scorer, about_users(split, repeats, max_users), k)
