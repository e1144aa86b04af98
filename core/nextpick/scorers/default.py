"""The default model: NPE that knows about time, blended with three simpler signals.

    a_sj  = weight_j * 2^(-age_j / half_life_s)             event j, seen at time scale s
    n_sj  = a_sj / sqrt(sum_j a_sj + 0.3)
    c_s   = sum_j n_sj v_j                                  the context at that scale
    q     = sum_s gate_s * c_s + MLP(c_1 ... c_S)

    score_i = k (w_i . q + b_i)  +  t . trend_i
            + g log(1 + sum_sj m_s n_sj B_ji)               B: the item-item weights
            + g' log(1 + sum_sj m'_s a_sj [item_j = i])     the history itself, with repeats

An age is counted in later events, and each pause adds to it by its logarithm. So a history never
fades to nothing, however long ago it ended. Weights are relative: each is divided by its history's
largest, held to [1, unit], where `unit` is the weight of the log's usual event. In a log of
purchases a visitor's first click then counts as a purchase does, and a customer's view as a third.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nextpick.arrays import Arrays, Floats, Ints, part, stable_order, totals
from nextpick.data.history import WINDOW, Batch, History
from nextpick.kernels import Cube, Kernel, Longs, Matrix, Rows, RowTable, Times, Vector
from nextpick.scorers.base import Scorer, SparseTerm

DENSE_UP_TO = 12_000
"""The most items for which the sparse term is held as a dense array."""
SMOOTHING = 0.3
HOUR = 3600.0
NEGLIGIBLE = 2.0**-24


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
    starts: Ints
    """[histories + 1]."""
    raw: Floats
    """[events, scales]: a."""
    scaled: Floats
    """[events, scales]: n."""


class DefaultScorer(Scorer):
    """The formula above. `items` is [w, b, trends], and `blends` are by [repeats, in session]."""

    kind = "default"

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        self.neighbours: Ints = arrays["neighbours"]
        self.neighbour_weights: Floats = arrays["neighbour_weights"]
        self.blends = Blend(**part("blend", arrays))
        self._context, self._gates = arrays["context"], arrays["gates"]
        self._half_lives = arrays["half_lives"].astype(np.float32)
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
        items, times, weights, starts, fresh, _ = Batch.of(histories)
        ageing = self._half_lives, self._pause_age, self._order_age
        return Decayed(items, starts, *_decay(times, weights, starts, fresh, self._unit, *ageing))

    def queries(self, events: Decayed) -> Floats:
        """[histories, dim]: q."""
        contexts = _contexts(*events[:2], events.scaled, self._context, len(self._gates))
        queries: Floats = (contexts * self._gates).sum(axis=1)
        if mlp := self._mlp:
            layer = np.matvec(mlp["in"], contexts.reshape(len(contexts), -1)) + mlp["in_bias"]
            switch, value = np.hsplit(layer, 2)
            queries += np.matvec(mlp["out"], np.maximum(switch, 0) * value) + mlp["out_bias"]
        if self._radius:
            queries *= self._radius / (np.sqrt(np.vecdot(queries, queries)) + 1e-6)[:, None]
        return queries

    def _sparse(self, events: Decayed, blends: Blend) -> SparseTerm:
        """The terms of g and g'. `blends` has an entry for each history."""
        size, own_gains = len(self.items), blends.gains[:, 1]
        tables = self.neighbours, self.neighbour_weights
        cells, amounts = _item_item(*events[:2], events.scaled, blends.gains, blends.mixes, *tables)
        if size <= DENSE_UP_TO:
            sparse_term = SparseTerm(slice(None), np.zeros(len(own_gains) * size, np.float32))
            sparse_term.amounts[cells] = amounts
        else:
            order = stable_order(cells)
            sparse_term = SparseTerm(cells[order], amounts[order])
        if own_gains.any():
            owners = np.arange(len(own_gains)).repeat(np.diff(events.starts))
            own = np.vecdot(blends.mixes[owners, 1], events.raw)
            cells, sums = totals(owners * size + events.items, own)
            sparse_term = sparse_term.plus(
                SparseTerm(cells, own_gains[cells // size] * np.log1p(sums))
            )
        return sparse_term


@Kernel
def _decay(
    times: Times,
    weights: Vector,
    starts: Longs,
    fresh: Longs,
    unit: float,
    half_lives: Vector,
    pause_age: float,
    order_age: float,
) -> tuple[Floats, Floats]:
    """a and n, each as [events, scales]."""
    raw = np.zeros((len(times), len(half_lives)), np.float32)
    scaled = np.zeros((len(times), len(half_lives)), np.float32)
    pauses = np.zeros(len(times), np.float32)
    for owner in range(len(fresh)):
        start, end, largest = starts[owner], starts[owner + 1], 1.0
        for event in range(start, end):
            largest = max(largest, min(weights[event], unit))
            if event > start and times[event] != times[event - 1]:
                pauses[event] = pause_age * math.log1p(abs(times[event] - times[event - 1]) / HOUR)
        # With no time to go by, this is what lets a click be felt beside a long history.
        is_lifted = half_lives[0] == np.inf and 0 < 4 * fresh[owner] < end - start
        lift = math.sqrt((end - start) / fresh[owner]) / 2 if is_lifted else 1.0
        for s in range(len(half_lives)):
            rate, total = -math.log(2) / half_lives[s], SMOOTHING
            step, share = math.exp(rate), math.exp(0.0 if fresh[owner] else rate * order_age)
            for event in range(end - 1, start - 1, -1):
                age, amount = pauses[event], weights[event] * max(share, 2.0**-40) / largest
                raw[event, s] = amount * lift if event >= end - fresh[owner] else amount
                total += raw[event, s]
                if share > 2.0**-40:
                    share *= step * math.exp(np.float32(rate * age)) if age else step
            for event in range(start, end):
                scaled[event, s] = raw[event, s] * np.float32(1 / math.sqrt(total))
    return raw, scaled


@Kernel
def _contexts(items: Rows, starts: Longs, scaled: Matrix, vectors: Matrix, scales: int) -> Floats:
    """[histories, scales, dim]: c."""
    contexts = np.zeros((len(starts) - 1, scales, vectors.shape[1]), np.float32)
    for owner in range(len(contexts)):
        for event in range(starts[owner], starts[owner + 1]):
            for s in range(scales):
                item, share = items[event], scaled[event, s]
                if share > NEGLIGIBLE:
                    for d in range(vectors.shape[1]):
                        contexts[owner, s, d] += share * vectors[item, d]
    return contexts


@Kernel
def _item_item(
    items: Rows,
    starts: Longs,
    scaled: Matrix,
    gains: Matrix,
    mixes: Cube,
    neighbours: RowTable,
    weights: Matrix,
) -> tuple[Ints, Floats]:
    """The cells that have a term of g, in no order within a history, and that term."""
    size, width = neighbours.shape
    sums, count = np.zeros(size, np.float32), 0
    cells, amounts = (
        np.empty(len(items) * width, np.int64),
        np.empty(len(items) * width, np.float32),
    )
    for owner in range(len(mixes)):
        first = count
        for event in range(starts[owner], starts[owner + 1]):
            share, item = np.float32(0), np.uint32(items[event])
            for s in range(scaled.shape[1]):
                share += mixes[owner, 0, s] * scaled[event, s]
            for k in range(width):
                row, amount = np.uint32(neighbours[item, k]), share * weights[item, k]
                cells[np.uint32(count)] = row
                count += (sums[row] == 0) & (amount > 0)
                sums[row] += amount
        for entry in range(first, count):
            row = np.uint32(cells[entry])
            amounts[entry] = gains[owner, 0] * math.log(np.float32(1) + sums[row])
            cells[entry], sums[row] = owner * size + row, 0
    return cells[:count], amounts[:count]
