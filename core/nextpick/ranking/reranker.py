"""The reranker: a network of one hidden layer, on top of the model's score s.

    score = softplus(g . c + g_0) s + v . f(W x + U c + b)

x is a candidate's features and c the request's. f is a ReLU for all units but the first, which
stays linear.
"""

import math

import numpy as np

from nextpick.arrays import Arrays, Floats, part
from nextpick.crowd.counts import Counts
from nextpick.kernels import Cube, Flags, Kernel, Matrix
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
        parts = np.split(arrays["items"], [-REPEAT_FEATURES], axis=1)
        self._items, self._repeats = (weights.copy() for weights in parts)
        self._weights = [arrays[name].copy() for name in ("context", "biases", "out")]

    def score(self, candidates: Candidates, counts: Counts) -> Floats:
        """[requests, width]."""
        return self.forward(self.features.of(candidates, counts))

    def forward(self, inputs: Inputs) -> Floats:
        """Each request has matrix products of its own, so that none depends on its batch."""
        hidden = inputs.items @ self._items.take(inputs.in_visit, axis=0)
        if inputs.repeats is not None:
            hidden += inputs.repeats @ self._repeats.take(inputs.in_visit, axis=0)
        return _output(hidden, inputs.scores, inputs.context, inputs.in_visit, *self._weights)


@Kernel
def _output(
    hidden: Cube,
    scores: Matrix,
    context: Matrix,
    in_visit: Flags,
    weights: Cube,
    biases: Matrix,
    out: Matrix,
) -> Floats:
    """The formula, given W x."""
    output, shared = np.empty(scores.shape, np.float32), np.empty(biases.shape[1], np.float32)
    floors = np.zeros(out.shape[1], np.float32)
    floors[0] = -np.inf
    for owner in range(len(scores)):
        kind = int(in_visit[owner])
        for unit in range(len(shared)):
            total = biases[kind, unit]
            for c in range(context.shape[1]):
                total += weights[kind, unit, c] * context[owner, c]
            shared[unit] = total
        gate = np.float32(max(shared[-1], 0) + math.log1p(math.exp(-abs(shared[-1]))))
        for place in range(scores.shape[1]):
            total = gate * scores[owner, place]
            for unit in range(len(floors)):
                value, floor = hidden[owner, place, unit] + shared[unit], floors[unit]
                total += out[kind, unit] * (value if value > floor else floor)
            output[owner, place] = total
    return output
