"""Items' categories and title words, as numbers."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from nextpick.arrays import Floats, Ints, best_first
from nextpick.items import Item, content
from nextpick.scorers.simple import Cosine
from nextpick_training.interactions import Interactions

FACETS = 10
"""The most facets of one item that count."""
WORDING_SHARE = 0.4
"""The most of two items' similarity that comes from their descriptions."""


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

    By behaviour alone a blue clock is as close to a blue lamp as to a red clock. A description
    is the sum of a random direction for each facet, the longer the rarer the facet is.
    """
    table = facet_table(log.catalogue)
    items, places = (table >= 0).nonzero()
    if not len(items):
        return Cosine.of(w)
    facets = table[items, places]
    rarity = np.log(len(table) / np.bincount(facets).clip(1), dtype=np.float32)
    described = sparse.csr_array((rarity[facets], (items, facets)), (len(table), len(rarity)))
    directions = np.random.default_rng(0).standard_normal((len(rarity), 128), np.float32)
    behaviour, wording = Cosine.of(w).items, Cosine.of(described @ directions).items
    popular = best_first(np.bincount(log.item).astype(float), 4000)
    share = float(np.clip(_agreement(behaviour[popular], wording[popular]), 0.05, WORDING_SHARE))
    return Cosine.of(np.hstack([behaviour * (1 - share) ** 0.5, wording * share**0.5]))


def _agreement(behaviour: Floats, wording: Floats) -> float:
    """How alike the first items and their neighbours are worded. Products are, and films not."""
    neighbours = (-behaviour[:500] @ behaviour.T).argsort()[:, 1:6]
    return float(
        np.vecdot(wording[:500, None], wording[neighbours]).sum() / max(neighbours.size, 1)
    )
