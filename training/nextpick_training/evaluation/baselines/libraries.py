"""Baselines fitted by implicit and scikit-learn, which the `baselines` extra installs."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from nextpick.arrays import Floats, best_first
from nextpick.data.history import History
from nextpick.scorers.base import Scorer
from nextpick_training.data.interactions import Interactions
from nextpick_training.evaluation.baselines.linear import Linear
from nextpick_training.evaluation.baselines.matrices import dense_gram

SLIM_CANDIDATES = 200
BPR_EPOCHS = 100


class Factors(Scorer):
    """score = users[u] . items[i], for a user who was trained on."""

    def query_vectors(self, requests: Sequence[tuple[History, bool]]) -> Floats:
        return self.arrays["users"][[history.user for history, _ in requests]]


def als(log: Interactions, factors: int, l2: float, confidence: float) -> Factors:
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        return _fitted(AlternatingLeastSquares(factors, l2, confidence, random_state=0), log)


def bpr(log: Interactions, factors: int, l2: float, learning_rate: float) -> Factors:
    """On one thread, because several race and would not repeat a run."""
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    model = BayesianPersonalizedRanking(
        factors, learning_rate, l2, iterations=BPR_EPOCHS, num_threads=1, random_state=0
    )
    return _fitted(model, log)


def slim(log: Interactions, l1: float, l2: float) -> Linear:
    """Each item's column is a non-negative elastic net over its nearest items by cosine."""
    from sklearn import config_context
    from sklearn.exceptions import ConvergenceWarning

    gram, kept, note = dense_gram(log.liked)
    lengths = np.sqrt(gram.diagonal()).clip(1)
    matrix = sparse.lil_array(gram.shape, dtype=np.float32)
    with (
        config_context(skip_parameter_validation=True),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        for item in range(len(kept)):
            near = np.sort(best_first(gram[item] / lengths, SLIM_CANDIDATES + 1))
            if len(near := near[near != item]):
                among = gram[np.ix_(near, near)]
                matrix[item, near] = _elastic_net(among, gram[item, near], lengths[item], l1, l2)
    return Linear(log, matrix.T.tocsr(), kept, note)


def _elastic_net(gram: Floats, products: Floats, length: float, l1: float, l2: float) -> Floats:
    """The w >= 0 that minimises |y - X w|^2 / 2 + l1 |w|_1 + l2 |w|^2 / 2, from X'X, X'y and |y|.

    Given those, the solver reads only the shape of X and the length of y, so one row stands in.
    """
    from sklearn.linear_model import enet_path

    weights: Floats = enet_path(
        np.zeros((1, len(gram)), np.float32),
        np.array([length], np.float32),
        l1_ratio=l1 / (l1 + l2),
        alphas=[l1 + l2],
        precompute=gram,
        Xy=products,
        positive=True,
        check_input=False,
        max_iter=100,
    )[1]
    return weights[:, 0]


def _fitted(model: Any, log: Interactions) -> Factors:
    model.fit(sparse.csr_matrix(log.liked), show_progress=False)
    return Factors({"users": model.user_factors, "items": model.item_factors})
