"""The vectors behind similar-item lists."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from nextpick.arrays import Floats
from nextpick.data.content import idf, item_features
from nextpick.data.items import Item
from nextpick.scorers.simple import Cosine
from nextpick_training.data.interactions import Interactions

CONTENT_SHARE, CONTENT_SHARE_WITH_ORDERS = 0.15, 0.4
"""How much of two items' similarity comes from their terms, where they have any."""


def similarity(w: Floats, log: Interactions) -> Cosine:
    """The cosine of the w vectors, mixed with that of a random projection of TF-IDF vectors.

    By orders alone a blue clock is as close to a blue lamp as to a red clock.
    """
    terms = tf_idf(log.catalogue)
    if not terms.nnz:
        return Cosine.of(w)
    projection = np.random.default_rng(0).standard_normal((terms.shape[1], 128), np.float32)
    share = CONTENT_SHARE_WITH_ORDERS if (log.order >= 0).any() else CONTENT_SHARE
    parts = (w, 1 - share), (terms @ projection, share)
    return Cosine.of(np.hstack([Cosine.of(part).items * share**0.5 for part, share in parts]))


def tf_idf(catalogue: Sequence[Item]) -> sparse.csr_array:
    """[items, terms]."""
    table = item_features(catalogue)
    items, places = (table >= 0).nonzero()
    terms = table[items, places]
    weights = idf(np.bincount(terms), len(table)).astype(np.float32)
    return sparse.csr_array((weights[terms], (items, terms)), (len(table), len(weights)))
