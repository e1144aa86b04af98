"""Array types, and helpers for the flat named arrays that a bundle is made of."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Arrays: TypeAlias = Mapping[str, NDArray[Any]]

NO_ROWS: Ints = np.empty(0, np.int32)
SHORT = 256
"""Below this length, a call's fixed cost outweighs any cleverness."""


def nested(prefix: str, arrays: Arrays) -> Arrays:
    """Name `arrays` as parts of `prefix`."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def part(prefix: str, arrays: Arrays) -> Arrays:
    """Undo `nested`."""
    start = f"{prefix}."
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}


def offsets(lengths: Ints) -> Ints:
    """Where each of the runs with these lengths starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def distinct(rows: Ints) -> Ints:
    """`np.unique`, several times faster on short arrays."""
    rows = np.sort(rows)
    return rows[_firsts(rows)]


def locate(ascending: Ints, wanted: Ints) -> tuple[Ints, Mask]:
    """The places in `ascending` of those of `wanted` that it holds, and which those are."""
    if not len(ascending):
        return NO_ROWS, np.zeros(len(wanted), np.bool_)
    places = ascending.searchsorted(wanted)
    found = ascending.take(places, mode="clip") == wanted
    return places[found], found


def without(ascending: Ints, unwanted: Ints) -> Ints:
    keep = np.ones(len(ascending), np.bool_)
    keep[locate(ascending, unwanted)[0]] = False
    return ascending[keep]


def best_first(scores: Floats, count: int) -> Ints:
    """The places of the `count` highest scores. Of equal scores, the first comes first."""
    if len(scores) < 4 * count + 64:
        return (-scores).argsort(kind="stable")[:count]
    places = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return places[(-scores[places]).argsort(kind="stable")[:count]]


def descending_within(owners: Ints, scores: Floats) -> Ints:
    """The places by owner, then from the highest float32 score down, then by place."""
    if len(scores) < SHORT:
        return np.lexsort((-scores, owners))
    bits = (scores + 0).view(np.int32)  # Adding turns -0 into 0.
    heights = bits ^ (bits >> 31 & 0x7FFFFFFF)  # Integers in the order of the floats.
    return stable_order((owners << 32) - heights)


def stable_order(keys: Ints) -> Ints:
    """A stable `argsort`. A plain sort of (key, place) pairs is many times faster, if they fit."""
    bits = len(keys).bit_length()
    if len(keys) < SHORT or int(np.abs(keys).max()).bit_length() + bits > 63:
        return keys.argsort(kind="stable")
    pairs = np.left_shift(keys, bits, dtype=np.int64)
    pairs |= np.arange(len(keys))
    pairs.sort()
    pairs &= (1 << bits) - 1
    return pairs


def earlier_equals(values: Ints) -> Ints:
    """For each entry, how many before it have the same value."""
    order, places = stable_order(values), np.arange(len(values))
    counts = np.empty(len(values), np.int64)
    counts[order] = places - np.maximum.accumulate(places * _firsts(values[order]))
    return counts


def totals(keys: Ints, amounts: Floats) -> tuple[Ints, Floats]:
    """The distinct keys, ascending, and the sum of each one's amounts."""
    order = stable_order(keys)
    ordered = keys[order]
    starts = _firsts(ordered).nonzero()[0]
    return ordered[starts], np.add.reduceat(amounts[order], starts)


def _firsts(ordered: Ints) -> Mask:
    first = np.ones(len(ordered), np.bool_)
    first[1:] = ordered[1:] != ordered[:-1]
    return first
