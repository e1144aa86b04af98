"""Counts of pairs of items: which followed which, and which were bought together."""

from typing import NamedTuple

import numpy as np

from nextpick.arrays import Floats, Ints, best_first
from nextpick.kernels import Kernel, Matrix, Rows, RowTable, Vector

NEIGHBOURS, MOST_SOURCES = 32, 30_000
"""How many neighbours an item keeps, and how many items get any: those with the most picks."""
DOUBT = 3
"""Picks added to the denominator of a pair's share, so that little evidence gives a low one."""
FOLLOWING = np.array([1, 1 / 2, 1 / 3], np.float32)
"""What a pair counts for, by how far apart a user made its two picks."""
IN_AN_ORDER = np.ones(5, np.float32)
"""The same for two lines of an order."""


class Neighbours(NamedTuple):
    """Some items' strongest partners. The last line of each table stands for any other item."""

    sources: Ints
    """[lines]: the items' rows, ascending."""
    targets: Ints
    """[lines, neighbours]: rows, strongest first, padded with -1."""
    values: Floats
    """[lines, neighbours, 2 channels]: the shares that came after the source, then before it."""

    @classmethod
    def of(
        cls,
        previous: Ints,
        items: Ints,
        weights: Floats,
        totals: Floats,
        nearness: Floats,
        fewest: int,
    ) -> Neighbours:
        """Pairs of picks that lie near each other in their group, and occur `fewest` times or more.

        `previous` links each pick to the one before it in its group. A pair counts by its later
        pick's `weights`, [picks, channels], as a share of its source's `totals`, [items, channels].
        """
        items = items.astype(np.int32)
        picks = np.bincount(items, minlength=1).astype(float)
        sources = np.flatnonzero(picks >= fewest)
        sources = np.sort(sources[best_first(picks[sources], MOST_SOURCES)]).astype(np.int32)
        chains = _chained(previous, items, weights, len(totals))
        targets, values = _strongest(sources, *chains, totals, nearness, fewest)
        paired = np.append(targets[:-1, 0] >= 0, True)
        sources = np.append(sources, np.int32(np.iinfo(np.int32).max))
        return cls(sources[paired], targets[paired], values[paired])

    def renamed(self, rows: Ints) -> Neighbours:
        """With each item's number replaced by its entry of the ascending `rows`."""
        sources = np.append(rows[self.sources[:-1]], self.sources[-1]).astype(np.int32)
        targets = np.where(self.targets < 0, -1, rows[self.targets]).astype(np.int32)
        return Neighbours(sources, targets, self.values)

    def lines(self, rows: Ints) -> Ints:
        """The line of each of a table of rows, or -1."""
        return _lines(self.sources, rows)


@Kernel
def _lines(sources: Rows, rows: RowTable) -> Ints:
    lines = np.full(rows.shape, -1, np.int32)
    for owner in range(len(rows)):
        for place, row in enumerate(rows[owner]):
            line, span = 0, len(sources)
            while span > 1:
                line += span // 2 * (sources[line + span // 2] <= row)
                span -= span // 2
            if sources[line] == row:
                lines[owner, place] = line
    return lines


@Kernel
def _chained(
    previous: Rows, items: Rows, weights: Matrix, size: int
) -> tuple[Ints, Floats, Ints, Ints]:
    """The picks' items and weights, group after group with -1 around each. Then the picks' places
    there, item after item, and where each item's start. So `_strongest` reads memory in runs.
    """
    following, starts = np.full(len(items), -1, np.int32), np.full(size + 2, 0, np.int32)
    for pick, before in enumerate(previous):
        starts[items[pick] + 2] += 1
        if before >= 0:
            following[before] = pick
    for item in range(1, len(starts)):
        starts[item] += starts[item - 1]
    chained = np.full(2 * len(items) + 1, -1, np.int32)
    amounts = np.empty((len(chained), weights.shape[1]), np.float32)
    places, place = np.empty(len(items), np.int32), 0
    for first, before in enumerate(previous):
        if before < 0:
            pick, place = first, place + 1
            while pick >= 0:
                chained[place] = item = items[pick]
                for c in range(weights.shape[1]):
                    amounts[place, c] = weights[pick, c]
                places[starts[item + 1]] = place
                starts[item + 1] += 1
                pick, place = following[pick], place + 1
    return chained, amounts, places, starts


@Kernel
def _strongest(
    sources: Rows,
    items: Rows,
    weights: Matrix,
    places: Rows,
    starts: Rows,
    totals: Matrix,
    nearness: Vector,
    fewest: int,
) -> tuple[Ints, Floats]:
    """The `targets` and `values` of `Neighbours`.

    A pair's strength is the sum of its shares, each counting half as much as the one before.
    """
    size, channels = totals.shape
    targets = np.full((len(sources) + 1, NEIGHBOURS), -1, np.int32)
    values = np.zeros((len(sources) + 1, NEIGHBOURS, 2 * channels), np.float32)
    sums, strengths = np.zeros((size, 2 * channels), np.float32), np.zeros(size, np.float32)
    meetings, met = np.full(size, 0, np.int32), np.full(size + 1, 0, np.int32)
    for line, source in enumerate(sources):
        count, kept, best = 0, 0, targets[line]
        for pick in places[starts[source] : starts[source + 1]]:
            for backwards in range(2):
                for distance in range(len(nearness)):
                    other = pick + (distance + 1) * (1 - 2 * backwards)
                    if items[other] < 0:
                        break
                    target, later = np.uint32(items[other]), np.uint32(max(pick, other))
                    met[count] = target
                    count += meetings[target] == 0
                    meetings[target] += 1
                    for c in range(channels):
                        amount = nearness[distance] * weights[later, c]
                        sums[target, np.uint32(backwards * channels + c)] += amount
        for target in met[:count]:
            if meetings[target] >= fewest:
                strength = 0.0
                for c in range(2 * channels - 1, -1, -1):
                    sums[target, c] /= totals[source, c - channels * (c >= channels)] + DOUBT
                    strength = sums[target, c] + strength / 2
                strengths[target], place, kept = strength, kept, min(kept + 1, NEIGHBOURS)
                while place and strengths[best[place - 1]] < strengths[target]:
                    if place < NEIGHBOURS:
                        best[place] = best[place - 1]
                    place -= 1
                if place < NEIGHBOURS:
                    best[place] = target
        for place in range(kept):
            for c in range(2 * channels):
                values[line, place, c] = sums[best[place], c]
        for target in met[:count]:
            meetings[target] = 0
            for c in range(2 * channels):
                sums[target, c] = 0
    return targets, values
