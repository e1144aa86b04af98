"""How live counts enter every list, whatever was or was not learned about them.

    p_i = softmax(score / T)_i + popular * (i's share of the live picks)
                               + (the share of users who went from the latest items to i)

The score becomes T log p_i, on its old scale. So it is unchanged for an item that the crowd has not
picked, and a surge reaches the top even in a shop whose log never had one.
"""

from typing import NamedTuple

import numpy as np

from nextpick.arrays import Floats
from nextpick.crowd.counts import Counts
from nextpick.crowd.pairs import Neighbours
from nextpick.ranking.candidates import Candidates

NEARNESS = np.array([[1], [1 / 2], [1 / 4]], np.float32)
"""The weights of a history's latest items, newest first."""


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
        """Those that it draws on."""
        follows = [counts.follows] if self.after or self.before else []
        tables = follows + ([counts.together] if self.together else [])
        return [table for table in tables if len(table.sources) > 1]

    def shares(self, candidates: Candidates, counts: Counts) -> Floats:
        """[requests, width]: what the crowd adds to each candidate's probability."""
        shares: Floats = self.popular * counts.live_shares.take(counts.lines(candidates.rows))
        if self.after or self.before:
            live = np.array([self.after, 0, 0, self.before, 0, 0], np.float32)
            shares += candidates.sum_pairs(counts.follows, NEARNESS * live)
        if self.together:
            evenly = np.full((len(NEARNESS), 2), self.together, np.float32)
            shares += candidates.sum_pairs(counts.together, evenly)
        return shares / np.float32(1.01 - counts.staleness) if self.replaces else shares

    def normaliser(self, scores: Floats) -> Floats:
        """[requests, 1]: the log of the softmax's denominator."""
        logits = scores / np.float32(self.temperature)
        top = logits.max(axis=1, keepdims=True).clip(-1e4)
        total: Floats = top + np.log(np.exp(logits - top).sum(axis=1, keepdims=True) + 1e-30)
        return total

    def mixed(self, scores: Floats, shares: Floats, normaliser: Floats) -> Floats:
        heat, crowd = np.float32(self.temperature), normaliser + np.log(shares + np.float32(1e-30))
        logits = scores / heat
        top = np.maximum(logits, crowd)
        mixed = heat * (top + np.log(np.exp(logits - top) + np.exp(crowd - top)))
        return np.where(shares > 0, mixed, scores)


SLIGHT = Mixture(popular=0.3, after=0.1)
"""For a reranker that has learned from a replay, and needs a mixture only against surprises."""
