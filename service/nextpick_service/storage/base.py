"""What the service needs of a store. A store keeps bytes, and knows none of the rules.

It holds five things:

    recent events   each user's latest events, which shape their lists
    streams         records in order of arrival. One is the event log, for the next training.
    changes         the latest value of each kind and key: item changes, erasures and so on
    merges          which visitor signed in to which account, and when
    ledger          values that expire: the accounts and totals that placements are measured by
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from typing import Literal, NamedTuple

import orjson

from nextpick.data.owners import Merge
from nextpick.errors import NextpickError

FORMAT = 2
KEY_SECONDS = 24 * 3600
TIMEOUT, PATIENT_TIMEOUT = 2.0, 30.0
"""Seconds to wait for the store: in a worker, and where no request is waiting."""
PAGE, PAGE_BYTES = 1000, 2 << 20
LOG, EVENT = "log", "event"
"""The event log's name among the streams, and the kind of the records that appends give it."""
TRIMMED = "trimmed"
"""The stream of the latest events that were trimmed from the log, and that the crowd counts."""
MERGES, MERGE = "merges", "merge"
"""The stream that tells of the latest merges, and the kind of its records."""
INBOX, OUTCOME = "inbox", "outcome"
"""The stream of what the ledger has yet to take in, and the kind that appends give its records."""
LISTS, LIST, OUTCOMES = "lists", "list", "outcomes"
"""For exports: the stream of the latest lists and its kind, and that of the latest outcomes."""
NOTES = "\0"
"""Before a user's id, it names their notes, which are kept as recent events are. No id has it."""
LOG_FULL = "The event log is full. Archive it with `nextpick events FILE --trim`."
REPEAT, STALE = -1, -2
"""Why an append was not stored: its key was known, or its sender has not seen the last erasure."""

type Place = tuple[int, int | str]
"""Where a record is: its shard, and its id in that shard's part of the stream."""
type Position = Mapping[int, int | str]
"""How far a stream has been read: the `dict` of the places that were passed."""
type Row = tuple[str, bytes]
"""A record's user and value."""
type Party = Literal["user", "visitor"]


class StoreError(NextpickError):
    """The store cannot be reached, or cannot take a write."""


class Limits(NamedTuple):
    """How much a store keeps. They bind appends, and tell `status` when the log is full."""

    max_log_entries: int = 0
    """Appends are refused while the log holds this many."""
    idle_seconds: float = 0
    """A user's recent events are dropped this long after the last append to them."""


NO_APPENDS = Limits()


class Append(NamedTuple):
    """Bytes for a user's recent events, the log and the inbox, stored together if not empty."""

    user: str
    recent: bytes
    record: bytes
    key: str = ""
    """If given, repeats of this append are known by it, and skipped for `KEY_SECONDS`."""
    outcome: bytes = b""


class Reply(NamedTuple):
    """The outcome of an exchange."""

    revision: int
    """Of the latest change."""
    recent: list[bytes]
    sizes: list[int]
    """For each append, the length of the recent events that it added to, `REPEAT` or `STALE`."""
    refusal: str | None = None
    """Why the appends were refused, if they were."""
    fence: int = 0
    """The highest that the appends met."""


class Change(NamedTuple):
    """A value that supersedes the earlier one of its kind and key. A kind has no colon."""

    revision: int
    kind: str
    key: str
    value: bytes


class Record(NamedTuple):
    """What a stream holds. Readers pass over the kinds that they do not know."""

    kind: str
    user: str
    value: bytes
    place: Place = (0, 0)
    """Given by the store."""


class Entry(NamedTuple):
    """A value for the ledger, and for how many seconds to keep it. An empty one is deleted."""

    key: str
    value: bytes
    seconds: int


class End(NamedTuple):
    """Of a shard's part of a stream. Dropping records changes neither figure."""

    number: int
    """Of the last record. Numbers are positive, and rise."""
    added: int
    """How many records there have been."""

    def continues(self, earlier: End) -> bool:
        return self.number >= earlier.number and self.added >= earlier.added


