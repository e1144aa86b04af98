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
        pairs = np.unique(order.astype(np.int64) << 32 | user + 1, return_inverse=True)[1]
        order = np.where(order < 0, -1, pairs)
    first = np.full(order.max() + 2, len(order), np.int32)
    first[order[::-1]] = np.arange(len(order), dtype=np.int32)[::-1]
    numbers = np.full(len(first), -1, np.int32)
    numbers[first[:-1].argsort()] = np.arange(len(first) - 1)
    return numbers[order]


def sort_order(*keys: NDArray[Any]) -> Ints:
    """What `np.lexsort` gives for the keys in reverse, many times faster. Floats count to 0.001.

    Each pass packs some of a key's bits above its position, which makes a plain sort stable.
    """
    positions = places = np.arange(len(keys[0]), dtype=np.int32)
    position_bits = len(places).bit_length()
    room, packed = 63 - position_bits, np.empty(len(places), np.int64)
    for key in reversed(keys):
        scale = 1024.0 if key.dtype.kind == "f" else 1
        lowest, highest = int(key.min() * scale), int(key.max() * scale)
        for shift in range(0, (highest - lowest).bit_length(), room):
            current = key if places is positions else key[places]
            if not (current[1:] < current[:-1]).any():
                break
            np.multiply(current, scale, out=packed, casting="unsafe")
            packed -= lowest
            packed >>= shift
            packed &= (1 << room) - 1
            packed <<= position_bits
            packed |= positions
            packed.sort()
            packed &= (1 << position_bits) - 1
            places = places[packed]
    return places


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
