"""The reranker: a network of one hidden layer, on top of the model's score s.

    score = softplus(g . c + g_0) s + v . f(W x + U c + b)

x is a candidate's features and c the request's. f is a ReLU for all units but the first, which
stays linear.
"""

import numpy as np

from nextpick.arrays import Arrays, Floats, part
from nextpick.crowd.counts import Counts
from nextpick.ranking.candidates import Candidates
from nextpick.ranking.features import Features, Inputs


class Reranker:
    """It is nothing but its named arrays, which is how a bundle stores it.

    `items` is W, `context` is [U; g] and `biases` is [b, g_0].
    """

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.features = Features(part("features", arrays))
        self._items, self._context = arrays["items"], arrays["context"]
        self._biases, self._out = arrays["biases"], arrays["out"]
        self._floors = np.append(-np.inf, np.zeros(len(self._out) - 1)).astype(np.float32)

    def score(self, candidates: Candidates, counts: Counts) -> Floats:
        """[requests, width]."""
        return self.forward(self.features.of(candidates, counts))

    def forward(self, inputs: Inputs) -> Floats:
        """Each request has matrix products of its own, so that none depends on its batch."""
        shared = np.matvec(self._context, inputs.context) + self._biases
        hidden = inputs.items @ self._items
        hidden += shared[:, None, :-1]
        gate = np.logaddexp(0, shared[:, -1:])
        scores: Floats = (
            gate * inputs.scores + np.maximum(hidden, self._floors, out=hidden) @ self._out
        )
        return scores
