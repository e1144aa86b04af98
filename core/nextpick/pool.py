"""The items that a list may be drawn from."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nextpick.arrays import NO_ROWS, Floats, Ints, Mask, earlier_equals

NARROW = 2048
"""Up to this many items are scored one by one. An index is neither faster nor reliable there."""
TWIN_STEP = 0.05
"""An added item ranks this far below its twin, and below the last item added with that twin."""
NO_TWIN = -100.0


class Region:
    """Trained items for an index to search among."""

    def __init__(self, mask: Mask) -> None:
        self.mask = mask
        self.share = float(np.count_nonzero(mask) / len(mask))

    @cached_property
    def bitmap(self) -> NDArray[np.uint8]:
        return np.packbits(self.mask, bitorder="little")


class Pool:
    """A snapshot of the eligible items and their boosts. The last `len(twins)` rows are added."""

    def __init__(self, mask: Mask, twins: Ints = NO_ROWS, boosts: Floats | None = None) -> None:
        self.mask = mask
        self.twins = twins.copy()
        self.boosts = boosts
        self.trained = len(mask) - len(twins)

    @cached_property
    def plain(self) -> bool:
        """Whether this is just the trained items, all of them, with no boost."""
        return self.boosts is None and not len(self.twins) and bool(self.mask.all())

    @cached_property
    def rows(self) -> Ints:
        return np.flatnonzero(self.mask)

    @cached_property
    def sources(self) -> Ints:
        """For each row, the trained row whose score it starts from."""
        return np.concatenate([np.arange(self.trained), self.twins.clip(0)], dtype=np.int32)

    @cached_property
    def offsets(self) -> Floats:
        """What each row adds to that score: minus infinity if it is not eligible."""
        offsets = np.where(self.mask, np.float32(0), np.float32(-np.inf))
        offsets[self.trained :] -= TWIN_STEP * (earlier_equals(self.twins) + 1)
        offsets[self.trained :][self.twins < 0] += NO_TWIN
        return offsets if self.boosts is None else offsets + self.boosts

    @cached_property
    def plan(self) -> tuple[Ints, list[Region]]:
        """The rows to score one by one, and regions of equal boost that hold all the others."""
        direct = self.mask.copy()
        trained = self.mask[: self.trained]
        if self.boosts is None:
            levels = [trained] if np.count_nonzero(trained) > NARROW else []
        else:
            boosts = self.boosts[: self.trained]
            amounts, counts = np.unique(boosts[trained], return_counts=True)
            levels = [trained & (boosts == amount) for amount in amounts[counts > NARROW]]
        for level in levels:
            direct[: self.trained] &= ~level
        return np.flatnonzero(direct), [Region(level) for level in levels]
