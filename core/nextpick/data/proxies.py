"""Proxies: for an item that a model does not know, the known item that is nearest in content."""

import numpy as np

from nextpick.arrays import NO_ROWS, Floats, Ints, run_starts, totals
from nextpick.data.content import idf, terms
from nextpick.data.items import Item, attribute_facet
from nextpick.data.packed import PackedItems

CANDIDATES, DEPTHS = 60_000, (4, 2000)
"""Proxies are sought among the most popular items with each term: about so many in all, and
between these many for a term."""


class ProxyFinder:
    """Seeks among a bundle's items. A proxy is one of its rows, or -1 if nothing is alike."""

    def __init__(self, bundle: PackedItems, popularity: Floats) -> None:
        self._bundle, self._popularity = bundle, popularity

    def of_item(self, fields: Item) -> int:
        wanted = np.fromiter(map(self._bundle.facets.find, terms(fields)), np.int64)
        _, proxies = self._seek(np.zeros_like(wanted), wanted)
        return proxies.item() if len(proxies) else -1

    def of_page(self, page: PackedItems, places: Ints) -> Ints:
        """Those of the items at these places in a page of the feed."""
        own = np.arange(page.facets.starting(attribute_facet(""))[1], len(page.facets))
        names, sizes = map(page.facets.__getitem__, own.tolist()), page.sizes(own)
        wanted = np.fromiter(map(self._bundle.facets.find, names), np.int64).repeat(sizes)
        seekers = page.postings(own, sizes)
        seekers, found = self._seek(seekers, np.where(np.isin(seekers, places), wanted, -1))
        proxies = np.full(len(page.ids), -1, np.int32)
        proxies[seekers] = found
        return proxies[places]

    def _seek(self, seekers: Ints, wanted: Ints) -> tuple[Ints, Ints]:
        """Each of `seekers` has the term that the bundle numbers `wanted`, or -1."""
        seekers, wanted, bundle = seekers[wanted >= 0], wanted[wanted >= 0], self._bundle
        if not len(wanted):
            return NO_ROWS, NO_ROWS
        sizes = bundle.sizes(wanted)
        taken = sizes.clip(max=np.clip(CANDIDATES // len(wanted), *DEPTHS))
        matches, weights = bundle.postings(wanted, taken), idf(sizes, len(bundle.ids))
        return _nearest(seekers.repeat(taken), matches, weights.repeat(taken), self._popularity)


def _nearest(seekers: Ints, rows: Ints, weights: Floats, popularity: Floats) -> tuple[Ints, Ints]:
    """Each seeker, and the row with which its matches weigh most, or of those the most popular."""
    pairs, overlap = totals(seekers.astype(np.int64) << 32 | rows, weights)
    seekers, overlap = pairs >> 32, overlap.round(6)
    starts = run_starts(seekers)
    pairs = pairs[overlap == np.maximum.reduceat(overlap, starts.nonzero()[0])[starts.cumsum() - 1]]
    seekers, rows = pairs >> 32, pairs & 0xFFFFFFFF
    order = np.lexsort((popularity[rows], seekers))[::-1]
    best = order[run_starts(seekers[order])]
    return seekers[best], rows[best]
