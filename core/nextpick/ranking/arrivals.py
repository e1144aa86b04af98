"""When each item arrived in the shop, and the newest items of an eligible set."""

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from nextpick.arrays import NO_ROWS, Floats, Ints, best_first, part
from nextpick.bundle.format import Bundle
from nextpick.data.catalogue import Catalogue
from nextpick.data.history import Histories
from nextpick.retrieval.eligibility import EligibleSet
from nextpick.retrieval.scan import Ranked

DAY = 86400.0


def first_picks(items: Ints, times: Floats, size: int) -> Floats:
    """[size]: the time of each row's first event, or NaN."""
    firsts = np.full(size, np.inf)
    np.minimum.at(firsts, items, times)
    return np.where(np.isinf(firsts), np.nan, firsts)


class Arrivals:
    """An item arrived when the catalogue first offered it or, failing that, at its first event."""

    def __init__(self, bundle: Bundle, catalogue: Catalogue) -> None:
        self._arrays, self._card, self._catalogue = bundle.arrays, bundle.manifest.card, catalogue
        self._newest = WeakKeyDictionary[EligibleSet, tuple[int, Ints, Floats]]()

    def newest(self, eligible: EligibleSet, count: int) -> Ranked:
        """The best `count` rows by -log(1 + days behind the newest), and their boosts."""
        depth, rows, scores = self._newest.get(eligible, (0, NO_ROWS, np.zeros(0)))
        if depth < count:
            rows = np.flatnonzero(eligible.mask)[::-1]
            times = self._times(rows)
            scores = 0 - np.log1p((times.max(initial=0) - times) / DAY)
            if eligible.boosts is not None:
                scores += eligible.boosts[rows]
            order = best_first(scores, depth := max(2 * count, 256))
            rows, scores = rows[order], scores[order].round(5)
            self._newest[eligible] = depth, rows, scores
        return rows[:count], scores[:count]

    def _times(self, rows: Ints) -> Floats:
        """An item that only the crowd has brought in is as new as the model. Unknown is 0."""
        catalogue = self._catalogue
        picked = self._first_picks.take(rows, mode="clip")
        picked[(rows >= catalogue.trained) & ~catalogue.offered[rows]] = (
            self._card.created.timestamp()
        )
        offered = catalogue.first_offered[rows]
        return np.nan_to_num(np.where(np.isnan(offered), picked, offered))

    @cached_property
    def _first_picks(self) -> Floats:
        """[trained + 1]. Format 1 did not note them, and has only the events of users with ids."""
        firsts = self._arrays.get("first_picks")
        if firsts is None:
            events = Histories(part("histories", self._arrays))
            firsts = first_picks(events.items, events.times, self._catalogue.trained)
        return np.append(firsts if self._card.dated else firsts * np.nan, np.nan)
