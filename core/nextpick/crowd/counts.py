"""The crowd's counts: a pure function of a window of picks, so a replay gives what was served.

    count_h(i) = sum over the users who like i of 2^(-age / h)

Ages come from the picks' own times, and are measured in the time that the crowd usually takes to
make one pick. So the same half-lives suit a news site and a quiet shop.
"""

import copy
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from nextpick.arrays import Floats, Ints, best_first
from nextpick.crowd.pairs import Neighbours, Pairs, compressed, nearby
from nextpick.crowd.picks import Picks
from nextpick.retrieval.eligibility import EligibleSet

HALF_LIVES = np.float32(32) * 4 ** np.arange(6, dtype=np.float32)
"""In picks: from 32 to 32,768."""
RECENT = slice(2, 5)
"""The half-lives by which an item is popular now."""
LONGEST_PAUSE = 16_384
"""The most age that a time without picks adds, so that an old log still counts beside today."""
FASTEST_PACE = 0.05
"""Seconds for a pick. A faster burst counts as simultaneous."""
WITNESSES = 10
"""How many users must reach a time for it to be now. Later picks have no age."""
FEWEST = 2
"""How many users must make a live pick, or a pair, before it counts."""
FOLLOW_REACH, ORDER_REACH = 3, 5
"""How far apart two picks of a user, or two lines of an order, still make a pair."""
NEIGHBOURS = 32
VISIT_GAP = 1800.0
"""A pause of more seconds than this ends a visit."""
ITEM_DOUBT, PAIR_DOUBT = 300, 3
"""Picks added to the denominators of shares, so that little evidence gives a low one."""


class Clock(NamedTuple):
    now: float
    pace: float
    """The usual seconds between picks."""
    ages: Floats
    """Of each pick, in paces."""

    @classmethod
    def of(cls, picks: Picks) -> Clock:
        if not len(times := picks.time):
            return cls(0.0, 1.0, np.zeros(0, np.float32))
        eighths = times[np.linspace(0, len(times) - 1, 9).astype(int)]
        pace = max(float(np.median(np.diff(eighths))) * 8 / len(times), FASTEST_PACE)
        arrivals = np.sort(np.unique(picks.user[::-1][:4096], return_index=True)[1])
        present = len(times) - 1 - arrivals[:WITNESSES][-1]
        ticks = np.minimum(np.diff(times, prepend=times[0]) / pace, LONGEST_PAUSE).cumsum()
        return cls(float(times[present]), pace, (ticks[present] - ticks).clip(0).astype(np.float32))


