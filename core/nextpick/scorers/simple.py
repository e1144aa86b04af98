"""Scorers with no network behind them."""

from collections.abc import Sequence

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.data.history import History
from nextpick.scorers.base import Scorer


def unit_rows(vectors: Floats) -> Floats:
    """Each row at length 1, unless it is zero."""
    scaled: Floats = vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-24)[:, None]
    return scaled


class Cosine(Scorer):
    """score = c_i cos(w_i, w_j), where j is the history's last item.

    c_i is the length of a row of `items`, from 0 to 1: how far it is trusted as a neighbour.
    """

    kind = "cosine"

    @classmethod
    def of(cls, vectors: Floats, confidence: Floats | float = 1.0) -> Cosine:
        return cls({"items": (unit_rows(vectors) * np.reshape(confidence, (-1, 1))).astype("f4")})

    def query_vectors(self, requests: Sequence[tuple[History, bool]]) -> Floats:
        queries = unit_rows(self.items[[history.items[-1] for history, _ in requests]])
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
