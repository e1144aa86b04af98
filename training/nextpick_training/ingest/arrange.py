"""Number and sort events, so that the same log gives the same table however it was saved."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpick.arrays import Ints, Mask, distinct, locate
from nextpick_training.data.interactions import Interactions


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


def sort_order(group: Ints, within: NDArray[Any], ties: NDArray[Any]) -> Ints:
    """What `np.lexsort((ties, within, group))` gives, many times faster. A group may be -1.

    One plain sort of 63-bit numbers does most of it. Each holds a row's group, as much of `within`
    as fits, and the row's position. Only rows that this cannot tell apart may need a second look.
    """
    position_bits = len(group).bit_length()
    spare_bits = min(63 - position_bits - int(group.max() + 1).bit_length(), 50)
    lowest, packed = within.min(), np.empty(len(group), np.int64)
    scale = (2**spare_bits - 1) / max(float(within.max() - lowest), 1.0)
    np.multiply(within - lowest, scale, out=packed, casting="unsafe")
    packed += np.left_shift(group, spare_bits, dtype=np.int64)
    packed <<= position_bits
    packed |= np.arange(len(group), dtype=np.int32)
    packed.sort()
    places = packed & (1 << position_bits) - 1
    if _ascends(within) and _ascends(ties):
        return places
    packed >>= position_bits
    alike = np.flatnonzero(packed[1:] == packed[:-1])
    this, following = places[alike], places[alike + 1]
    wrong = (within[this] > within[following]) | (ties[this] > ties[following])
    if wrong.any():
        mixed = alike[locate(distinct(packed[alike[wrong]]), packed[alike])[1]]
        spots = distinct(np.concatenate([mixed, mixed + 1]))
        rows = places[spots]
        places[spots] = rows[np.lexsort((ties[rows], within[rows], packed[spots]))]
    return places


def in_order(log: Interactions) -> Interactions:
    """Sorted by user, time and order, as everything after the reader expects."""
    places = sort_order(log.user, log.time, log.order)

    def reordered(column: NDArray[Any] | None) -> Any:
        if column is None:
            return None
        return column.copy() if column.min() == column.max() else column.take(places)

    names = ("time", "user", "item", "order", "weight", "rating")
    with ThreadPoolExecutor() as threads:
        columns = threads.map(reordered, [getattr(log, name) for name in names])
        return replace(log, **dict(zip(names, columns, strict=True)))


def _ascends(values: NDArray[Any]) -> bool:
    return not (values[1:] < values[:-1]).any()


def outranked(among: Mask, rank: Ints, *keys: NDArray[Any]) -> Mask:
    """The rows of `among` that share their three keys with one of a higher rank."""
    if not len(rows := np.flatnonzero(among)):
        return among
    rows = rows[sort_order(*(key[rows] for key in keys))]
    changes = np.any([key[rows[1:]] != key[rows[:-1]] for key in keys], axis=0)
    starts = np.concatenate([[True], changes])
    highest = np.maximum.reduceat(rank[rows], np.flatnonzero(starts))
    found = np.zeros(len(among), np.bool_)
    found[rows] = rank[rows] < highest[starts.cumsum() - 1]
    return found


def inherit(column: NDArray[Any], missing: Mask, order: Ints) -> None:
    """Fill gaps from another line of the same order: some shops fill only the first."""
    gaps = np.flatnonzero(missing & (order >= 0))
    if len(gaps):
        filled = np.flatnonzero(~missing & (order >= 0))[::-1]
        source = np.full(order.max() + 1, -1)
        source[order[filled]] = filled
        gaps = gaps[source[order[gaps]] >= 0]
        column[gaps] = column[source[order[gaps]]]
