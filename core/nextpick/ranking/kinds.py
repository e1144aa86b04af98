"""The kinds of list. An entry of `KINDS` gives a kind its routes, its Python method, its export,
and its place in placements and the console.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from nextpick.arrays import Ints
from nextpick.data.history import History
from nextpick.errors import QueryError
from nextpick.options import ListOptions, RankOptions
from nextpick.queries import Query, Source
from nextpick.ranking import orders
from nextpick.ranking.histories import UserHistories
from nextpick.ranking.mixture import Mixture
from nextpick.ranking.rules import Among
from nextpick.retrieval.scan import Ranked


class Stage(NamedTuple):
    """A way to answer: a bundle's scorer, the crowd's part in it, and what the answer is called."""

    scorer: str
    mixture: Mixture
    source: Source
    reranked: bool = False


def _trending(source: Source, reranked: bool = False, **weights: Any) -> Stage:
    return Stage("trending", Mixture(popular=1, replaces=True, **weights), source, reranked)


@dataclass(frozen=True)
class Kind:
    description: str
    method: str
    """Its name in the Python API."""
    routes: tuple[str, ...]
    subject: Literal["user", "item", "cart", "items"] | None
    """What a list is for. A cart may be one item, and "items" are the caller's own candidates."""
    history: Callable[[UserHistories, Query], tuple[History, Ints]]
    """A query's history, and the rows that its list excludes."""
    stages: tuple[Stage, ...] = ()
    """The first that the bundle has, and that knows something of the history, answers."""
    fallback: Stage = _trending("trending")  # noqa: RUF009
    """It answers if none does. Its source is "trending" unless the crowd knows the history."""
    order: Callable[[orders.Asked], Ranked] | None = None
    """What makes the list, in place of a stage's ranker."""
    repeats: bool | None = False
    """Whether the model scores for a list with repeats. None leaves that to the option."""
    among: Among = "selling"
    options: type[ListOptions] = ListOptions

    @cached_property
    def is_for_an_item(self) -> bool:
        return self.subject in ("item", "cart")

    @cached_property
    def has_onlooker(self) -> bool:
        """Whether the list is not made from its user's history, which then only adjusts it."""
        return self.subject not in ("user", "items")

    @cached_property
    def keeps_all(self) -> bool:
        """Whether it lists all of the caller's items, even variants and unknown ones."""
        return self.subject == "items"


def _personal(source: Source) -> tuple[tuple[Stage, ...], Stage]:
    stage = Stage("personal", Mixture(popular=0.5, after=1), source, reranked=True)
    return (stage,), _trending(source, reranked=True, after=3)


KINDS = {
    "personal": Kind(
        "What a user or a visitor should see next. With nothing to go on, what is trending.",
        "recommend",
        ("GET /recommend/{user}", "POST /recommend"),
        "user",
        UserHistories.of_user,
        *_personal("personal"),
        repeats=None,
    ),
    "similar": Kind(
        "Items like this one.",
        "similar",
        ("GET /items/{item}/similar",),
        "item",
        UserHistories.of_items,
        (Stage("similar", Mixture(after=0.5, before=0.5, temperature=0.1), "similar"),),
        _trending("similar", after=10, before=10),
    ),
    "bought-together": Kind(
        "Items that go with one item, or with a cart.",
        "bought_together",
        ("GET /items/{item}/bought-together", "POST /bought-together"),
        "cart",
        UserHistories.of_items,
        (
            Stage("together", Mixture(together=0.2), "bought-together"),
            Stage("personal", Mixture(after=0.5, before=0.5, together=0.5), "bought-together"),
        ),
        _trending("bought-together", after=1, before=1, together=10),
    ),
    "trending": Kind(
        "What is popular now.", "trending", ("GET /trending",), None, UserHistories.of_nobody
    ),
    "new": Kind(
        "The latest items.",
        "new",
        ("GET /new",),
        None,
        UserHistories.of_nobody,
        order=orders.newest,
    ),
    "buy-again": Kind(
        "Items that a user has bought, by when each is due.",
        "buy_again",
        ("GET /users/{user}/buy-again",),
        "user",
        UserHistories.of_user_in_full,
        order=orders.due,
    ),
    "recently-viewed": Kind(
        "The distinct items that a user has picked, newest first.",
        "recently_viewed",
        ("GET /users/{user}/recently-viewed",),
        "user",
        UserHistories.of_user_in_full,
        order=orders.latest,
        among="available",
    ),
    "rank": Kind(
        "All of the given items, best first for a user or a visitor. Unknown ones go last.",
        "rank",
        ("POST /rank",),
        "items",
        UserHistories.of_user_in_full,
        *_personal("rank"),
        repeats=True,
        among="all",
        options=RankOptions,
    ),
}


def kind_named(name: str) -> Kind:
    if name not in KINDS:
        raise QueryError("kind", f"There is no kind {name!r}. The kinds are: {', '.join(KINDS)}.")
    return KINDS[name]
