"""The crowd's counts: a pure function of a window of picks, so a replay gives what was served.

    count_h(i) = sum over the users who like i of 2^(-age / h)

Ages come from the picks' own times, and are measured in the time that the crowd usually takes to
make one pick. So the same half-lives suit a news site and a quiet shop.
"""

import copy
from collections.abc import Iterable
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from nextpick.arrays import Floats, Ints, Mask, best_first
from nextpick.crowd.pairs import DOUBT, FOLLOWING, IN_AN_ORDER, Neighbours
from nextpick.crowd.picks import Picks, previous_of
from nextpick.data.history import History
from nextpick.retrieval.eligibility import EligibleSet

HALF_LIVES = np.float32(32) * 4 ** np.arange(6, dtype=np.float32)
"""In picks: from 32 to 32,768."""
LOG_2 = np.log(np.float32(2))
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
VISIT_GAP = 1800.0
"""A pause of more seconds than this ends a visit."""
ITEM_DOUBT = 300
"""Picks added to the denominator of an item's share, so that little evidence gives a low one."""
CHANCE = 2
"""A pair in an order counts for what it has above this many times its share by chance."""


class Clock(NamedTuple):
    """The crowd's own time, read from a window of picks."""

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
        picks = trained
        if len(live.time):
            picks = trained.joined(live.at(live.shared_by(FEWEST) | ~live.liked)).latest()
        self._picks = picks = picks if picks.liked.all() else picks.at(picks.liked)
        self.is_live = bool(picks.live.any())
        self.now, self.pace, self._ages = Clock.of(picks)
        present = np.bincount(picks.item, minlength=1) > 0
        self._rows = np.append(-1, np.flatnonzero(present))
        """[lines]: the catalogue's row of each line of the tables."""
        self._line_of = np.append(present.cumsum(dtype=np.int32) * present, np.int32(0))
        self._lines = self._line_of.take(picks.item).astype(np.intp)
        self._weights = np.exp(np.maximum(self._ages * (-LOG_2 / HALF_LIVES[:, None]), -40))
        self.items = self._of_items(self._weights)
        """[half-lives, lines]: the counts."""
        scales = 1 / (self.items[RECENT].sum(axis=1) + ITEM_DOUBT)
        [self.live_shares] = self._of_items(
            [scales / len(scales) @ self._weights[RECENT] * picks.live]
        )
        """[lines]: each item's live picks, as a share of all recent picks."""
        self.staleness = float(self.live_shares.sum())
        """From 0 to 1: how far live picks have replaced those that the model was trained on."""
        shares = scales @ self.items[RECENT, 1:]
        self.popular = lru_cache(64)(partial(_most_popular, self._rows[1:], shares))
        """A cache of `_most_popular`. If it referred to `self`, outdated counts would pile up."""

    def lines(self, rows: Ints) -> Ints:
        """Where items are in the tables. Line 0 is for those that nobody has picked."""
        return self._line_of.take(rows, mode="clip")

    def in_visit(self, histories: Iterable[History]) -> Mask:
        """Which histories have only just had an event, which the model was not trained on."""
        start = self.now - VISIT_GAP
        return np.array([h.fresh > 0 and h.times.item(-1) >= start for h in histories])

    def with_pairs_of(self, other: Counts) -> Counts:
        """These counts of items, with the other's counts of pairs."""
        mixed = copy.copy(self)
        mixed.features = self.features
        mixed.follows, mixed.together, mixed.is_live = other.follows, other.together, other.is_live
        return mixed

    @cached_property
    def features(self) -> Floats:
        """[lines, 10], as logarithms: an item's share at each half-life, the ages of its first and
        last picks, and how often it opens a visit. A share with few picks leans on the next longer.
        """
        shares, times = [np.full(len(self._rows), 1e-5, np.float32)], self._picks.time
        for counts, doubt in zip(self.items[::-1], HALF_LIVES[::-1] / 4, strict=True):
            shares.append((counts + doubt * shares[-1]) / (counts.sum() + doubt))
        first, last = np.zeros_like(shares[0]), np.full_like(shares[0], 10 * HALF_LIVES[-1])
        first[self._lines[::-1]], last[self._lines] = self._ages[::-1], self._ages
        opens = (self._previous < 0) | (times - times.take(self._previous) > VISIT_GAP)
        usual = DOUBT * (int(opens.sum()) + 1) / (len(opens) + 2)
        openers = self._of_items(self._weights[2::2] * opens) + usual
        ages = first + HALF_LIVES[0], last + HALF_LIVES[0]
        columns = *shares[1:], *ages, *openers / (self.items[2::2] + DOUBT)
        return np.log(np.stack(columns, axis=1))

    @cached_property
    def follows(self) -> Neighbours:
        """Of the users who picked an item, the share who picked each neighbour next, or before.

        The channels are live picks, recent ones and all.
        """
        recent, slow = self._weights[-2:]
        weights = np.stack([recent * self._picks.live, recent, slow], axis=1)
        totals = self.items[[-2, -2, -1]].T.copy()
        found = Neighbours.of(self._previous, self._lines, weights, totals, FOLLOWING, FEWEST)
        return found.renamed(self._rows)

    @cached_property
    def together(self) -> Neighbours:
        """Of the users who ordered an item, the share whose live order had each neighbour too,
        beyond what chance would give.
        """
        picks, weights = self._picks, self._weights[-2]
        own = np.flatnonzero(picks.live & (picks.order > 0))
        orders = picks.user[own] << 32 ^ picks.order[own]  # Two users may share an order's id.
        lines = previous_of(orders), self._lines[own], weights[own, None]
        totals = self._of_items([weights * (picks.order > 0)]).T.copy()
        found = Neighbours.of(*lines, totals, IN_AN_ORDER, FEWEST)
        return _beyond_chance(found, *lines, totals).renamed(self._rows)

    @cached_property
    def _previous(self) -> Ints:
        return previous_of(self._picks.user)

    def _of_items(self, weights: Iterable[Floats]) -> Floats:
        """[channels, lines] totals of the picks' [channels, picks] weights."""
        return np.array([np.bincount(self._lines, w, len(self._rows)) for w in weights], np.float32)


def _beyond_chance(
    found: Neighbours, previous: Ints, lines: Ints, weights: Floats, totals: Floats
) -> Neighbours:
    """The best-seller correction of live orders: what goes with everything says nothing.

    By chance, an item's partners are drawn in proportion to the lines of the other orders.
    """
    ordered, pairs, before = np.bincount(lines, weights[:, 0], len(totals)), 0, previous
    for _ in IN_AN_ORDER:
        before = before[before >= 0]
        pairs, before = pairs + 2 * len(before), previous[before]
    sources, partners = found.sources.clip(max=len(totals) - 1), pairs / max(len(lines), 1)
    own, met = ordered[sources, None], found.values.sum(axis=2) * (totals[sources] + DOUBT)
    elsewhere = (ordered.sum() - own * (1 + partners)).clip(0) + DOUBT
    chance = CHANCE * own * partners * (ordered[found.targets] - met) / elsewhere
    kept = (1 - chance / met.clip(1e-9)).clip(0, 1).astype(np.float32)
    return found._replace(values=found.values * kept[..., None])


def _most_popular(rows: Ints, shares: Floats, eligible: EligibleSet, count: int) -> Ints:
    """The eligible rows that are most popular now, boosts included."""
    places = np.flatnonzero(eligible.mask[rows[rows < len(eligible.mask)]])
    rows, scores = rows[places], np.log(shares[places])
    return rows[
        best_first(scores if eligible.boosts is None else scores + eligible.boosts[rows], count)
    ]
