"""Items' categories and title words, as numbers."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from nextpick.arrays import Floats, Ints
from nextpick.data.items import Item, content
from nextpick.scorers.simple import Cosine
from nextpick_training.data.interactions import Interactions

FACETS = 10
"""The most facets of one item that count."""
WORDING_SHARE, WORDING_SHARE_WITH_ORDERS = 0.15, 0.4
"""How much of two items' similarity comes from their descriptions, where they have any."""


def facet_table(catalogue: Sequence[Item]) -> Ints:
    """[items, up to FACETS] numbers of the facets that several items share, padded with -1."""
    facets = [content(item) for item in catalogue]
    counts = Counter(facet for found in facets for facet in found)
    numbers = {facet: i for i, facet in enumerate(f for f in counts if counts[f] > 1)}
    rows = [[numbers[facet] for facet in found if facet in numbers][:FACETS] for found in facets]
    table = np.full((len(rows), max(map(len, rows))), -1, np.int64)
    for line, row in zip(table, rows, strict=True):
        line[: len(row)] = row
    return table


def similarity(w: Floats, log: Interactions) -> Cosine:
    """The cosine of the w vectors, mixed with that of the descriptions.

    By orders alone a blue clock is as close to a blue lamp as to a red clock. A description is
    the sum of a random direction for each facet, the longer the rarer the facet is.
    """
    table = facet_table(log.catalogue)
    items, places = (table >= 0).nonzero()
    if not len(items):
        return Cosine.of(w)
    facets = table[items, places]
    rarity = np.log(len(table) / np.bincount(facets).clip(1), dtype=np.float32)
    described = sparse.csr_array((rarity[facets], (items, facets)), (len(table), len(rarity)))
    directions = np.random.default_rng(0).standard_normal((len(rarity), 128), np.float32)
    share = WORDING_SHARE_WITH_ORDERS if (log.order >= 0).any() else WORDING_SHARE
    parts = (w, 1 - share), (described @ directions, share)
    return Cosine.of(np.hstack([Cosine.of(part).items * share**0.5 for part, share in parts]))
