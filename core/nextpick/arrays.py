"""Array types, the naming of a bundle's arrays, and fast sorting and searching of short arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.signedinteger[Any]]
type Mask = NDArray[np.bool_]
type Arrays = Mapping[str, NDArray[Any]]

NO_ROWS: Ints = np.empty(0, np.int32)
SHORT = 256
"""Below this length NumPy's plain sorts win, because each further call has a fixed cost."""


def nested(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays, each renamed to `prefix.name`."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def part(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays named `prefix.name`, by `name` alone: the inverse of `nested`."""
    start = f"{prefix}."
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}


def offsets(lengths: Ints) -> Ints:
    """The start of each run of these lengths, then the last one's end: a CSR `indptr`."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def distinct(rows: Ints) -> Ints:
    """`np.unique`, several times faster on short arrays."""
    rows = np.sort(rows)
    return rows[run_starts(rows)]


def locate(ascending: Ints, wanted: Ints) -> tuple[Ints, Mask]:
    """A binary search: the indexes of the `wanted` values that are found, and a mask of those."""
    if not len(ascending):
        return NO_ROWS, np.zeros(wanted.shape, np.bool_)
    places = ascending.searchsorted(wanted)
    found = ascending.take(places, mode="clip") == wanted
    return places[found], found


def without(ascending: Ints, unwanted: Ints) -> Ints:
    """The entries of `ascending` that are not in `unwanted`."""
    keep = np.ones(len(ascending), np.bool_)
    keep[locate(ascending, unwanted)[0]] = False
    return ascending[keep]


def best_first(scores: Floats, count: int) -> Ints:
    """The indexes of the `count` highest scores, best first. Ties keep their order."""
    if len(scores) < 4 * count + 64:
        return (-scores).argsort(kind="stable")[:count]
    places = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return places[(-scores[places]).argsort(kind="stable")[:count]]


def descending_within(owners: Ints, scores: Floats) -> Ints:
    """A stable `argsort` by owner, then by descending float32 score."""
    if len(scores) < SHORT:
        return np.lexsort((-scores, owners))
    bits = (scores + 0).view(np.int32)  # Adding turns -0 into 0.
    heights = bits ^ (bits >> 31 & 0x7FFFFFFF)  # Integers in the order of the floats.
    return stable_order((owners << 32) - heights)


def stable_order(keys: Ints) -> Ints:
    """A stable `argsort`. A plain sort of (key, index) pairs is many times faster, if they fit."""
    bits = len(keys).bit_length()
    if len(keys) < SHORT or int(np.abs(keys).max()).bit_length() + bits > 63:
        return keys.argsort(kind="stable")
    pairs = np.left_shift(keys, bits, dtype=np.int64)
    pairs |= np.arange(len(keys))
    pairs.sort()
    pairs &= (1 << bits) - 1
    return pairs


def earlier_equals(values: Ints) -> Ints:
    """For each entry, how many before it have the same value, as pandas' `cumcount` gives."""
    order, places = stable_order(values), np.arange(len(values))
    counts = np.empty(len(values), np.int64)
    counts[order] = places - np.maximum.accumulate(places * run_starts(values[order]))
    return counts


def totals(keys: Ints, amounts: Floats) -> tuple[Ints, Floats]:
    """A sum by group: the distinct keys, ascending, and the total of each one's amounts."""
    order = stable_order(keys)
    ordered = keys[order]
    starts = run_starts(ordered).nonzero()[0]
    return ordered[starts], np.add.reduceat(amounts[order], starts)


def run_starts(ordered: Ints) -> Mask:
    """Which entries of a sorted array start a run of equal values."""
    first = np.ones(len(ordered), np.bool_)
    first[1:] = ordered[1:] != ordered[:-1]
    return first
