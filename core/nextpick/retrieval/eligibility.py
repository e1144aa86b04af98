"""The items that a list may be drawn from."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nextpick.arrays import NO_ROWS, Floats, Ints, Mask, earlier_equals
from nextpick.data.history import History

NARROW = 2048
"""Up to this many items are scanned. An index is neither faster nor reliable there."""
PROXY_STEP = 0.05
"""An added item ranks this far below its proxy, and below the last item added with that proxy."""
NO_PROXY = -100.0


class Region:
    """Trained items for an index to search among."""

    def __init__(self, mask: Mask) -> None:
        self.mask = mask
        self.share = float(np.count_nonzero(mask) / len(mask))

    @cached_property
    def bitmap(self) -> NDArray[np.uint8]:
        return np.packbits(self.mask, bitorder="little")


class EligibleSet:
    """A snapshot of the eligible items and their boosts. The last `len(proxies)` rows are added."""

    def __init__(self, mask: Mask, proxies: Ints = NO_ROWS, boosts: Floats | None = None) -> None:
        self.mask = mask
        self.proxies = proxies
        self.boosts = boosts
        self.trained = len(mask) - len(proxies)

    @cached_property
    def plain(self) -> bool:
        """Whether this is just the trained items, all of them, with no boost."""
        return self.boosts is None and not len(self.proxies) and bool(self.mask.all())

    def proxies_of(self, rows: Ints) -> Ints:
        """For each row, itself if it is trained, or else its proxy or -1."""
        if not len(self.proxies):
            return rows
        proxies = self.proxies.take(rows - self.trained, mode="clip")
        return np.where(rows < self.trained, rows, proxies)

    def sources(self, rows: Ints) -> Ints:
        """For each row, the trained row whose score it starts from."""
        return self.proxies_of(rows).clip(0) if len(self.proxies) else rows

    def as_trained(self, history: History) -> History:
        """An item added since training stands in as its proxy, or is left out if it has none."""
        if not len(self.proxies) or history.items.max(initial=0) < self.trained:
            return history
        rows = self.proxies_of(history.items)
        fresh = max(history.fresh - int(np.count_nonzero(rows < 0)), 0)
        return history._replace(items=rows, fresh=fresh).at(rows >= 0)

    def handicaps(self, rows: Ints) -> Floats:
        """What puts an added item below its proxy, or below all others if it has none."""
        offsets = self.offsets.take(rows)
        return offsets if self.boosts is None else offsets - self.boosts.take(rows)

    @cached_property
    def offsets(self) -> Floats:
        """What each row adds to its source's score: minus infinity if it is not eligible."""
        offsets = np.where(self.mask, np.float32(0), np.float32(-np.inf))
        steps = PROXY_STEP * (earlier_equals(self.proxies) + 1)
        offsets[self.trained :] += np.where(self.proxies < 0, NO_PROXY, -steps)
        return offsets if self.boosts is None else offsets + self.boosts

    @cached_property
    def regions(self) -> list[Region]:
        """The eligible items, grouped by their boost, where a group is large enough to search."""
        trained = self.mask[: self.trained]
        if self.boosts is None:
            return [Region(trained)] if np.count_nonzero(trained) > NARROW else []
        boosts = self.boosts[: self.trained]
        amounts, counts = np.unique(boosts[trained], return_counts=True)
        return [Region(trained & (boosts == amount)) for amount in amounts[counts > NARROW]]

    @cached_property
    def outside_regions(self) -> Ints:
        """The other eligible rows, which are scanned."""
        left = self.mask.copy()
        for region in self.regions:
            left[: self.trained] &= ~region.mask
        return np.flatnonzero(left)
