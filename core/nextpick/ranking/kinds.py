"""The kinds of list. Each says what its query's history is, and what may answer it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from nextpick.arrays import Ints
from nextpick.data.history import History
from nextpick.queries import Personal, Query, Similar, Source, Together
from nextpick.ranking.histories import UserHistories
from nextpick.ranking.mixture import Mixture


class Stage(NamedTuple):
    """A way to answer: a bundle's scorer, the crowd's part in it, and what the answer is called."""

    scorer: str
    mixture: Mixture
    source: Source
    reranked: bool = False


class Kind(NamedTuple):
    history: Callable[[UserHistories, Any], tuple[History, Ints]]
    """A query's history, and the rows that its list excludes."""
    stages: tuple[Stage, ...]
    """The first that the bundle has, and that knows something of the history, answers."""
    fallback: Stage
    """It answers if none does. Its source is "trending" unless the crowd knows the history."""


def _trending(source: Source, reranked: bool = False, **weights: Any) -> Stage:
    return Stage("trending", Mixture(popular=1, replaces=True, **weights), source, reranked)


KINDS: dict[type[Query], Kind] = {
    Personal: Kind(
        UserHistories.of_user,
        (Stage("personal", Mixture(popular=0.5, after=1), "personal", reranked=True),),
        _trending("personal", reranked=True, after=3),
    ),
    Similar: Kind(
        lambda histories, query: histories.of_items([query.item]),
        (Stage("similar", Mixture(after=0.5, before=0.5, temperature=0.1), "similar"),),
        _trending("similar", after=10, before=10),
    ),
    Together: Kind(
        lambda histories, query: histories.of_items(query.items),
        (
            Stage("together", Mixture(together=0.2), "bought-together"),
            Stage("personal", Mixture(after=0.5, before=0.5, together=0.5), "bought-together"),
        ),
        _trending("bought-together", after=1, before=1, together=10),
    ),
}
