"""The interface between a trained model and the retriever."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from nextpick.arrays import Arrays, Floats, Ints, locate, totals
from nextpick.data.history import Batch, History
from nextpick.kernels import Kernel, Longs, Matrix

SMALL = 8 << 20
"""The bytes below which each process keeps its own transposed copy of an item table."""


class SparseTerm(NamedTuple):
    """A sparse addition to a batch's [requests, items] scores, such as item-item weights give."""

    cells: Ints | slice
    """Ascending indexes into the flattened scores, or a slice of all."""
    amounts: Floats

    def at(self, cells: Ints) -> Floats:
        if isinstance(self.cells, slice):
            return self.amounts.take(cells)
        places, found = locate(self.cells, cells)
        amounts = np.zeros(cells.shape, np.float32)
        amounts[found] = self.amounts[places]
        return amounts

    def plus(self, other: SparseTerm) -> SparseTerm:
        """The sum of the two. This one may be changed."""
        if isinstance(self.cells, slice):
            self.amounts[other.cells] += other.amounts
            return self
        (cells, amounts), (others, more) = self.listed(), other.listed()
        return SparseTerm(*totals(np.append(cells, others), np.append(amounts, more)))

    def listed(self) -> tuple[Ints, Floats]:
        """The cells that have an amount, and their amounts."""
        if isinstance(self.cells, slice):
            cells = self.amounts.nonzero()[0]
            return cells, self.amounts[cells]
        return self.cells, self.amounts


type Encoded = tuple[Floats, SparseTerm | None]


class Scorer(ABC):
    """A trained model's formula in NumPy: score = match(query, item) + sparse_term(history, item).

    A scorer is nothing but its named arrays, which is how a bundle stores it. `items`, of shape
    [items, D], is what an index searches by inner product with the first D numbers of a query.
    """

    kind: ClassVar[str]
    """The scorer's name in a bundle's manifest."""
    searchable: bool = True
    """Whether that inner product is close enough to `match` to find candidates with."""

    is_fixed: ClassVar[bool] = False
    """Whether its scores are the same for everyone."""
    published: ClassVar[bool] = False
    """Whether it is a paper's model, whose lists are served as the paper defines them."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.items: Floats = np.ascontiguousarray(arrays["items"], np.float32)

    @abstractmethod
    def query_vectors(self, requests: Sequence[tuple[History, bool]]) -> Floats:
        """A float32 query for each history and its `repeats` flag: [requests, D or more].

        An event of weight 0 must not shape it, and nor may the rest of the batch.
        """

    def match(self, queries: Floats, rows: Ints | slice) -> Floats:
        """Scores of the items in `rows` for each query: a new [queries, rows] array."""
        is_copied = isinstance(rows, slice) and self.items.nbytes < SMALL
        scores: Floats = queries @ (self._transposed[:, rows] if is_copied else self.items[rows].T)
        return scores

    def match_pairs(self, queries: Floats, owners: Ints, rows: Ints) -> Floats:
        """The score of each row for its owner's query. No pair's may depend on the others."""
        return _products(queries, self.items, np.asarray(owners, int), np.asarray(rows, int))

    def encode(self, requests: Sequence[tuple[History, bool]], events: Batch) -> Encoded:
        """The queries and any sparse term. `events` are those of the requests' histories."""
        return self.query_vectors(requests), None

    def influence(self, history: History, rows: Ints) -> Floats | None:
        """[latest events, rows]: a quick estimate of each event's part in each score, if any."""
        return None

    def knows(self, rows: Ints) -> bool:
        """Whether the model has learned anything of one of the latest of these items."""
        return bool(self.items[rows[-64:]].any())

    @cached_property
    def _transposed(self) -> Floats:
        return self.items.T.copy()


@Kernel
def _products(queries: Matrix, items: Matrix, owners: Longs, rows: Longs) -> Floats:
    scores = np.empty(len(rows), np.float32)
    for pair in range(len(rows)):
        owner, row, total = owners[pair], rows[pair], np.float32(0)
        for d in range(items.shape[1]):
            total += queries[owner, d] * items[row, d]
        scores[pair] = total
    return scores
