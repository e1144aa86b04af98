"""Baselines that score by an item-item matrix B: score = x B, where x holds the history."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse

from nextpick.arrays import NO_ROWS, Floats, Ints, distinct, locate
from nextpick.data.history import Batch, History
from nextpick.scorers.base import Encoded, SparseTerm
from nextpick.scorers.simple import Fixed
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.popularity import halved
from nextpick_training.data.split import DAY
from nextpick_training.evaluation.baselines.matrices import (
    dense_gram,
    nearest,
    recent_likes,
    recent_orders,
    within_pairs,
)

TIE_BREAK = 1e-6
MOST_PAIRS = 2_000_000_000
OWN_WEIGHT = 0.2
OWN_HALF_LIFE = 0.6
"""In timed EASE, a user's own counts fade in this share of the matrix's half-life."""


class Linear(Fixed):
    """An item-item scorer. B is `matrix`, over the items in `kept`. Popularity breaks ties."""

    def __init__(
        self, log: Interactions, matrix: Floats, kept: Ints, note: str | None = None
    ) -> None:
        counts = log.popularity.users()
        super().__init__(Fixed.of(TIE_BREAK * counts / counts.max(initial=1)).arrays)
        self.matrix, self.kept, self.note = matrix, kept, note

    def encode(self, requests: Sequence[tuple[History, bool]], events: Batch) -> Encoded:
        amounts = np.concatenate([self.scores(history) for history, _ in requests])
        return self.query_vectors(requests), SparseTerm(slice(None), amounts)

    def scores(self, history: History) -> Floats:
        liked = history.weights > 0
        items = distinct(history.items[liked])
        amounts = np.zeros(len(items), np.float32)
        np.maximum.at(amounts, items.searchsorted(history.items[liked]), self.fade(history)[liked])
        places, found = locate(self.kept, items)
        scores = np.zeros(len(self.items), np.float32)
        scores[self.kept] = amounts[found] @ self.matrix[places]
        return scores

    def fade(self, history: History) -> Floats:
        """[events]: each one's recency weight. An item takes the highest of its events'."""
        return np.ones(len(history.items), np.float32)


class RecentEase(Linear):
    """EASE with a history whose weights halve with every few events back."""

    def __init__(self, log: Interactions, l2: float, half_life_events: float) -> None:
        super().__init__(log, *_solve_ease(log.liked, l2))
        self.half_life = half_life_events

    def fade(self, history: History) -> Floats:
        return halved(np.arange(len(history.items), dtype=float)[::-1], self.half_life)


class DatedEase(Linear):
    """score = (x B + 0.2 own counts) sqrt((recent users + 1) / (users + 10)), with decay.

    B is EASE on the decay of each (user, item) pair's latest event, and x is that user's row.
    """

    def __init__(self, log: Interactions, l2: float, half_life_days: float) -> None:
        self.half_life, self.now = half_life_days * DAY, log.popularity.end
        super().__init__(log, *_solve_ease(recent_likes(log, self.half_life), l2))
        recent, ever = log.popularity.users(log.popularity.half_life), log.popularity.users()
        self.trend = np.sqrt((recent + 1) / (ever + 10), dtype=np.float32)

    def fade(self, history: History) -> Floats:
        return halved(self.now - history.times, self.half_life)

    def scores(self, history: History) -> Floats:
        scores = super().scores(history)
        own = self.fade(history) ** (1 / OWN_HALF_LIFE) * (history.weights > 0)
        np.add.at(scores, history.items, OWN_WEIGHT * own)
        scores *= self.trend
        return scores


class OwnHistory(Linear):
    """score = how often the user has liked the item + popularity * its users / the top item's."""

    def __init__(self, log: Interactions, popularity: float) -> None:
        super().__init__(log, np.zeros((0, 0), np.float32), NO_ROWS)
        counts = log.popularity.users()
        self.prior = popularity * counts / counts.max(initial=1)

    def scores(self, history: History) -> Floats:
        own = np.bincount(history.items, history.weights > 0, len(self.items))
        return np.asarray(own + self.prior, np.float32)


def item_knn(log: Interactions, neighbours: int, shrink: float, pairs: int = MOST_PAIRS) -> Linear:
    """Item kNN: B holds each item's nearest others, by the cosine of their users."""
    rows, note = within_pairs(log.liked, pairs)
    return Linear(log, nearest(rows, neighbours, shrink), np.arange(log.n_items), note)


def ease(log: Interactions, l2: float) -> Linear:
    return Linear(log, *_solve_ease(log.liked, l2))


def timed_ease(log: Interactions, **settings: float) -> Linear:
    """EASE with decay, counted in days or in events, as the settings say."""
    return (DatedEase if "half_life_days" in settings else RecentEase)(log, **settings)


def order_ease(log: Interactions, l2: float, half_life_days: float) -> Linear:
    return Linear(log, *_solve_ease(recent_orders(log, half_life_days * DAY), l2))


def co_occurrence(log: Interactions, half_life_days: float, damping: float) -> Linear:
    """B_ij = G_ij / (G_ii G_jj^damping), where G counts the recent orders that hold both items."""
    gram, kept, note = dense_gram(recent_orders(log, half_life_days * DAY))
    alone = gram.diagonal() + 1e-6
    gram /= alone[:, None]
    gram /= alone**damping
    return Linear(log, gram, kept, note)


def _solve_ease(rows: sparse.csr_array, l2: float) -> tuple[Floats, Ints, str | None]:
    """Steck's EASE: with P = (X'X + l2 I)^-1, B_ij = -P_ij / P_jj and B_jj = 0."""
    gram, kept, note = dense_gram(rows)
    np.fill_diagonal(gram, gram.diagonal() + l2)
    matrix = linalg.inv(gram.T, overwrite_a=True, check_finite=False, assume_a="pos").T
    matrix /= -matrix.diagonal()
    np.fill_diagonal(matrix, 0)
    return matrix, kept, note
