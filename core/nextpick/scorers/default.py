"""The default model: NPE that knows about time, blended with three simpler signals.

    a_sj  = weight_j * 2^(-age_j / half_life_s)             event j, seen at time scale s
    n_sj  = a_sj / sqrt(sum_j a_sj + 0.3)
    c_s   = sum_j n_sj v_j                                  the context at that scale
    q     = sum_s gate_s * c_s + MLP(c_1 ... c_S)

    score_i = k (w_i . q + b_i)  +  t . trend_i
            + g log(1 + sum_sj m_s n_sj B_ji)               B: the item-item weights
            + g' log(1 + sum_sj m'_s a_sj [item_j = i])     the history itself, with repeats

An age is counted in later events, and each pause adds to it by its logarithm. So a history never
fades to nothing, however long ago it ended. Weights are relative: see `relative_weights`.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from nextpick.arrays import Arrays, Floats, Ints, part, totals
from nextpick.data.history import History
from nextpick.scorers.base import Scorer, SparseTerm

WINDOW = 512
"""How many of the latest events shape a list."""
DENSE_UP_TO = 12_000
"""The most items for which the sparse term is held as a dense array."""
SMOOTHING = 0.3
HOUR = 3600.0
NOTHING = History(np.zeros(1, np.int32), np.zeros(1), np.zeros(1, np.float32))


def age_steps(pauses: Floats, pause_age: float) -> Floats:
    """The age that each event adds to the one before, given the seconds between them.

    Steps are float32 and at least 1, so their sums in float64 are exact, whatever comes before.
    """
    steps: Floats = 1 + pause_age * np.log1p(np.abs(pauses, dtype=np.float32) / HOUR)
    return steps


def relative_weights(
    weights: Floats, starts: Ints | list[int], owners: Ints, unit: float
) -> Floats:
    """The weights of histories that begin at `starts`, each over its largest, held to [1, unit].

    `unit` is the weight of the log's usual event. In a log of purchases a visitor's first click
    then counts as the model's usual event does, and a customer's view as a third of a purchase.
    """
    if unit == 1:
        return weights
    largest = np.maximum.reduceat(weights, starts)
    relative: Floats = weights / np.minimum(np.maximum(largest, 1), unit).take(owners)
    return relative


class Blend(NamedTuple):
    """The weights of the signals, for one kind of request."""

    network: Floats
    """[]: k."""
    trend: Floats
    """[trends]: t."""
    gains: Floats
    """[2]: g and g'."""
    mixes: Floats
    """[2, scales]: m and m'."""


class Decayed(NamedTuple):
    """A batch's context events with their decayed weights, history after history."""

    items: Ints
    owners: Ints
    starts: list[int]
    """[histories + 1]."""
    raw: Floats
    """[scales, events]: a."""
    scaled: Floats
    """[scales, events]: n."""


