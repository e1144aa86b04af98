"""The paper's NPE: score = w_i . (h_u + f(sum of v_j over the n liked items / n^power)) + b_i."""

from collections.abc import Callable, Sequence

import numpy as np

from nextpick.arrays import Arrays, Floats, Ints, distinct
from nextpick.data.history import History
from nextpick.scorers.base import Scorer

ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "none": np.positive,
    "tanh": np.tanh,
    "relu": lambda x: x.clip(0),
}


class NpeScorer(Scorer):
    """The formula above. `items` is [w_i, b_i], `contexts` v_j, and `users` h_u, then the mean."""

    kind = "npe"
    published = True

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        self._users, self._contexts = arrays["users"], arrays["contexts"]
        self._activation = list(ACTIVATIONS.values())[arrays["activation"].item()]
        self._power = arrays["power"].item()

    @classmethod
    def of(
        cls, users: Floats, items: Floats, contexts: Floats, activation: str, power: float
    ) -> NpeScorer:
        shape = {
            "activation": np.array([list(ACTIVATIONS).index(activation)]),
            "power": np.array([power]),
        }
        return cls({"users": users, "items": items, "contexts": contexts, **shape})

    def knows(self, rows: Ints) -> bool:
        return bool(self._contexts[rows[-64:]].any())

    def query_vectors(self, requests: Sequence[tuple[History, bool]]) -> Floats:
        queries = np.ones((len(requests), self.items.shape[1]), np.float32)
        for query, (history, _) in zip(queries, requests, strict=True):
            liked = distinct(history.items[history.weights > 0])
            context = self._contexts.take(liked, axis=0).sum(axis=0)
            context /= max(len(liked), 1) ** self._power
            query[:-1] = self._users[history.user] + self._activation(context)
        return queries
