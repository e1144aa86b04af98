"""What the service needs of a store. A store keeps bytes, and knows none of the rules.

It holds three things: each user's *packed* of live events, the *log* of events for the next
training, and the shop's *changes* to items and users.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from nextpick.errors import NextpickError

FORMAT = 1
KEY_SECONDS = 24 * 3600
TIMEOUT = 2.0
PAGE = 1000
LOG_FULL = "The event log is full. Archive it with `nextpick events FILE --trim`."


class StoreError(NextpickError):
    """The store cannot be reached, or cannot take a write."""


class Limits(NamedTuple):
    """How much a store keeps. They bind appends, so only a program that appends needs them."""

    max_log_entries: int = 0
    """Appends are refused while the log holds this many."""
    idle_seconds: float = 0
    """A user's recent events is dropped this long after its last append."""


NO_APPENDS = Limits()


class Append(NamedTuple):
    """Bytes for the end of a user's recent events and an entry for the log, stored together."""

    user: str
    recent: bytes
    entry: bytes
    key: str = ""
    """If given, repeats of this append are known by it, and skipped for `KEY_SECONDS`."""


class Reply(NamedTuple):
    revision: int
    """Of the latest change."""
    recent: list[bytes]
    sizes: list[int]
    """The packed's length after each append, or 0 if the append was skipped."""
    refusal: str | None = None
    """Why the appends were refused, if they were."""


class Change(NamedTuple):
    """A value that supersedes the earlier one with its key."""

    revision: int
    key: str
    value: bytes


class Entry(NamedTuple):
    """An entry of the log, and where it is."""

    place: bytes | int
    user: str
    entry: bytes


class Store(ABC):
    """Any method may raise `StoreError`. A write that raised may still have been stored."""

    @abstractmethod
    async def exchange(self, users: Sequence[str], appends: Sequence[Append] = ()) -> Reply:
        """Store `appends`, then read the recents of `users` and the revision, in one round trip."""

    @abstractmethod
    async def rewrite(self, user: str, old: bytes, new: bytes) -> bool:
        """Replace the start of a user's recent events, unless it no longer starts with `old`."""

    @abstractmethod
    async def users(self) -> set[str]:
        """Everyone who has a user's recent events."""

    @abstractmethod
    async def changes(self, since: int) -> list[Change]:
        """Up to `PAGE` changes after revision `since`, in order."""

    @abstractmethod
    async def change(self, since: int, changes: Sequence[Change]) -> bool:
        """Store all of `changes`, or none if there has been another after revision `since`."""

    @abstractmethod
    def log(self, user: str | None = None) -> AsyncIterator[list[Entry]]:
        """Pages of the log, or of one user's part of it. Each user's entries are in order."""

    @abstractmethod
    async def drop(self, entries: Sequence[Entry]) -> None:
        """Remove up to `PAGE` entries from the log."""

    @abstractmethod
    async def log_size(self) -> int: ...

    @abstractmethod
    async def close(self) -> None: ...


def check_format(name: str, found: int) -> None:
    if found > FORMAT:
        raise NextpickError(
            f"The store {name} has format {found}, and this nextpick reads up to {FORMAT}. "
            "Upgrade nextpick."
        )