class DefaultScorer(Scorer):
    """The formula above. `items` is [w, b, trends], and `blends` are by [repeats, in session]."""

    kind = "default"

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        self.neighbours: Ints = arrays["neighbours"]
        self.neighbour_weights: Floats = arrays["neighbour_weights"]
        self.blends = Blend(**part("blend", arrays))
        self._context, self._gates = arrays["context"], arrays["gates"]
        self._rates = (-1 / arrays["half_lives"][:, None]).astype(np.float32)
        self._pause_age = arrays["pause_age"].item()
        self._order_age = arrays["order_age"].item()
        self._visit_from = arrays["visit_from"].item()
        self._radius = arrays["radius"].item()
        self._unit = arrays["unit"].item()
        self._mlp = part("mlp", arrays)
        self._flat_blends = [weights.reshape(4, *weights.shape[2:]) for weights in self.blends]

    def knows(self, rows: Ints) -> bool:
        return bool(self._context[rows[-1], 0] or self._context[rows[-WINDOW:]].any())

    def query_vectors(self, requests: Sequence[tuple[History, bool]]) -> Floats:
        return self.encode(requests)[0]

    def encode(self, requests: Sequence[tuple[History, bool]]) -> tuple[Floats, SparseTerm | None]:
        events = self.decay([history for history, _ in requests])
        kinds = np.array([2 * repeats + (h.fresh >= self._visit_from) for h, repeats in requests])
        blends = Blend(*(weights.take(kinds, axis=0) for weights in self._flat_blends))
        k = blends.network[:, None]
        queries = np.concatenate([k * self.queries(events), k, blends.trend], axis=1)
        return queries, self._sparse(events, blends) if self.neighbours.size else None

    def decay(self, histories: Sequence[History]) -> Decayed:
        histories = [history if len(history.items) else NOTHING for history in histories]
        lengths = [min(len(history.items), WINDOW) for history in histories]
        starts, owners = [0, *accumulate(lengths)], np.arange(len(lengths)).repeat(lengths)
        items = np.concatenate([history.items[-WINDOW:] for history in histories])
        weights = np.concatenate([history.weights[-WINDOW:] for history in histories])
        raw = relative_weights(weights, starts[:-1], owners, self._unit)[None]
        if self._rates[0, 0]:
            ages = self._ages(histories, starts, owners)
            raw = raw * np.exp2(np.maximum(self._rates * ages, -40))
        else:
            # With no time to go by, this is what lets a click be felt beside a long history.
            for history, length, end in zip(histories, lengths, starts[1:], strict=True):
                if 0 < 4 * history.fresh < length:
                    raw[:, end - history.fresh : end] *= (length / history.fresh) ** 0.5 / 2
        sizes = np.sqrt(np.add.reduceat(raw, starts[:-1], axis=1) + SMOOTHING)
        return Decayed(items, owners, starts, raw, raw / sizes.take(owners, axis=1))

    def queries(self, events: Decayed) -> Floats:
        """[histories, dim]: q."""
        shares, items = events.scaled[: len(self._gates)], events.items
        contexts = np.empty((len(events.starts) - 1, *self._gates.shape), np.float32)
        for context, (start, end) in zip(contexts, pairwise(events.starts), strict=True):
            np.matmul(shares[:, start:end], self._context.take(items[start:end], axis=0), context)
        queries: Floats = (contexts * self._gates).sum(axis=1)
        if mlp := self._mlp:
            layer = np.matvec(mlp["in"], contexts.reshape(len(contexts), -1)) + mlp["in_bias"]
            switch, value = np.hsplit(layer, 2)
            queries += np.matvec(mlp["out"], np.maximum(switch, 0) * value) + mlp["out_bias"]
        if self._radius:
            queries *= self._radius / (np.sqrt(np.vecdot(queries, queries)) + 1e-6)[:, None]
        return queries

    def _ages(self, histories: Sequence[History], starts: list[int], owners: Ints) -> Floats:
        times = np.concatenate([history.times[-WINDOW:] for history in histories])
        clock = np.zeros(len(times))
        age_steps(times[1:] - times[:-1], self._pause_age).cumsum(dtype=float, out=clock[1:])
        nows = [
            clock[end - 1] + (0 if history.fresh else self._order_age)
            for history, end in zip(histories, starts[1:], strict=True)
        ]
        return np.asarray(np.array(nows).take(owners) - clock, np.float32)

    def _sparse(self, events: Decayed, blends: Blend) -> SparseTerm:
        """The terms of g and g'. `blends` has an entry for each history."""
        size, (gains, own_gains) = len(self.items), blends.gains.T
        mixes = blends.mixes.transpose(1, 2, 0).take(events.owners, axis=2)
        count, firsts = self.neighbours.shape[1], events.owners * size
        amounts = self.neighbour_weights.take(events.items, axis=0).ravel()
        amounts *= (mixes[0] * events.scaled).sum(axis=0).repeat(count)
        cells = self.neighbours.take(events.items, axis=0).ravel().astype(np.intp)
        cells += firsts.repeat(count)
        if size <= DENSE_UP_TO:
            sums = np.ones((len(gains), size), np.float32)
            np.add.at(sums.ravel(), cells, amounts)
            np.log(sums, out=sums)
            sums *= gains[:, None]
            sparse_term = SparseTerm(slice(None), sums.ravel())
        else:
            sparse_term = _saturated(cells, amounts, gains, size)
        if own_gains.any():
            own = (mixes[1] * events.raw).sum(axis=0)
            sparse_term = sparse_term.plus(_saturated(firsts + events.items, own, own_gains, size))
        return sparse_term


def _saturated(cells: Ints, amounts: Floats, gains: Floats, size: int) -> SparseTerm:
    cells, sums = totals(cells, amounts)
    return SparseTerm(cells, gains[cells // size] * np.log(1 + sums))
