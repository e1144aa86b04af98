"""Scorers with no network behind them."""

from collections.abc import Sequence

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.data.history import History
from nextpick.scorers.base import Scorer


class Cosine(Scorer):
    """score = cos(w_i, w_j), where j is the history's last item. `items` has unit or zero rows."""

    kind = "cosine"

    @classmethod
    def of(cls, vectors: Floats) -> Cosine:
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return cls({"items": (vectors / lengths.clip(1e-12)).astype(np.float32)})

    def query_vectors(self, requests: Sequence[tuple[History, bool]]) -> Floats:
        queries = self.items[[history.items[-1] for history, _ in requests]]
        queries[[not history.weights[-1] for history, _ in requests]] = 0
        return queries


class Fixed(Scorer):
    """The same scores for everyone, such as trend: `items` is [items, 1]."""

    kind = "fixed"
    is_fixed = True

    @classmethod
    def of(cls, scores: Floats) -> Fixed:
        return cls({"items": scores.astype(np.float32)[:, None]})

    def query_vectors(self, requests: Sequence[tuple[History, bool]]) -> Floats:
        return np.ones((len(requests), 1), np.float32)

    def match_pairs(self, queries: Floats, owners: Ints, rows: Ints) -> Floats:
        return self.items[:, 0].take(rows)
