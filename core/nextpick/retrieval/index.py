"""The interface of a nearest-neighbour index, without FAISS. `ann` has the indexes that use it."""

from functools import lru_cache
from typing import Protocol

import numpy as np
from pydantic import BaseModel, Field

from nextpick.arrays import Floats, Ints, best_first
from nextpick.retrieval.eligibility import Region
from nextpick.scorers.base import Scorer


class Index(Protocol):
    """A source of candidates that is faster than a scan of every item."""

    fetch: int
    """How many candidates to fetch for each rank to fill."""
    suits_filters: bool
    """If not, a scan is faster wherever some items are not eligible."""

    def search(self, queries: Floats, count: int, region: Region, effort: int) -> Ints:
        """[queries, count] rows that probably score best, padded with -1.

        An approximate index searches `effort` times as widely as it was tuned to.
        """


class IndexCard(BaseModel):
    """An index's type, its tuned search settings and their measured recall."""

    factory: str = Field(description="The FAISS index, as a factory string.")
    probes: int = Field(default=1, description="How many average lists' worth a search visits.")
    fetch: int = Field(description="How many candidates it fetches for each item to list.")
    recall: float = Field(description="The measured share of the exact top 10 that is served.")


class FixedIndex:
    """The index for scores that are the same for everyone: it caches each region's best items."""

    fetch, suits_filters = 4, True

    def __init__(self, scorer: Scorer) -> None:
        self._scores = scorer.items[:, 0]
        self._best = lru_cache(24)(self._find_best)

    def search(self, queries: Floats, count: int, region: Region, effort: int) -> Ints:
        return np.tile(self._best(count, region), (len(queries), 1))

    def _find_best(self, count: int, region: Region) -> Ints:
        rows = np.flatnonzero(region.mask)
        return rows[best_first(self._scores[rows], count)]
