"""Counts of pairs of items: which followed which, and which were bought together."""

from typing import NamedTuple

import numpy as np

from nextpick.arrays import Floats, Ints, best_first
from nextpick.crowd.picks import previous_of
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
        links = previous, previous_of(items)
        targets, values = _strongest(sources, items, *links, weights, totals, nearness, fewest)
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
def _strongest(
    sources: Rows,
    items: Rows,
    previous: Rows,
    same_item: Rows,
    weights: Matrix,
    totals: Matrix,
    nearness: Vector,
    fewest: int,
) -> tuple[Ints, Floats]:
    """The `targets` and `values` of `Neighbours`.

    `previous` and `same_item` link each pick to the one before it, in its group and of its item.
    A pair's strength is the sum of its shares, each counting half as much as the one before.
    """
    size, channels = totals.shape
    following, last = np.full(len(items), -1, np.int32), np.full(size, -1, np.int32)
    for pick in range(len(items)):
        last[items[pick]] = pick
        if previous[pick] >= 0:
            following[previous[pick]] = pick
    targets = np.full((len(sources) + 1, NEIGHBOURS), -1, np.int32)
    values = np.zeros((len(sources) + 1, NEIGHBOURS, 2 * channels), np.float32)
    sums, strengths = np.zeros((size, 2 * channels), np.float32), np.zeros(size, np.float32)
    meetings, met = np.full(size, 0, np.int32), np.full(size, 0, np.int32)
    for line in range(len(sources)):
        pick, count, kept, best = last[sources[line]], 0, 0, targets[line]
        while pick >= 0:
            for backwards in range(2):
                other = pick
                for distance in range(len(nearness)):
                    other = previous[other] if backwards else following[other]
                    if other < 0:
                        break
                    target = items[other]
                    if not meetings[target]:
                        met[count], count = target, count + 1
                    meetings[target] += 1
                    for c in range(channels):
                        amount = nearness[distance] * weights[max(pick, other), c]
                        sums[target, backwards * channels + c] += amount
            pick = same_item[pick]
        for target in met[:count]:
            if meetings[target] >= fewest:
                strength = 0.0
                for c in range(2 * channels - 1, -1, -1):
                    sums[target, c] /= totals[sources[line], c % channels] + DOUBT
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
