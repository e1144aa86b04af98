"""GMF, MLP and NeuMF: score = p_u . q_i + tower(user's half + item's half) + bias.

These models have no vector for a visitor, and none that a click would change, so one is folded
in: the average user's vector plus the `tastes` of their items. An item's taste is the mean offset
of its users' vectors from that average.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nextpick.arrays import Arrays, Floats, Ints, distinct, part
from nextpick.data.history import History
from nextpick.scorers.base import Scorer

BLOCK = 2048
"""How many items pass through the tower at once."""
FOLDED = 50
"""How many of the latest events are folded in."""
FRESH_SHARE = 0.75
"""The most that a known user's fresh events can count for, beside their trained vector."""


class Weights(NamedTuple):
    """A trained network. GMF has no tower (H = 0), and MLP no factors (D = 0)."""

    users: Floats
    """[users, D + H]: p_u times GMF's output weights, then the user's half of the first layer."""
    factors: Floats
    """[items, D]: q_i."""
    halves: Floats
    """[items, H]: the item's half of the first layer."""
    layers: Sequence[tuple[Floats, Floats]]
    """The [outputs, inputs] weights and the biases of each later layer. The last has one output."""
    bias: float = 0.0


class NcfScorer(Scorer):
    """The scorer of all three. A query is [p_u, 1, the user's half], and an item [q_i, the rest].

    That rest is exact without a tower. With one it is the average user's, and only for retrieval.
    """

    kind = "ncf"
    published = True

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        self._dim = self.items.shape[1] - 1
        self._users, self._tastes = arrays["users"], arrays["tastes"]
        self._halves, self._average = arrays["halves"], arrays["average"]
        self._bias = arrays["bias"].item()
        self._layers = [
            (arrays[f"weights.{k}"], arrays[f"biases.{k}"])
            for k in range(len(part("weights", arrays)))
        ]
        self.searchable = self._dim > 0

    @classmethod
    def of(cls, weights: Weights, average: Floats, tastes: Floats) -> NcfScorer:
        """`average` is a row like those of `weights.users`, and `tastes` has one for each item."""
        items = np.pad(weights.factors, ((0, 0), (0, 1)))
        arrays = {"items": items, "users": weights.users, "halves": weights.halves}
        arrays |= {"average": average, "tastes": tastes, "bias": np.array([weights.bias])}
        for k, (matrix, biases) in enumerate(weights.layers):
            arrays |= {f"weights.{k}": matrix, f"biases.{k}": biases}
        scorer = cls(arrays)
        items[:, -1] = scorer._rest(average[scorer._dim :], weights.halves, _all_at_once)
        return scorer

    def knows(self, rows: Ints) -> bool:
        return bool(self._tastes[rows[-FOLDED:]].any())

    def query_vectors(self, requests: Sequence[tuple[History, bool]]) -> Floats:
        users = np.array([self._user(history) for history, _ in requests], np.float32)
        return np.insert(users, self._dim, 1.0, axis=1)

    def match(self, queries: Floats, rows: Ints | slice) -> Floats:
        if not self._layers:
            return super().match(queries, rows)
        scores: Floats = queries[:, : self._dim] @ self.items[rows, :-1].T
        halves = self._halves[rows]
        for row, query in zip(scores, queries, strict=True):
            row += self._rest(query[self._dim + 1 :], halves, _all_at_once)
        return scores

    def match_pairs(self, queries: Floats, owners: Ints, rows: Ints) -> Floats:
        own = queries.take(owners, axis=0)
        products: Floats = np.vecdot(self.items[rows, :-1], own[:, : self._dim])
        return products + self._rest(own[:, self._dim + 1 :], self._halves[rows], np.matvec)

    def _rest(
        self, user_half: Floats, halves: Floats, multiply: Callable[[Floats, Floats], Floats]
    ) -> Floats:
        """The bias and the tower's output for each of `halves`, with one user's half or each's."""
        scores = np.full(len(halves), self._bias, np.float32)
        users = np.broadcast_to(user_half, halves.shape)
        for start in range(0, len(halves) if self._layers else 0, BLOCK):
            z: Floats = halves[start : start + BLOCK] + users[start : start + BLOCK]
            for matrix, biases in self._layers:
                z = multiply(matrix, np.maximum(z, 0, out=z))
                z += biases
            scores[start : start + BLOCK] += z[:, 0]
        return scores

    def _user(self, history: History) -> Floats:
        known = history.user >= 0
        if known and not history.fresh:
            return np.asarray(self._users[history.user])
        latest = slice(-min(history.fresh if known else FOLDED, FOLDED), None)
        liked = distinct(history.items[latest][history.weights[latest] > 0])
        folded: Floats = self._average + self._tastes[liked].sum(axis=0) / max(len(liked), 1) ** 0.5
        if not known:
            return folded
        share = FRESH_SHARE * len(liked) / (len(liked) + 1)
        return np.asarray((1 - share) * self._users[history.user] + share * folded)


def _all_at_once(matrix: Floats, vectors: Floats) -> Floats:
    """`np.matvec` by one matrix product: faster, but a row's last digits depend on its place."""
    products: Floats = vectors @ matrix.T
    return products
