"""Counts of pairs of items: which followed which, and which were bought together."""

from typing import NamedTuple

import numpy as np

from nextpick.arrays import Floats, Ints, best_first, earlier_equals, run_starts, stable_order

MOST_SOURCES = 30_000
"""How many items get neighbours: those with the most evidence."""


class Pairs(NamedTuple):
    """Ordered pairs of items, each with some amounts."""

    source: Ints
    target: Ints
    amounts: Floats
    """[channels, pairs]."""

    def at(self, places: Ints) -> Pairs:
        return Pairs(self.source[places], self.target[places], self.amounts.take(places, axis=1))

    def summed(self, fewest: int = 1) -> Pairs:
        """Each distinct pair that occurs at least `fewest` times, with its amounts' totals."""
        keys = self.source.astype(np.int64) * (self.target.max(initial=0) + 1) + self.target
        order = stable_order(keys)
        starts = np.flatnonzero(run_starts(keys[order]))
        sizes = np.diff(starts, append=len(keys))
        common = self.at(order[(sizes >= fewest).repeat(sizes)])
        sizes = sizes[sizes >= fewest]
        starts = sizes.cumsum() - sizes
        totals = np.add.reduceat(common.amounts, starts, axis=1)
        return Pairs(common.source[starts], common.target[starts], totals)

    def both_ways(self) -> Pairs:
        """With twice the channels: a pair's own amounts, then those of its reverse."""
        nothing = np.zeros_like(self.amounts)
        amounts = np.block([[self.amounts, nothing], [nothing, self.amounts]])
        ends = np.append(self.source, self.target), np.append(self.target, self.source)
        return Pairs(*ends, amounts).summed()


def compressed(shares: Floats) -> Floats:
    """Shares as features: in proportion up to about 1%, and by their logarithm above that."""
    return np.log1p(100 * shares)


def nearby(groups: Ints, reach: int) -> tuple[Ints, Ints, Floats]:
    """The places of all two entries up to `reach` apart within their group, and 1 / distance."""
    order = stable_order(groups)
    ordered = groups[order]
    found = [np.flatnonzero(ordered[step:] == ordered[:-step]) for step in range(1, reach + 1)]
    earlier = np.concatenate(found)
    steps = np.arange(1, reach + 1).repeat(list(map(len, found)))
    return order[earlier], order[earlier + steps], 1 / steps.astype(np.float32)


class Neighbours(NamedTuple):
    """Some items' strongest partners. The last line of each table stands for any other item."""

    sources: Ints
    """[lines]: the items' rows, ascending."""
    targets: Ints
    """[lines, neighbours]: rows, strongest first, padded with -1."""
    values: Floats
    """[lines, neighbours, channels]."""

    @classmethod
    def of(cls, pairs: Pairs, strengths: Floats, count: int) -> Neighbours:
        """The `count` strongest of each source's distinct pairs."""
        totals = np.bincount(pairs.source, strengths, 1).astype(float)
        present = np.flatnonzero(totals)
        sources = np.sort(present[best_first(totals[present], MOST_SOURCES)])
        line_of = np.full(len(totals), -1)
        line_of[sources] = np.arange(len(sources))
        strongest = stable_order(-strengths.astype(np.float32).view(np.int32))
        strongest = strongest[line_of[pairs.source[strongest]] >= 0]
        ranks = earlier_equals(pairs.source[strongest])
        pairs, ranks = pairs.at(strongest[ranks < count]), ranks[ranks < count]
        targets = np.full((len(sources) + 1, count), -1, np.int32)
        values = np.zeros((*targets.shape, len(pairs.amounts)), np.float32)
        targets[line_of[pairs.source], ranks] = pairs.target
        values[line_of[pairs.source], ranks] = pairs.amounts.T
        return cls(np.append(sources, np.iinfo(np.int32).max), targets, values)

    def lines(self, rows: Ints) -> Ints:
        """Each row's line, or -1."""
        places = self.sources.searchsorted(rows)
        return np.where(self.sources[places] == rows, places, -1)
