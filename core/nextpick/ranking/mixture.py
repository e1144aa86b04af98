"""How live counts enter every list, whatever was or was not learned about them.

    p_i = softmax(score / T)_i + popular * (i's share of the live picks)
                               + (the share of users who went from the latest items to i)

The score becomes T log p_i, on its old scale. So it is unchanged for an item that the crowd has not
picked, and a surge reaches the top even in a shop whose log never had one.
"""

import math
from typing import NamedTuple

import numpy as np

from nextpick.arrays import Floats
from nextpick.crowd.counts import Counts
from nextpick.crowd.pairs import Neighbours
from nextpick.kernels import Cube, Flags, Kernel, Matrix, OutMatrix, RowTable, Vector, log
from nextpick.ranking.candidates import Candidates

NEARNESS = np.array([1, 1 / 2, 1 / 4], np.float32)
"""The weights of a history's latest items, newest first."""
AFTER_A_VISIT = 0.05
"""What is left of those weights once the visit has ended."""


class Mixture(NamedTuple):
    """The weight of each live share, where the model's probabilities have 1."""

    popular: float = 0.0
    after: float = 0.0
    before: float = 0.0
    together: float = 0.0
    temperature: float = 1.0
    replaces: bool = False
    """Whether the model's weight fades as live picks replace those that it was trained on."""

    def tables(self, counts: Counts) -> list[Neighbours]:
        """The crowd's tables of pairs that it draws on, unless they are empty."""
        follows = [counts.follows] if self.after or self.before else []
        tables = follows + ([counts.together] if self.together else [])
        return [table for table in tables if len(table.sources) > 1]

    def shares(self, candidates: Candidates, counts: Counts) -> Floats:
        """[requests, width]: what the crowd adds to each candidate's probability."""
        shares: Floats = self.popular * counts.live_shares.take(counts.lines(candidates.rows))
        if self.after or self.before:
            pairs = candidates.pairs(counts.follows), counts.follows.values
            _add_pairs(shares, *pairs, self.after, self.before, candidates.in_visit, 1)
        if self.together:
            pairs = candidates.pairs(counts.together), counts.together.values
            _add_pairs(shares, *pairs, self.together, self.together, candidates.in_visit, 0)
        return shares / np.float32(1.01 - counts.staleness) if self.replaces else shares

    def normaliser(self, candidates: Candidates, scores: Floats) -> Floats:
        """[requests]: the log of the softmax's denominator."""
        return _log_sum_exp(scores, candidates.rows, self.temperature)

    def mixed(self, scores: Floats, shares: Floats, normaliser: Floats) -> Floats:
        """[requests, width]: T log p."""
        return _mixed(scores, shares, normaliser, self.temperature)


SLIGHT = Mixture(popular=0.3, after=0.1)
"""For a reranker that has learned from a replay, and needs a mixture only against surprises."""


@Kernel
def _add_pairs(
    shares: OutMatrix,
    pairs: RowTable,
    values: Cube,
    after: float,
    before: float,
    in_visit: Flags,
    fading: int,
) -> None:
    """Add the live shares beside each of the latest items, of which older ones may be `fading`."""
    for p in range(len(pairs)):
        owner, place, line, k = pairs[p, 0], pairs[p, 1], pairs[p, 3], pairs[p, 4]
        share = after * values[line, k, 0] + before * values[line, k, values.shape[2] // 2]
        if fading:
            share *= NEARNESS[pairs[p, 2]] * (1 if in_visit[owner] else AFTER_A_VISIT)
        shares[owner, place] += share


@Kernel
def _log_sum_exp(scores: Matrix, rows: RowTable, temperature: float) -> Floats:
    logs = np.empty(len(rows), np.float32)
    for owner in range(len(rows)):
        top, total = -1e4, 1e-30
        for place, row in enumerate(rows[owner]):
            if row >= 0:
                top = max(top, scores[owner, place] / temperature)
        for place, row in enumerate(rows[owner]):
            if row >= 0:
                total += math.exp(np.float32(scores[owner, place] / temperature - top))
        logs[owner] = top + math.log(total)
    return logs


@Kernel
def _mixed(scores: Matrix, shares: Matrix, normaliser: Vector, temperature: float) -> Floats:
    mixed = np.empty(scores.shape, np.float32)
    for owner in range(len(scores)):
        for place, score in enumerate(scores[owner]):
            mixed[owner, place] = score
            if shares[owner, place] > 0:
                logit = np.float32(max(score / temperature - normaliser[owner], -80))
                chance = math.exp(min(logit, np.float32(80))) + shares[owner, place]
                mixed[owner, place] = temperature * (normaliser[owner] + log(chance))
    return mixed
