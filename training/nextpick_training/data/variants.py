"""What the variants of one product, such as its sizes and colours, have learned between them."""

import numpy as np

from nextpick.arrays import Floats
from nextpick.data.items import group_of
from nextpick_training.data.interactions import Interactions

OWN_USERS = 5
"""A variant with this many users is half itself, and half its group."""


def pooled(vectors: Floats, log: Interactions) -> Floats:
    """[items, D]: each variant's vector, drawn towards its group's mean over users."""
    groups, users = list(map(group_of, log.catalogue)), log.popularity.users()
    rows = np.array([row for row, group in enumerate(groups) if group], np.int64)
    numbers = np.unique([str(groups[row]) for row in rows], return_inverse=True)[1]
    weights = users[rows, None] + 1e-6
    sums = np.zeros((len(rows), vectors.shape[1] + 1))
    np.add.at(sums, numbers, np.hstack([weights * vectors[rows], weights]))
    means, own = sums[numbers, :-1] / sums[numbers, -1:], weights / (weights + OWN_USERS)
    result = vectors.copy()
    result[rows] = own * vectors[rows] + (1 - own) * means
    return result
