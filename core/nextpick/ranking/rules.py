"""Turns a list's options into the items that are eligible, and what is added to their scores."""

from collections import defaultdict
from functools import lru_cache
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import numpy as np

from nextpick.arrays import NO_ROWS, Floats, Ints, Mask, earlier_equals
from nextpick.crowd.counts import Counts
from nextpick.data.catalogue import Catalogue
from nextpick.data.items import attribute_facet, category_facet
from nextpick.errors import UnknownAttributeError
from nextpick.options import ListOptions, parse_boost
from nextpick.retrieval.eligibility import EligibleSet

CACHED_ROWS = 4_000_000
"""Bounds the cache of filters: their number, times the catalogue's size."""

type Among = Literal["selling", "available", "all"]
"""What a list draws on before its filters: the available products that are not dormant, all
available products, or every item."""


class _Filter(NamedTuple):
    """The options that an eligible set depends on."""

    category: tuple[str, ...]
    attribute: tuple[str, ...]
    min_price: float | None
    max_price: float | None
    boost_item: tuple[str, ...]
    boost_category: tuple[str, ...]


_filter_of = attrgetter(*_Filter._fields)


class Filters:
    """Makes eligible sets, and caches the latest: shops use the same few filters all day.

    `dormant` are the rows that had stopped selling when the model was trained.
    """

    def __init__(self, catalogue: Catalogue, dormant: Ints = NO_ROWS) -> None:
        self._catalogue = catalogue
        self._dormant = self._asleep = dormant
        self._reset()

    def wake(self, counts: Counts) -> None:
        """Let in the dormant items that the crowd picks."""
        asleep = unpicked(self._dormant, counts)
        if not np.array_equal(asleep, self._asleep):
            self._asleep = asleep
            self._reset()

    def check(self, options: ListOptions) -> None:
        """Refuse a filter on an attribute that no item has: it is most likely misspelt."""
        for pair in options.attribute:
            if (name := pair.partition(":")[0]) not in self._catalogue.attributes:
                raise UnknownAttributeError(name, sorted(self._catalogue.attributes))

    def eligible(self, options: ListOptions, among: Among = "selling") -> EligibleSet:
        self.check(options)
        if self._revision != self._catalogue.revision:
            self._reset()
        return self._cached(_filter_of(options), among)

    def excluded(self, options: ListOptions) -> Ints:
        """The rows to leave out. An entry that is no item's id is split at its commas."""
        row = self._catalogue.row
        ids = [
            i
            for entry in options.exclude
            for i in ([entry] if row(entry) >= 0 else entry.split(","))
        ]
        return np.array([found for found in map(row, ids) if found >= 0], np.int32)

    def _reset(self) -> None:
        self._revision = self._catalogue.revision
        self._proxies = self._catalogue.proxies.copy()
        size = min(max(CACHED_ROWS // (len(self._catalogue) + 1), 24), 512)
        self._cached = lru_cache(size)(self._make)

    def _make(self, options: tuple[Any, ...], among: Among) -> EligibleSet:
        wanted = _Filter(*options)
        boosts = self._boosts(wanted) if wanted.boost_item or wanted.boost_category else None
        return EligibleSet(self._mask(wanted, among), self._proxies, boosts)

    def _mask(self, wanted: _Filter, among: Among) -> Mask:
        catalogue = self._catalogue
        mask = (catalogue.available & catalogue.is_product) | (among == "all")
        if among == "selling":
            mask[self._asleep] &= catalogue.offered[self._asleep]
        if wanted.category:
            mask &= catalogue.having(map(category_facet, wanted.category))
        alternatives = defaultdict(list)
        for pair in wanted.attribute:
            alternatives[pair.partition(":")[0]].append(attribute_facet(pair))
        for facets in alternatives.values():
            mask &= catalogue.having(facets)
        if wanted.min_price is not None:
            mask &= catalogue.price >= wanted.min_price
        if wanted.max_price is not None:
            mask &= catalogue.price <= wanted.max_price
        return mask

    def _boosts(self, wanted: _Filter) -> Floats:
        amounts = np.zeros(len(self._catalogue), np.float32)
        for item, amount in map(parse_boost, wanted.boost_item):
            if (row := self._catalogue.row(item)) >= 0:
                amounts[row] += amount
        for category, amount in map(parse_boost, wanted.boost_category):
            amounts[self._catalogue.having([category_facet(category)])] += amount
        return amounts


def unpicked(rows: Ints, counts: Counts) -> Ints:
    """Those of the rows that the crowd has not picked since training."""
    return rows.compress(counts.live_shares[counts.lines(rows)] == 0)


def within_cap(primary_categories: Ints, cap: int) -> Mask:
    """Which entries are among the first `cap` of their category. Category -1 has no cap."""
    return (earlier_equals(primary_categories) < cap) | (primary_categories < 0)
