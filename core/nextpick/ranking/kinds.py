"""The kinds of list. Each says what its query's history is, and which scorers may answer it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from nextpick.arrays import Ints
from nextpick.data.history import History
from nextpick.queries import Personal, Query, Similar, Source, Together
from nextpick.ranking.histories import UserHistories


class Kind(NamedTuple):
    sources: tuple[Source, ...]
    """The first that knows something of the history answers. If none does, trending answers."""
    history: Callable[[UserHistories, Any], tuple[History, Ints]]
    """A query's history, and the rows that its list excludes."""
    named: Callable[[Any], list[str]]
    """The items that a query names."""


KINDS: dict[type[Query], Kind] = {
    Personal: Kind(
        ("personal",),
        UserHistories.of_user,
        lambda query: [*(event.item for event in query.events), *query.session],
    ),
    Similar: Kind(
        ("similar",),
        lambda histories, query: histories.of_items([query.item]),
        lambda query: [query.item],
    ),
    Together: Kind(
        ("bought-together", "personal"),
        lambda histories, query: histories.of_items(query.items),
        lambda query: list(query.items),
    ),
}
SCORER_NAMES: dict[Source, tuple[str, ...]] = {
    "personal": ("personal",),
    "similar": ("similar",),
    "bought-together": ("together", "personal"),
    "trending": ("trending",),
}
"""Each source's scorer is the first of these that the bundle has."""
