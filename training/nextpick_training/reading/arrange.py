"""Number and sort events, so that the same log gives the same table however it was saved."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpick.arrays import Ints, Mask


def renumber(codes: Ints, ids: list[str]) -> tuple[Ints, list[str]]:
    """Number the ids that are in use alphabetically. -1 stays."""
    in_use = np.zeros(len(ids) + 1, np.bool_)
    in_use[codes] = True
    used = sorted(np.flatnonzero(in_use[:-1]).tolist(), key=ids.__getitem__)
    numbers = np.full(len(ids) + 1, -1, np.int32)
    numbers[used] = np.arange(len(used))
    return numbers[codes], [ids[code] for code in used]


def number_baskets(order: Ints, user: Ints) -> Ints:
    """Number baskets as they first appear. Two users who share an order id get one each."""
    if order.max() < 0:
        return order
    owner = np.empty(order.max() + 2, user.dtype)
    owner[order] = user
    if ((owner[order] != user) & (order >= 0)).any():
        order = np.where(order < 0, -1, _ranks(order.astype(np.int64) << 32 | user + 1))
    first = np.full(order.max() + 2, len(order), np.int32)
    first[order[::-1]] = np.arange(len(order), dtype=np.int32)[::-1]
    numbers = np.full(len(first), -1, np.int32)
    numbers[first[:-1].argsort()] = np.arange(len(first) - 1)
    return numbers[order]


def sort_order(*keys: NDArray[Any]) -> Ints:
    """What `np.lexsort` gives for the keys in reverse, several times faster.

    Each pass packs a key above its position in 64 bits, which makes NumPy's fastest sort stable.
    """
    places = None
    for key in reversed(keys):
        key = key if places is None else key[places]
        if (key[1:] < key[:-1]).any():
            packed = (_ranks(key) if key.dtype.kind == "f" else key).astype(np.int64)
            packed <<= 32
            packed |= np.arange(len(key))
            packed.sort()
            packed &= 0xFFFFFFFF
            places = packed if places is None else places[packed]
    return np.arange(len(keys[0])) if places is None else places


def outranked(among: Mask, rank: Ints, *keys: NDArray[Any]) -> Mask:
    """The rows of `among` that share their keys with one of a higher rank."""
    rows = np.flatnonzero(among)
    rows = rows[sort_order(*(key[rows] for key in keys))]
    changes = np.any([key[rows[1:]] != key[rows[:-1]] for key in keys], axis=0)
    starts = np.concatenate([[True], changes])
    highest = np.maximum.reduceat(rank[rows], np.flatnonzero(starts))
    found = np.zeros(len(among), np.bool_)
    found[rows] = rank[rows] < highest[starts.cumsum() - 1]
    return found


def _ranks(values: NDArray[Any]) -> Ints:
    """Small numbers in the same order as `values`, equal where they are."""
    places = values.argsort()
    ascending = values[places]
    ranks = np.zeros(len(values), np.int32)
    ranks[places[1:]] = np.cumsum(ascending[1:] != ascending[:-1], dtype=np.int32)
    return ranks
