"""The queries that a `Recommender` answers, and its answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from nextpick.data.events import Event
from nextpick.options import ListOptions

Source = str
"""The name of a kind of list."""


@dataclass(slots=True)
class Query:
    """A query for a list of any kind. By default it asks what a user should see next."""

    options: ListOptions
    user: str | None = None
    """Whose training history and vector to use, if the bundle has them."""
    events: Sequence[Event] = ()
    """Live events, oldest first. Those that the bundle already holds count once."""
    session: Sequence[str] = ()
    """Items picked just now, oldest first."""
    seen: Sequence[str] = ()
    """Further items that count as picked, without shaping the list."""
    kind: str = "personal"
    item: str | None = None
    """The item that the list is about, which must be in the catalogue."""
    items: Sequence[str] = ()
    """A cart, or the items to rank. They need not be in the catalogue."""

    @property
    def all_items(self) -> Sequence[str]:
        return self.items if self.item is None else [*self.items, self.item]


Personal = Query


class Similar(Query):
    """A query for items like this one."""

    def __init__(self, options: ListOptions, item: str) -> None:
        super().__init__(options, kind="similar", item=item)


class Together(Query):
    """A query for items that go with a cart."""

    def __init__(self, options: ListOptions, items: Sequence[str]) -> None:
        super().__init__(options, kind="bought-together", items=items)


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
