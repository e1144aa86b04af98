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
