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


def contenders(scores: Floats, count: int) -> Ints:
    """The places of the `count` highest finite scores and of any that tie, in place order."""
    floor = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    return (scores >= floor if floor > -np.inf else scores > floor).nonzero()[0]


def best_first(scores: Floats, count: int) -> Ints:
    """The places of the `count` highest scores. Of equal scores, the first comes first."""
    if len(scores) < 4 * count + 64:
        return (-scores).argsort(kind="stable")[:count]
    places = contenders(scores, count)
    return places[(-scores[places]).argsort(kind="stable")[:count]]


def earlier_equals(values: Ints) -> Ints:
    """For each entry, how many before it have the same value."""
    order = values.argsort(kind="stable")
    counts = np.empty(len(values), np.int64)
    counts[order] = np.arange(len(values)) - values[order].searchsorted(values[order])
    return counts


def grouped(rows: Ints) -> tuple[Ints, Ints]:
    """`np.unique` with its inverse, by one plain sort of (row, place) pairs."""
    pairs = np.sort(rows.astype(np.int64) << 32 | np.arange(len(rows)))
    ordered = pairs >> 32
    first = _firsts(ordered)
    places = np.empty(len(rows), np.intp)
    places[pairs & 0xFFFFFFFF] = first.cumsum() - 1
    return ordered[first], places


def _firsts(ordered: Ints) -> Mask:
    first = np.ones(len(ordered), np.bool_)
    first[1:] = ordered[1:] != ordered[:-1]
    return first
