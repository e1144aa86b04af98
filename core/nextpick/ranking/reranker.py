"""The reranker: a network of one hidden layer, on top of the model's score s.

    score = softplus(g . c + g_0) s + v . f(W x + U c + b)

x is a candidate's features and c the request's. f is a ReLU for all units but the first, which
stays linear.
"""

import numpy as np

from nextpick.arrays import Arrays, Floats, part
from nextpick.crowd.counts import Counts
from nextpick.ranking.candidates import Candidates
from nextpick.ranking.features import REPEAT_FEATURES, Features, Inputs


class Reranker:
    """The formula above. Like a scorer, it is nothing but named arrays, which a bundle stores.

    `items` is W, `context` is [U; g], `biases` is [b, g_0] and `out` is v. Each has two sets of
    weights: for a user between visits, and for one in the middle of a visit.
    """

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.features = Features(part("features", arrays))
        self._weights = [arrays[name] for name in ("items", "context", "biases", "out")]
        self._floors = np.zeros(arrays["out"].shape[1], np.float32)
        self._floors[0] = -np.inf

    def score(self, candidates: Candidates, counts: Counts) -> Floats:
        """[requests, width]."""
        return self.forward(self.features.of(candidates, counts))

    def forward(self, inputs: Inputs) -> Floats:
        """Each request has matrix products of its own, so that none depends on its batch."""
        items, context, biases, out = (w.take(inputs.in_visit, axis=0) for w in self._weights)
        shared = np.matvec(context, inputs.context) + biases
        hidden = inputs.items @ items[:, :-REPEAT_FEATURES]
        if inputs.repeats is not None:
            hidden += inputs.repeats @ items[:, -REPEAT_FEATURES:]
        hidden += shared[:, None, :-1]
        np.maximum(hidden, self._floors, out=hidden)
        scores: Floats = np.logaddexp(0, shared[:, -1:]) * inputs.scores + np.matvec(hidden, out)
        return scores
