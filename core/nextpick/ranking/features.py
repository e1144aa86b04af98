"""The reranker's features. Training, evaluation and requests all get them from `Features.of`.

Each comes from the request's history, the crowd's counts at its moment, or statistics of the log
as it stood at the training. So none can see past its own moment.
"""

import math
from typing import NamedTuple

import numpy as np

from nextpick.arrays import Arrays, Floats, Mask, part
from nextpick.crowd.counts import VISIT_GAP, Counts
from nextpick.crowd.pairs import Neighbours
from nextpick.data.history import LATEST, WINDOW
from nextpick.kernels import (
    Cube,
    Flags,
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
from nextpick.ranking.candidates import Candidates

DECAYS = np.exp2(np.arange(WINDOW)[:, None] / [-0.3, -4, -150]).astype(np.float32)
"""[age in events, scales]: the last item, the last few, and most of a history."""
SCALES = DECAYS.shape[1]
FADED = 0.002
"""An event that would add less than this share to a mean ends it."""
HABITS = 4
"""How many of the items' statistics, such as price, are also averaged over a history."""
LOWEST_SCORE = -12.0
"""The furthest below the best that the model's score is told apart."""
DAY, LONGEST_GAP = 86400.0, 90.0
"""A longer absence, in days, tells no more."""
REPEAT_FEATURES = 14


class Inputs(NamedTuple):
    scores: Floats
    """[requests, width]: the model's exact score, less the best one."""
    items: Floats
    """[requests, width, features]. The first is that score."""
    context: Floats
    """[requests, features]: those that all of a request's candidates share."""
    in_visit: Mask
    """[requests]: whether the user has only just picked something."""
    repeats: Floats | None
    """[requests, width, REPEAT_FEATURES] more, or None if they would all be zeros."""


class Features:
    """A log's statistics of items, and the function that makes the reranker's inputs with them.

    `statistics` is [items, S], with the `HABITS` first. The `tastes` of a history's items,
    [items, 2 D + HABITS], are summed and compared with a candidate's `traits`, [items, 2, D]: by
    text, and by who picks it. `follows` is what followed what in the whole log. The tables have
    a last row of zeros, for an item that the model cannot score.
    """

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.dated = bool(arrays["dated"].item())
        """Whether they are of a log with dates. If not, times and the crowd say nothing."""
        self.follows = Neighbours(**part("follows", arrays))
        self._statistics, self._tastes = arrays["statistics"], arrays["tastes"]
        self._traits = arrays["traits"]

    def of(self, candidates: Candidates, counts: Counts) -> Inputs:
        events, rows, proxies = candidates.events, candidates.rows, candidates.proxies
        lines = counts.lines(rows)
        if len(candidates.eligible.proxies):  # Until it is picked, an item has its proxy's counts.
            lines = np.where((lines > 0) | (proxies < 0), lines, counts.lines(proxies))
        history = candidates.eligible.proxies_of(events.items), events.weights, events.starts
        tastes = _tastes(*history, DECAYS, self._tastes)
        scores, items = _items(
            *(candidates.scores, candidates.best, lines, counts.features),
            *(proxies, self._statistics, tastes, self._traits),
            *(candidates.pairs(counts.follows), counts.follows.values),
            *(candidates.pairs(self.follows), self.follows.values),
        )
        matrix, allowed = candidates.matrix, np.array(candidates.matrix.repeats)
        moment = counts.now * self.dated, counts.staleness, int(matrix.scorer.is_fixed)
        context, gaps = _context(
            events.times, events.starts, events.fresh, allowed, tastes, *moment
        )
        repeats = _repeats(candidates, allowed, gaps, self.dated) if any(matrix.repeats) else None
        return Inputs(scores, items, context, candidates.in_visit, repeats)


def _repeats(candidates: Candidates, allowed: Mask, gaps: Floats, dated: bool) -> Floats:
    """How often, how lately and how regularly the user has picked each candidate before."""
    features, events = np.zeros((*candidates.shape, REPEAT_FEATURES), np.float32), candidates.events
    owners, starts, times = events.owners, events.starts, events.times
    visits = (np.abs(np.diff(times, prepend=times[:1])) > VISIT_GAP * dated).cumsum()
    # Each event's age, in visits and in days.
    visits = visits[starts[owners + 1] - 1] - visits
    days = ((times[starts[owners + 1] - 1] - times) * (dated / DAY) + gaps[owners]).clip(0, 400)
    places = candidates.places(owners, events.items)
    found = np.flatnonzero((places >= 0) & (events.weights > 0) & allowed[owners])
    cells, first, inverse = np.unique(places[found], return_index=True, return_inverse=True)
    first, last = found[first], np.zeros(len(cells), np.intp)
    last[inverse] = found
    ages = np.array([0 * visits, visits, visits / 4, days / 20, days / 100])[:, found]
    picks, *decayed = (np.bincount(inverse, 0.5**age, len(cells)) for age in ages)
    weight = np.bincount(inverse, events.weights[found], len(cells)) / picks
    oldest = starts[owners[last]]
    cycle, all_visits = np.abs(days[first] - days[last]) / (picks - 1).clip(1), visits[oldest] + 1
    amounts = (
        *(picks > 0, picks, *decayed, weight, picks / all_visits, all_visits),
        *(visits[last], days[last], cycle, days[last] / (cycle + 7), days[oldest] / all_visits),
    )
    features.reshape(-1, REPEAT_FEATURES)[cells] = np.log1p(np.array(amounts).T)
    return features


@Kernel
def _context(
    times: Times,
    starts: Longs,
    fresh: Longs,
    repeats: Flags,
    tastes: Cube,
    now: float,
    staleness: float,
    cold: int,
) -> tuple[Floats, Floats]:
    """The features of each request, and the days since its history's last event."""
    context, gaps = np.zeros((len(fresh), 8 + HABITS), np.float32), np.zeros(len(fresh), np.float32)
    for owner in range(len(fresh)):
        length = starts[owner + 1] - starts[owner]
        gap = min(max(now - times[starts[owner + 1] - 1], 0) / DAY, LONGEST_GAP) if length else 0.0
        asked = 1.0 * cold, staleness, 1.0 * repeats[owner], 1.0 * (length == 0)
        for c, amount in enumerate((*asked, 1.0 * length, 1.0 * fresh[owner], gap, 24 * 60 * gap)):
            context[owner, c] = math.log1p(amount)
        for c in range(-HABITS, 0):
            context[owner, c] = tastes[owner, -1, c]
        gaps[owner] = gap
    return context, gaps


@Kernel
def _tastes(items: Rows, weights: Vector, starts: Longs, decays: Matrix, table: Matrix) -> Floats:
    """[histories, scales, width]: the mean of the liked items' lines, at each scale."""
    means = np.zeros((len(starts) - 1, decays.shape[1], table.shape[1]), np.float32)
    for owner in range(len(means)):
        end = starts[owner + 1]
        for s in range(decays.shape[1]):
            total = np.float32(1e-6)
            for age in range(end - starts[owner]):
                item, share = items[end - 1 - age], decays[age, s]
                if share < FADED * total:
                    break
                if weights[end - 1 - age] > 0:
                    total += share
                    for d in range(table.shape[1]):
                        means[owner, s, d] += share * table[item, d]
            for d in range(table.shape[1]):
                means[owner, s, d] /= total
    return means


@Kernel
def _items(
    scores: Matrix,
    best: Vector,
    lines: RowTable,
    crowd: Matrix,
    rows: RowTable,
    statistics: Matrix,
    tastes: Cube,
    traits: Cube,
    live_pairs: RowTable,
    live_shares: Cube,
    slow_pairs: RowTable,
    slow_shares: Cube,
) -> tuple[Floats, Floats]:
    """The `scores` and `items` of `Inputs`."""
    width = 1 + crowd.shape[1] + statistics.shape[1] + 2 * SCALES
    width += LATEST * (live_shares.shape[2] + slow_shares.shape[2])
    out = np.zeros((*rows.shape, width), np.float32)
    below = np.empty(rows.shape, np.float32)
    for owner in range(len(rows)):
        for place, row in enumerate(rows[owner]):
            score = LOWEST_SCORE if row < 0 else scores[owner, place] - best[owner]
            below[owner, place] = out[owner, place, 0] = max(score, LOWEST_SCORE)
    column = _write_rows(out, 1, crowd, lines)
    column = _write_rows(out, column, statistics, rows)
    column = _write_pairs(out, column, live_pairs, live_shares)
    column = _write_pairs(out, column, slow_pairs, slow_shares)
    _write_likeness(out, column, tastes, traits, rows)
    return below, out


@inlined
def _write_rows(out: Cube, column: int, table: Matrix, rows: RowTable) -> int:
    """Write each candidate's row of a table from a `column` on, and return the next column."""
    for owner in range(len(rows)):
        for place in range(rows.shape[1]):
            row = rows[owner, place]
            for c in range(table.shape[1]):
                out[owner, place, np.uint32(column + c)] = table[row, c]
    return column + len(table[0])


@inlined
def _write_pairs(out: Cube, column: int, pairs: RowTable, shares: Cube) -> int:
    """The same for each candidate's shares beside each of the latest items: in proportion up to
    about 1%, and by their logarithm above that.
    """
    channels = len(shares[0, 0])
    for p in range(len(pairs)):
        owner, place, line, k = pairs[p, 0], pairs[p, 1], pairs[p, 3], pairs[p, 4]
        for c in range(channels):
            feature = log(np.float32(1) + np.float32(100) * shares[line, k, c])
            out[owner, place, np.uint32(column + pairs[p, 2] * channels + c)] = feature
    return column + LATEST * channels


@inlined
def _write_likeness(out: Cube, column: int, tastes: Cube, traits: Cube, rows: RowTable) -> None:
    """Each candidate's two traits, times the direction of the matching taste at each scale."""
    rank = traits.shape[2]
    directions = np.empty((SCALES, rank), np.float32)
    for owner in range(len(rows)):
        for kind in range(2):
            for s in range(SCALES):
                square = np.float32(1e-12)
                for d in range(rank):
                    square += tastes[owner, s, kind * rank + d] ** 2
                for d in range(rank):
                    directions[s, d] = tastes[owner, s, kind * rank + d] / np.sqrt(square)
            for place in range(rows.shape[1]):
                row, first = rows[owner, place], column + kind * SCALES
                last = few = most = np.float32(0)
                for d in range(rank):
                    last += directions[0, d] * traits[row, kind, d]
                    few += directions[1, d] * traits[row, kind, d]
                    most += directions[2, d] * traits[row, kind, d]
                out[owner, place, first], out[owner, place, first + 1] = last, few
                out[owner, place, first + 2] = most
