"""The variants of one product, such as its sizes and colours, which lists treat as one item."""

import numpy as np

from nextpick.arrays import Ints, distinct, offsets


class Variants:
    """An index of the rows that share their group with another. It is false if there are none."""

    def __init__(self, groups: Ints) -> None:
        rows = np.flatnonzero(groups >= 0)
        self._source = rows, groups[rows]
        _, numbers, sizes = np.unique(groups[rows], return_inverse=True, return_counts=True)
        self._rows = rows[numbers.argsort()].astype(np.int32)
        self._starts = offsets(sizes)
        self._numbers = np.full(len(groups) + 1, -1)
        self._numbers[rows] = np.where(sizes[numbers] > 1, numbers, -1)
        self.spread = len(groups) / (len(groups) - len(rows) + len(sizes) or 1)
        """How many rows a product has, on average."""

    def __bool__(self) -> bool:
        return self.spread > 1

    def is_of(self, groups: Ints) -> bool:
        """Whether it still holds for these groups. Rows may have been added that have none."""
        rows = np.flatnonzero(groups >= 0)
        return all(map(np.array_equal, self._source, (rows, groups[rows]), strict=True))

    def with_siblings(self, rows: Ints) -> Ints:
        """The rows, and every other variant of their products."""
        numbers = self._numbers.take(rows, mode="clip")
        if not len(numbers := distinct(numbers[numbers >= 0])):
            return rows
        sizes = self._starts[numbers + 1] - self._starts[numbers]
        shifts = self._starts[numbers] - offsets(sizes)[:-1]
        return np.append(rows, self._rows[shifts.repeat(sizes) + np.arange(sizes.sum())])
