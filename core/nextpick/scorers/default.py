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
from nextpick.kernels import (
    Cube,
    Kernel,
    Longs,
    Matrix,
    Rows,
    RowTable,
    Times,
    Vector,
    inlined,
    log,
)
from nextpick.scorers.base import Encoded, Scorer, SparseTerm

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
        network, trend, self._gains, self._mixes = (w.reshape(4, *w.shape[2:]) for w in self.blends)
        self._ends = np.column_stack([network, trend])
        """What follows k q in a query: k and t. Like the gains and mixes, it is by blend."""
        self._repeating = self._gains[:, 1].astype(bool).tolist()

    def knows(self, rows: Ints) -> bool:
        return bool(self._context[rows[-1], 0] or self._context[rows[-WINDOW:]].any())

    def query_vectors(self, requests: Sequence[tuple[History, bool]]) -> Floats:
        return self.encode(requests, Batch.of([history for history, _ in requests]))[0]

    def encode(self, requests: Sequence[tuple[History, bool]], events: Batch) -> Encoded:
        chosen = [2 * repeats + (h.fresh >= self._visit_from) for h, repeats in requests]
        decayed, blends = self._decayed(events), np.array(chosen)
        queries = _blended(self.queries(decayed), self._ends, blends)
        if not self.neighbours.size:
            return queries, None
        sparse_term = self._item_item(decayed, blends)
        if any(map(self._repeating.__getitem__, chosen)):
            sparse_term = sparse_term.plus(self._repeats(decayed, blends))
        return queries, sparse_term

    def influence(self, history: History, rows: Ints) -> Floats:
        """The terms of k and g, to first order and without the MLP."""
        items, _, _, scaled = self.decay([history])
        blend, (scales, dim) = int(history.fresh >= self._visit_from), self._gates.shape
        pulls = scaled[:, :scales] @ self._gates * self._context.take(items, axis=0)
        network = self._ends[blend, 0] * (pulls @ self.items[rows, :dim].T)
        found = self.neighbours.take(items, axis=0)[..., None] == rows
        sums = np.vecmat(self.neighbour_weights.take(items, axis=0), found)
        sums *= (scaled @ self._mixes[blend, 0])[:, None]
        parts: Floats = network + self._gains[blend, 0] * sums / (1 + sums.sum(axis=0))
        return parts

    def decay(self, histories: Sequence[History]) -> Decayed:
        return self._decayed(Batch.of(histories))

    def queries(self, events: Decayed) -> Floats:
        """[histories, dim]: q."""
        contexts, queries = _contexts(*events[:2], events.scaled, self._context, self._gates)
        if mlp := self._mlp:
            layer = np.matvec(mlp["in"], contexts.reshape(len(contexts), -1)) + mlp["in_bias"]
            half = layer.shape[1] // 2
            hidden = np.maximum(layer[:, :half], 0) * layer[:, half:]
            queries += np.matvec(mlp["out"], hidden) + mlp["out_bias"]
        if self._radius:
            queries *= self._radius / (np.sqrt(np.vecdot(queries, queries)) + 1e-6)[:, None]
        return queries

    def _decayed(self, events: Batch) -> Decayed:
        ageing = self._half_lives, self._pause_age, self._order_age
        return Decayed(events.items, events.starts, *_decay(*events[1:], self._unit, *ageing))

    def _item_item(self, events: Decayed, blends: Ints) -> SparseTerm:
        """The term of g."""
        context = events.items, events.starts, events.scaled, blends
        tables = self._gains, self._mixes, self.neighbours, self.neighbour_weights
        if len(self.items) <= DENSE_UP_TO:
            return SparseTerm(slice(None), _dense(*context, *tables))
        cells, amounts = _listed(*context, *tables)
        order = stable_order(cells)
        return SparseTerm(cells[order], amounts[order])

    def _repeats(self, events: Decayed, blends: Ints) -> SparseTerm:
        """The term of g'."""
        size, owners = len(self.items), np.arange(len(blends)).repeat(np.diff(events.starts))
        own = np.vecdot(self._mixes[blends[owners], 1], events.raw)
        cells, sums = totals(owners * size + events.items, own)
        return SparseTerm(cells, self._gains[blends[cells // size], 1] * np.log1p(sums))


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
def _contexts(
    items: Rows, starts: Longs, scaled: Matrix, vectors: Matrix, gates: Matrix
) -> tuple[Floats, Floats]:
    """[histories, scales, dim]: c, and [histories, dim]: its gated sum."""
    scales, dim = gates.shape
    contexts = np.zeros((len(starts) - 1, scales, dim), np.float32)
    sums = np.zeros((len(contexts), dim), np.float32)
    for owner in range(len(contexts)):
        for s in range(scales):
            for event in range(starts[owner], starts[owner + 1]):
                item, share = items[event], scaled[event, s]
                if share > NEGLIGIBLE:
                    for d in range(dim):
                        contexts[owner, s, d] += share * vectors[item, d]
            for d in range(dim):
                sums[owner, d] += gates[s, d] * contexts[owner, s, d]
    return contexts, sums


@Kernel
def _blended(queries: Matrix, ends: Matrix, blends: Longs) -> Floats:
    """[k q, k, t]."""
    dim = queries.shape[1]
    blended = np.empty((len(blends), dim + ends.shape[1]), np.float32)
    for owner, blend in enumerate(blends):
        for d in range(blended.shape[1]):
            own = ends[blend, 0] * queries[owner, d] if d < dim else ends[blend, d - dim]
            blended[owner, d] = own
    return blended


@inlined
def _share(scaled: Matrix, event: int, mixes: Cube, blend: int) -> np.float32:
    """sum_s m_s n_sj."""
    share = np.float32(0)
    for s in range(scaled.shape[1]):
        share += mixes[blend, 0, s] * scaled[event, s]
    return share


@Kernel
def _dense(
    items: Rows,
    starts: Longs,
    scaled: Matrix,
    blends: Longs,
    gains: Matrix,
    mixes: Cube,
    neighbours: RowTable,
    weights: Matrix,
) -> Floats:
    """The term of g for every cell."""
    sums = np.zeros((len(blends), len(neighbours)), np.float32)
    for owner, blend in enumerate(blends):
        for event in range(starts[owner], starts[owner + 1]):
            share, item = _share(scaled, event, mixes, blend), np.uint32(items[event])
            for k in range(neighbours.shape[1]):
                sums[owner, np.uint32(neighbours[item, k])] += share * weights[item, k]
        gain = gains[blend, 0]
        for row in range(len(neighbours)):
            sums[owner, row] = gain * log(np.float32(1) + sums[owner, row])
    return sums.reshape(-1)


@Kernel
def _listed(
    items: Rows,
    starts: Longs,
    scaled: Matrix,
    blends: Longs,
    gains: Matrix,
    mixes: Cube,
    neighbours: RowTable,
    weights: Matrix,
) -> tuple[Ints, Floats]:
    """The cells that have a term of g, in no order within a history, and that term."""
    size, width = neighbours.shape
    sums, count = np.zeros(size, np.float32), 0
    cells = np.empty(len(items) * width, np.int64)
    amounts = np.empty(len(cells), np.float32)
    for owner, blend in enumerate(blends):
        first = count
        for event in range(starts[owner], starts[owner + 1]):
            share, item = _share(scaled, event, mixes, blend), np.uint32(items[event])
            for k in range(width):
                row, amount = np.uint32(neighbours[item, k]), share * weights[item, k]
                cells[np.uint32(count)] = row
                count += (sums[row] == 0) & (amount > 0)
                sums[row] += amount
        for entry in range(first, count):
            row = np.uint32(cells[entry])
            amounts[entry] = gains[blend, 0] * log(np.float32(1) + sums[row])
            cells[entry], sums[row] = owner * size + row, 0
    return cells[:count], amounts[:count]
