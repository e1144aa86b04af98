"""Content similarity: items are alike if they share rare terms, from categories and titles."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from nextpick.arrays import Floats, Ints
from nextpick.data.items import Item, text_facets

MAX_FEATURES = 10
"""The most terms of one item that a model learns from."""


def terms(item: Item) -> list[str]:
    """An item's variant group, categories and title words, less a film's year. All are facets."""
    return text_facets(item, re.sub(r"\(\d{4}\)\s*$", "", item.get("title") or ""))


def idf(counts: ArrayLike, items: int) -> Floats:
    """Inverse document frequency: the weight of terms that `counts` of all `items` have."""
    return np.log1p(items / np.maximum(counts, 1))


def vocabulary(documents: Iterable[Iterable[str]]) -> list[str]:
    """The terms that several documents share, in the order of their numbers in `item_features`."""
    counts = Counter(term for found in documents for term in found)
    return [term for term in counts if counts[term] > 1]


def item_features(items: Sequence[Item]) -> Ints:
    """[items, up to MAX_FEATURES] numbers of the terms that several items share, padded with -1."""
    documents = [terms(item) for item in items]
    numbers = {term: i for i, term in enumerate(vocabulary(documents))}
    rows = [[numbers[t] for t in found if t in numbers][:MAX_FEATURES] for found in documents]
    table = np.full((len(rows), max(map(len, rows), default=0)), -1, np.int64)
    for line, row in zip(table, rows, strict=True):
        line[: len(row)] = row
    return table
