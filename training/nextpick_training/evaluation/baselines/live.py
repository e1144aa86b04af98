"""The baselines of a replay: counting rules that are brought up to date before each step.

    share_i = i's share of all likings, which halve with every half-life of their age
    C_ji    = how often i came up to three likings after j, at 1 / distance, halving likewise
    score_i = (C_ai + C_bi / 2 + C_ci / 4 + prior * share_i) * share_i ^ power

a, b and c are the user's last three items. Live popularity ranks by the share alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from nextpick.arrays import Floats, Ints
from nextpick.crowd.counts import Clock
from nextpick.crowd.picks import previous_of
from nextpick.data.history import Batch, History
from nextpick.retrieval.eligibility import EligibleSet
from nextpick.scorers.base import Encoded, SparseTerm
from nextpick.scorers.default import HOUR
from nextpick.scorers.simple import Fixed
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.popularity import halved
from nextpick_training.evaluation.questions import Questions

NEARNESS = (1, 1 / 2, 1 / 4)
LEAST_SHARE = 1e-12
TYPICAL_PICKS = 2048
MOST_PAST = 2_000_000
"""How many of the past's latest likings are counted. Any older ones have long faded."""


def usual_settings(log: Interactions) -> dict[str, float]:
    """Those of the rules, from a log's pace and from how old its items are when they are picked.

    Counts should last long enough to hold some picks, and not as long as the items do.
    """
    born, picks = np.full(log.n_items, np.inf), log.window
    np.minimum.at(born, log.item, log.time)
    pace = Clock.of(picks).pace
    age = max(float(np.median(picks.time - born[picks.item])), pace) if len(picks.time) else pace
    hours = (age * TYPICAL_PICKS * pace) ** 0.5 / HOUR
    return {
        "hours": _short(hours / 8),
        "pair_hours": _short(hours),
        "prior": 10,
        "power": 0,
    }


def alternatives(name: str, value: float) -> Sequence[float]:
    """The values that a search tries in place of a setting's usual one."""
    fixed = {"prior": (1, 100), "power": (0.25, 0.5)}
    return fixed.get(name) or [_short(value * times) for times in (1 / 16, 1 / 4, 4, 16)]


def _short(value: float) -> float:
    return float(f"{value:.2g}")


class LiveRules:
    """Answers a replay's questions from the likings before each step, with any settings."""

    def __init__(self, questions: Questions) -> None:
        split = questions.replay.split
        self.questions, self._size = questions, split.past.n_items
        past, counted = split.past, split.past.weight > 0
        self._liked = np.bincount(past.item[counted], minlength=self._size) > 0
        if np.count_nonzero(counted) > MOST_PAST:
            counted &= past.time >= np.partition(past.time[counted], -MOST_PAST)[-MOST_PAST]
        logs = (past, counted), (split.future, split.future.weight > 0)
        times = np.concatenate([log.time[liked] for log, liked in logs])
        order = times.argsort(kind="stable")
        self._times = times[order]
        self._items = np.concatenate([log.item[liked] for log, liked in logs])[order]
        self._visitors = np.concatenate([log.visitor[liked] for log, liked in logs])[order]

    def popularity(self, k: int, hours: float) -> Ints:
        """[questions, k] items. `hours` is the half-life."""
        steps = zip(self.questions.by_step(), self._shares(hours), strict=True)
        return np.concatenate(
            [
                replace(queries, eligible=seen).lists(Fixed.of(shares), k)
                for queries, (shares, seen) in steps
            ]
        )

    def rules(self, k: int, hours: float, pair_hours: float, prior: float, power: float) -> Ints:
        """The same by the whole formula. `pair_hours` is the half-life of C."""
        tables = self._shares(hours), self._follows(pair_hours)
        steps = zip(self.questions.by_step(), *tables, strict=True)
        return np.concatenate(
            [
                replace(queries, eligible=seen).lists(_Rules(follows, shares, prior, power), k)
                for queries, (shares, seen), follows in steps
            ]
        )

    def _shares(self, hours: float) -> Iterator[tuple[Floats, EligibleSet]]:
        counts, seen = np.zeros(self._size), self._liked.copy()
        for kept, news, weights in self._updates(self._times, hours):
            counts = kept * counts + np.bincount(self._items[news], weights, self._size)
            seen[self._items[news]] = True
            yield counts / (counts.sum() or 1) + LEAST_SHARE, EligibleSet(seen.copy())

    def _follows(self, hours: float) -> Iterator[sparse.csr_array]:
        times, sources, targets, nearness = self._pairs
        table = sparse.csr_array((self._size, self._size))
        for kept, news, weights in self._updates(times, hours):
            cells = weights * nearness[news], (sources[news], targets[news])
            table.data *= kept
            table = table + sparse.csr_array(cells, shape=table.shape)
            yield table

    def _updates(self, times: Floats, hours: float) -> Iterator[tuple[float, slice, Floats]]:
        """For each step: what is left of the counts, the entries since, and their weights.

        Ages run to the latest entry, so that the counts do not all vanish in a pause.
        """
        first, now = 0, -np.inf
        for start, _ in self.questions.steps:
            news, before = slice(first, first := int(times.searchsorted(start))), now
            now = times[first - 1] if first else now
            kept = 0.5 ** ((now - before) / (hours * HOUR)) if now > before else 1.0
            yield kept, news, halved(now - times[news], hours * HOUR)

    @cached_property
    def _pairs(self) -> tuple[Floats, Ints, Ints, Floats]:
        """The times, ends and nearness of the pairs that any question needs, oldest first."""
        previous = np.append(previous_of(self._visitors), -1)
        earlier = np.stack([previous, previous[previous], previous[previous[previous]]], axis=1)
        asked = Batch.of(self.questions.queries.histories).latest
        later, apart = np.nonzero((earlier >= 0) & np.isin(self._items, asked)[earlier])
        sources = self._items[earlier[later, apart]]
        return self._times[later], sources, self._items[later], 1 / (apart + 1)


class _Rules(Fixed):
    def __init__(self, follows: sparse.csr_array, shares: Floats, prior: float, power: float):
        super().__init__(Fixed.of(prior * shares ** (1 + power)).arrays)
        self._follows, self._factors = follows, shares**power

    def encode(self, requests: Sequence[tuple[History, bool]], events: Batch) -> Encoded:
        latest = events.latest
        owners, places = np.nonzero(latest >= 0)
        cells = np.take(NEARNESS, places), (owners, latest[owners, places])
        recent = sparse.csr_array(cells, shape=(len(requests), len(self.items)))
        sums = (recent @ self._follows).sorted_indices().tocoo()
        amounts = (sums.data * self._factors[sums.col]).astype(np.float32)
        term = SparseTerm(sums.row.astype(np.int64) * len(self.items) + sums.col, amounts)
        return self.query_vectors(requests), term