type Ends = Mapping[tuple[str, int], End]
"""By stream and shard."""


class Status(NamedTuple):
    """How full the log is, and why an append would now be refused, if it would."""

    log_size: int
    problem: str | None


class Store(ABC):
    """Any method may raise `StoreError`. A write that raised may still have been stored.

    Appends and merges come with the revision up to which their sender has `known` the erasures.
    """

    @abstractmethod
    async def exchange(
        self, users: Sequence[str], appends: Sequence[Append] = (), known: int = 0
    ) -> Reply:
        """Store `appends`, then read `users`' recent events and the revision, in one round trip."""

    @abstractmethod
    async def rewrite(self, user: str, old: bytes, new: bytes) -> bool:
        """Replace the start of a user's recent events, unless they no longer start with `old`."""

    @abstractmethod
    async def users(self) -> set[str]:
        """Everyone who has recent events."""

    @abstractmethod
    async def changes(self, since: int) -> list[Change]:
        """The changes after revision `since`, in order, until there are `PAGE` or `PAGE_BYTES`."""

    @abstractmethod
    async def change(self, since: int, changes: Sequence[Change]) -> bool:
        """Store all of `changes` if the latest revision is `since`, and otherwise none."""

    @abstractmethod
    async def fence(self, revision: int) -> None:
        """From now on, turn away the appends and merges of those who do not know `revision`."""

    @abstractmethod
    def merges(
        self, party: Party = "user", ids: Collection[str] | None = None
    ) -> AsyncIterator[Merge]:
        """All merges, or those whose user or visitor is one of `ids`."""

    @abstractmethod
    async def add_merge(self, merge: Merge, known: int) -> bool:
        """Store a merge, unless the fence turns it away."""

    @abstractmethod
    async def drop_merges(self, merges: Sequence[Merge]) -> None: ...

    @abstractmethod
    def log(
        self, stream: str = LOG, after: Position | None = None, users: Collection[str] | None = None
    ) -> AsyncIterator[list[Record]]:
        """Pages of a stream, or of some users' part of it. Each user's records are in order."""

    @abstractmethod
    async def ends(self, streams: Sequence[str]) -> Ends:
        """Where every shard's part of these streams now ends."""

    @abstractmethod
    def backwards(
        self, stream: str, shard: int, kind: str, after: int, until: int
    ) -> AsyncIterator[list[Row]]:
        """Pages of the records of one kind between two `End` numbers, the newest record first."""

    @abstractmethod
    async def push(self, stream: str, records: Sequence[Record], cap: int) -> None:
        """Add to a stream other than the event log. It keeps only its latest `cap` records."""

    @abstractmethod
    async def drop(self, places: Sequence[Place], stream: str = LOG) -> None:
        """Remove a page's worth of records from a stream."""

    @abstractmethod
    async def ledger(self, keys: Sequence[str]) -> list[bytes]:
        """The ledger's values at one moment. A missing one is empty."""

    @abstractmethod
    async def post(self, entries: Sequence[Entry], old: bytes) -> bool:
        """Store all of `entries` if the first one's value is `old`, and otherwise none."""

    @abstractmethod
    async def status(self) -> Status:
        """Find out whether writes are taken. The problem names no address: anyone may ask."""

    async def check_durability(self) -> list[str]:
        """Raise if the store is set up to lose acknowledged writes. Return any lesser caveats."""
        return []

    @abstractmethod
    async def close(self) -> None: ...


def to_json(value: object) -> bytes:
    """JSON to hold on to. orjson's own result takes 4 KB, however short it is, so it is copied."""
    return b"%b" % orjson.dumps(value)


def check_format(name: str, found: int) -> None:
    if found > FORMAT:
        raise NextpickError(
            f"The store {name} has format {found}, and this nextpick reads up to {FORMAT}. "
            "Upgrade nextpick."
        )
