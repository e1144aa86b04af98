"""The default model: NPE that knows about time, blended with three simpler signals.

    a_sj  = weight_j * 2^(-age_j / half_life_s)             event j, seen at time scale s
    n_sj  = a_sj / sqrt(sum_j a_sj + 0.3)
    c_s   = sum_j n_sj v_j                                  the context at that scale
    q     = sum_s gate_s * c_s + MLP(c_1 ... c_S)

    score_i = k (w_i . q + b_i)  +  t . trend_i
            + g log(1 + sum_sj m_s n_sj link_ji)            what goes with the history
            + g' log(1 + sum_sj m'_s a_sj [item_j = i])     the history itself, with repeats

An age is in ticks: one for each later event, and more for each pause, by its logarithm. So a
history never fades to nothing, however long ago it ended.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nextpick.arrays import Arrays, Floats, Ints, grouped, part
from nextpick.history import History
from nextpick.scorers.base import Lift, Scorer

WINDOW = 512
"""How many of the latest events shape a list."""
DENSE_UP_TO = 16_000
SMOOTHING = 0.3
HOUR = 3600.0


def ticks(pauses: Floats, pause_ticks: float) -> Floats:
    """How far the clock moves from one event to the next, given the seconds between them."""
    moves: Floats = 1 + pause_ticks * np.log1p(pauses / HOUR)
    return moves


class Blend(NamedTuple):
    """The weights of the signals, for one kind of question."""

    network: Floats
    """[]: k."""
    trend: Floats
    """[trends]: t."""
    gains: Floats
    """[2]: g and g'."""
    mixes: Floats
    """[2, scales]: m and m'."""


class Decayed(NamedTuple):
    """The events that shape a list."""

    items: Ints
    raw: Floats
    """[scales, events]: a."""
    scaled: Floats
    """[scales, events]: n."""


class TimedScorer(Scorer):
    """`items` is [w, b, trends]. The blends are indexed by [repeats, whether a visit is on]."""

    kind = "timed"

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        self.link_items: Ints = arrays["link_items"]
        self.link_strengths: Floats = arrays["link_strengths"]
        self._context, self._gates = arrays["context"], arrays["gates"]
        self._rates = (-1 / arrays["half_lives"][:, None]).astype(np.float32)
        self._pause_ticks = arrays["pause_ticks"].item()
        self._order_ticks = arrays["order_ticks"].item()
        self._visit_from = arrays["visit_from"].item()
        self._radius = arrays["radius"].item()
        self._mlp = part("mlp", arrays)
        stored = part("blend", arrays)
        self.blends = [
            [Blend(*(stored[name][r, v] for name in Blend._fields)) for v in (0, 1)] for r in (0, 1)
        ]

    def knows(self, rows: Ints) -> bool:
        return bool(self._context[rows[-1]].any() or self._context[rows[-WINDOW:]].any())

    def encode_all(self, asks: Sequence[tuple[History, bool]]) -> Floats:
        return self.encode_with_lifts(asks)[0]

    def lift(self, history: History, repeats: bool) -> Lift | None:
        return self.encode_with_lifts([(history, repeats)])[1][0]

    def encode_with_lifts(
        self, asks: Sequence[tuple[History, bool]]
    ) -> tuple[Floats, Sequence[Lift | None]]:
        queries, lifts = np.empty((len(asks), self.items.shape[1]), np.float32), []
        dim = self._context.shape[1]
        for query, (history, repeats) in zip(queries, asks, strict=True):
            blend = self.blends[repeats][history.fresh >= self._visit_from]
            events = self.decay(history)
            query[:dim] = self.query(events) * blend.network
            query[dim], query[dim + 1 :] = blend.network, blend.trend
            lifts.append(self._lift(events, blend) if self.link_items.size else None)
        return queries, lifts

    def decay(self, history: History) -> Decayed:
        times, weights = history.times[-WINDOW:], history.weights[-WINDOW:]
        ages = np.zeros(len(times), np.float32)
        if self._rates[0, 0]:
            ages[:-1] = ticks(times[1:] - times[:-1], self._pause_ticks)[::-1].cumsum()[::-1]
            if not history.fresh:
                ages += self._order_ticks
        elif 0 < history.fresh < len(times):
            # With no time to go by, this is what lets a click be felt beside a long history.
            weights = weights.copy()
            weights[-history.fresh :] *= max((len(times) / history.fresh) ** 0.5 / 2, 1)
        raw = np.exp2(np.maximum(self._rates * ages, -40)) * weights
        scaled = raw / np.sqrt(raw.sum(axis=1, keepdims=True) + SMOOTHING)
        return Decayed(history.items[-WINDOW:], raw, scaled)

    def query(self, events: Decayed) -> Floats:
        """[dim]: q."""
        contexts = events.scaled[: len(self._gates)] @ self._context.take(events.items, axis=0)
        query: Floats = (contexts * self._gates).sum(axis=0)
        if mlp := self._mlp:
            switch, value = (mlp["in"] @ contexts.ravel() + mlp["in_bias"]).reshape(2, -1)
            query += mlp["out"] @ (np.maximum(switch, 0) * value) + mlp["out_bias"]
        return query * (self._radius / (np.sqrt(query @ query) + 1e-6)) if self._radius else query

    def _lift(self, events: Decayed, blend: Blend) -> Lift:
        linked = self.link_items.take(events.items, axis=0).ravel()
        sources = blend.mixes[0] @ events.scaled
        pull = (self.link_strengths.take(events.items, axis=0) * sources[:, None]).ravel()
        rows: Ints | slice
        if len(self.items) <= DENSE_UP_TO:
            rows, size, own = slice(None), len(self.items), events.items
        else:
            rows, places = grouped(np.concatenate([linked, events.items]))
            size, linked, own = len(rows), places[: len(linked)], places[len(linked) :]
        amounts = _saturated(linked, pull, size, blend.gains[0])
        if blend.gains[1]:
            amounts += _saturated(own, blend.mixes[1] @ events.raw, size, blend.gains[1])
        return rows, amounts


def _saturated(places: Ints, amounts: Floats, size: int, gain: float) -> Floats:
    totals = np.ones(size, np.float32)
    np.add.at(totals, places, amounts)
    return gain * np.log(totals)
