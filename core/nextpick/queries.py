"""The queries that a `Recommender` answers, and its answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from nextpick.data.events import Event
from nextpick.options import ListOptions, RecommendOptions

Source = Literal["personal", "similar", "bought-together", "trending"]


@dataclass(slots=True)
class Personal:
    """A query for what a user should see next."""

    options: RecommendOptions
    user: str | None = None
    """Whose training history and vector to use, if the bundle has them."""
    events: Sequence[Event] = ()
    """Live events, oldest first. Those that the bundle already holds count once."""
    session: Sequence[str] = ()
    """Items picked just now, oldest first."""
    seen: Sequence[str] = ()
    """Further items that count as picked, without shaping the list."""


@dataclass(slots=True)
class Similar:
    """A query for items like this one."""

    options: ListOptions
    item: str


@dataclass(slots=True)
class Together:
    """A query for items that go with a cart."""

    options: ListOptions
    items: Sequence[str]


type Query = Personal | Similar | Together


class Reason(TypedDict):
    """Something that lifts an item, and how far its score would fall without that.

    "history" names an item of the history or cart. So does "follows", where others have lately
    picked the two in a row or bought them together. "rising" names none: it is the crowd's picks.
    """

    kind: Literal["history", "follows", "rising"]
    item: str | None
    title: str | None
    contribution: float


class Pick(TypedDict):
    """One item of a list."""

    item: str
    score: float
    title: str | None
    reasons: NotRequired[list[Reason]]


@dataclass(slots=True)
class Ranking:
    """A list, best first, and what made it."""

    items: list[Pick]
    source: Source
