"""What the ranker needs of a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, TypeAlias

import numpy as np

from nextpick.arrays import Arrays, Floats, Ints
from nextpick.history import History

Lift: TypeAlias = tuple[Ints | slice, Floats]
"""Some ascending rows, or all, and what is added to their scores."""


class Scorer(ABC):
    """A trained model's formula in NumPy: score = match(query, item) + lift(history, item).

    A scorer is nothing but its named arrays, which is how a bundle stores it. `items`, of shape
    [items, D], is what an index searches by inner product with the first D numbers of a query.
    """

    kind: ClassVar[str]
    """The scorer's name in a bundle's manifest."""
    searchable: bool = True
    """Whether that inner product is close enough to `match` to find candidates with."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.items: Floats = arrays["items"]

    @abstractmethod
    def encode_all(self, asks: Sequence[tuple[History, bool]]) -> Floats:
        """A float32 query for each history and its `repeats` flag: [asks, D or more].

        An event of weight 0 must not shape it, and nor may the rest of the batch.
        """

    def match(self, queries: Floats, rows: Ints | slice) -> Floats:
        """Scores of the items in `rows` for each query: a new [queries, rows] array."""
        return queries @ self.items[rows].T

    def match_one(self, query: Floats, rows: Ints) -> Floats:
        """`match` for one query. An item's score must not depend on the other `rows`."""
        scores: Floats = np.vecdot(self.items.take(rows, axis=0), query)
        return scores

    def lift(self, history: History, repeats: bool) -> Lift | None:
        """What the model adds to `match`, if it has such a term."""
        return None

    def encode_with_lifts(
        self, asks: Sequence[tuple[History, bool]]
    ) -> tuple[Floats, Sequence[Lift | None]]:
        """Queries and lifts. A model whose two terms share work does it once here."""
        return self.encode_all(asks), [self.lift(*ask) for ask in asks]

    def knows(self, rows: Ints) -> bool:
        """Whether the model has learned anything of one of these items."""
        return bool(self.items[rows[-64:]].any())
