"""TF-IDF on titles and categories, for a shop that has no events to learn from.

    score_i = scale * sum over the latest liked items j of w_j cos(tfidf_i, tfidf_j)

The weights w fall with each step back, and add up to 1.
"""

from collections.abc import Sequence

import numpy as np

from nextpick.arrays import Floats, Ints, best_first, earlier_equals, offsets, totals
from nextpick.data.content import idf, terms
from nextpick.data.history import Batch, History
from nextpick.data.items import Item
from nextpick.scorers.base import Scorer, SparseTerm

RECENCY = 0.75 ** np.arange(16, dtype=np.float32)
"""The weights of the latest liked items, newest first."""
QUERY_TERMS, POSTINGS = 24, 2000
"""A query keeps its heaviest terms, and a term the items that it weighs most in."""


class Content(Scorer):
    """All of the score is a sparse term. The TF-IDF matrix is held by item, and by term."""

    kind = "content"
    searchable = False

    @classmethod
    def of(cls, items: Sequence[Item]) -> Content:
        numbers: dict[str, int] = {}
        documents = [[numbers.setdefault(t, len(numbers)) for t in terms(item)] for item in items]
        rows = np.arange(len(items), dtype=np.int32).repeat(list(map(len, documents)))
        found = np.array([term for document in documents for term in document], np.int32)
        counts = np.bincount(found)
        weights = idf(counts, len(items))[found]
        weights = (weights / np.sqrt(np.bincount(rows, weights**2))[rows]).astype(np.float32)
        shared = counts[found] > 1
        rows, found, weights = rows[shared], found[shared], weights[shared]
        by_term = np.lexsort((-weights, found))
        by_term = by_term[earlier_equals(found[by_term]) < POSTINGS]
        return cls(
            {
                "items": np.zeros((len(items), 1), np.float32),
                "scale": np.ones(1, np.float32),
                "item_starts": offsets(np.bincount(rows, minlength=len(items))),
                "item_columns": found,
                "item_weights": weights,
                "term_starts": offsets(np.bincount(found[by_term], minlength=len(numbers))),
                "term_columns": rows[by_term],
                "term_weights": weights[by_term],
            }
        )

    def scaled(self, scale: float) -> Content:
        return Content({**self.arrays, "scale": np.full(1, scale, np.float32)})

    def query_vectors(self, requests: Sequence[tuple[History, bool]]) -> Floats:
        return np.zeros((len(requests), 1), np.float32)

    def encode(
        self, requests: Sequence[tuple[History, bool]], events: Batch
    ) -> tuple[Floats, SparseTerm]:
        rows, amounts = zip(*(self._scores(history) for history, _ in requests), strict=True)
        firsts = np.arange(len(requests)).repeat(list(map(len, rows))) * len(self.items)
        term = SparseTerm(firsts + np.concatenate(rows), np.concatenate(amounts))
        return self.query_vectors(requests), term

    def knows(self, rows: Ints) -> bool:
        starts, latest = self.arrays["item_starts"], rows[-len(RECENCY) :]
        return bool((starts[latest + 1] > starts[latest]).any())

    def _scores(self, history: History) -> tuple[Ints, Floats]:
        liked = history.items[history.weights > 0][::-1][: len(RECENCY)]
        shares = RECENCY[: len(liked)]
        found, weights = self._product("item", liked, shares / shares.sum() * self.arrays["scale"])
        heaviest = best_first(weights, QUERY_TERMS)
        return self._product("term", found[heaviest], weights[heaviest])

    def _product(self, by: str, lines: Ints, weights: Floats) -> tuple[Ints, Floats]:
        """A weighted sum of some lines of the matrix, as its ascending columns and their values."""
        starts = self.arrays[f"{by}_starts"]
        lengths = starts[lines + 1] - starts[lines]
        places = (starts[lines] - offsets(lengths)[:-1]).repeat(lengths) + np.arange(lengths.sum())
        values = self.arrays[f"{by}_weights"][places] * weights.repeat(lengths)
        return totals(self.arrays[f"{by}_columns"][places], values)