class Counts:
    """What a window says of items and pairs. It never changes, and threads may share it.

    `trained` is a bundle's window, and `live` that of the picks made since.
    """

    def __init__(self, trained: Picks, live: Picks) -> None:
        picks = trained.joined(live.at(live.shared_by(FEWEST) | ~live.liked)).latest()
        self._picks = picks = picks.at(picks.liked)
        self.is_live = bool(picks.live.any())
        self.now, self.pace, self._ages = Clock.of(picks)
        present = np.bincount(picks.item, minlength=1) > 0
        self._rows = np.flatnonzero(present)
        self._line_of = np.append(present.cumsum(dtype=np.int32) * present, np.int32(0))
        self._lines = self._line_of[picks.item].astype(np.intp)
        self._weights = np.exp2(np.maximum(self._ages / -HALF_LIVES[:, None], -60))
        self.items = self.of_items(self._weights)
        """[half-lives, lines]: the counts."""
        scales = 1 / (self.items[RECENT].sum(axis=1) + ITEM_DOUBT)
        self._popular = scales @ self.items[RECENT]
        self.live_shares = scales @ self.of_items(self._weights[RECENT] * picks.live) / len(scales)
        """[lines]: each item's live picks, as a share of all recent picks."""
        self.staleness = float(self.live_shares.sum())
        """From 0 to 1: how far live picks have replaced those that the model was trained on."""
        self.popular = lru_cache(64)(partial(_most_popular, self._rows, self._popular[1:]))
        """It must not refer to `self`, or outdated counts would pile up until a collection."""

    def lines(self, rows: Ints) -> Ints:
        """Where items are in the tables. Line 0 is for those that nobody has picked."""
        return self._line_of.take(rows, mode="clip")

    def with_pairs_of(self, other: Counts) -> Counts:
        mixed = copy.copy(self)
        mixed.follows, mixed.together, mixed.is_live = other.follows, other.together, other.is_live
        return mixed

    def of_items(self, weights: Floats) -> Floats:
        """[channels, lines] totals of the picks' [channels, picks] weights."""
        size = len(self._rows) + 1
        return np.array([np.bincount(self._lines, w, size) for w in weights], np.float32)

    @cached_property
    def features(self) -> Floats:
        """[lines, 10], as logarithms: an item's share at each half-life, the ages of its first and
        last picks, and how often it opens a visit. A share with few picks leans on the next longer.
        """
        shares = [np.full(len(self._popular), 1e-5, np.float32)]
        for counts, doubt in zip(self.items[::-1], HALF_LIVES[::-1] / 4, strict=True):
            shares.append((counts + doubt * shares[-1]) / (counts.sum() + doubt))
        first, last = np.zeros_like(shares[0]), np.full_like(shares[0], 10 * HALF_LIVES[-1])
        first[self._lines[::-1]], last[self._lines] = self._ages[::-1], self._ages
        earlier, later, _ = nearby(self._picks.user, 1)
        opens = np.ones(len(self._ages), np.float32)
        opens[later] = self._picks.time[later] - self._picks.time[earlier] > VISIT_GAP
        usual = PAIR_DOUBT * (opens.sum() + 1) / (len(opens) + 2)
        openers = self.of_items(self._weights[2::2] * opens) + usual
        ages = first + HALF_LIVES[0], last + HALF_LIVES[0]
        columns = *shares[1:], *ages, *openers / (self.items[2::2] + PAIR_DOUBT)
        return np.log(np.stack(columns, axis=1))

    @cached_property
    def follows(self) -> Neighbours:
        """Of the users who picked an item, the share who picked each neighbour next.

        The channels are live picks, recent ones and all, and then the same for "just before".
        Those of live picks are plain shares, and the others are `compressed`.
        """
        picks = self._picks
        earlier, later, nearness = nearby(picks.user, FOLLOW_REACH)
        fast, slow = self._weights[-2:].take(later, axis=1) * nearness
        amounts = np.array([fast * picks.live[later], fast, slow])
        pairs = Pairs(self._lines[earlier], self._lines[later], amounts).summed(FEWEST).both_ways()
        follows = self._neighbours(pairs, self.items[[-2, -2, -1] * 2])
        follows.values[..., [1, 2, 4, 5]] = compressed(follows.values[..., [1, 2, 4, 5]])
        return follows

    @cached_property
    def together(self) -> Neighbours:
        """Of the users who ordered an item, the share whose live order had each neighbour too."""
        picks, weights = self._picks, self._weights[-2]
        lines = np.flatnonzero(picks.live & (picks.order > 0))
        earlier, later, _ = nearby(picks.order[lines] ^ picks.user[lines], ORDER_REACH)
        a, b = lines[np.append(earlier, later)], lines[np.append(later, earlier)]
        pairs = Pairs(self._lines[a], self._lines[b], weights[None, a]).summed(FEWEST)
        return self._neighbours(pairs, self.of_items(weights[None] * (picks.order > 0)))

    def _neighbours(self, pairs: Pairs, totals: Floats) -> Neighbours:
        shares = pairs.amounts / (totals.take(pairs.source, axis=1) + PAIR_DOUBT)
        strengths = 0.5 ** np.arange(len(shares)) @ shares
        ends = self._rows[pairs.source - 1], self._rows[pairs.target - 1]
        return Neighbours.of(Pairs(*ends, shares), strengths, NEIGHBOURS)


def _most_popular(rows: Ints, shares: Floats, eligible: EligibleSet, count: int) -> Ints:
    """The eligible rows that are most popular now, boosts included."""
    places = np.flatnonzero(eligible.mask[rows[rows < len(eligible.mask)]])
    rows, scores = rows[places], np.log(shares[places])
    return rows[
        best_first(scores if eligible.boosts is None else scores + eligible.boosts[rows], count)
    ]
