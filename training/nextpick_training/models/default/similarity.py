"""The vectors behind similar-item lists."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from nextpick.arrays import Floats
from nextpick.data.content import idf, item_features
from nextpick.data.items import Item
from nextpick.scorers.simple import Cosine, unit_rows
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.variants import pooled

CONTENT_SHARE, CONTENT_SHARE_WITH_ORDERS = 0.15, 0.5
"""How much of two items' similarity comes from their terms, where they have any."""
CONTENT_SHARE_UNPICKED = 0.8
"""The same for an item that nobody has picked, whose w is only a guess from those terms."""
LEAST_TRUST, USERS_FOR_TRUST = 0.5, 5
"""The weight of a neighbour that nobody has picked, and the users who take it halfway to 1."""


def similarity(w: Floats, log: Interactions) -> Cosine:
    """The cosine of the w vectors, mixed with that of a random projection of TF-IDF vectors.

    By orders alone a blue clock is as close to a blue lamp as to a red clock. A neighbour needs
    evidence: among thousands of items with one user each, some are close to anything by chance.
    """
    w, terms, users = pooled(w, log), tf_idf(log.catalogue), log.popularity.users()
    trust = LEAST_TRUST + (1 - LEAST_TRUST) * users / (users + USERS_FOR_TRUST)
    if not terms.nnz:
        return Cosine.of(w, trust)
    projection = np.random.default_rng(0).standard_normal((terms.shape[1], 128), np.float32)
    usual = CONTENT_SHARE_WITH_ORDERS if (log.order >= 0).any() else CONTENT_SHARE
    share = np.where(users > 0, usual, CONTENT_SHARE_UNPICKED)[:, None]
    parts = (w, 1 - share), (terms @ projection, share)
    return Cosine.of(np.hstack([unit_rows(part) * share**0.5 for part, share in parts]), trust)


def tf_idf(catalogue: Sequence[Item]) -> sparse.csr_array:
    """[items, terms]."""
    table = item_features(catalogue)
    items, places = (table >= 0).nonzero()
    terms = table[items, places]
    weights = idf(np.bincount(terms), len(table)).astype(np.float32)
    return sparse.csr_array((weights[terms], (items, terms)), (len(table), len(weights)))
