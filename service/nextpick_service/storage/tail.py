"""The streams that the crowd is counted from: their latest events and merges, read backwards."""

import math
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Collection, Iterator
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import orjson

from nextpick.crowd.picks import MOST_OF_A_USER, WINDOW
from nextpick.crowd.window import Weighed
from nextpick.data.events import Weights
from nextpick.data.owners import Merge, Owners
from nextpick_service.storage.base import (
    EVENT,
    LIST,
    MERGE,
    MERGES,
    OUTCOME,
    Ends,
    Record,
    Row,
    Store,
)

MOST_TAKEN = 2 * WINDOW
"""How many events fill a window, given that users repeat themselves."""
MOST_TAKEN_OF_A_USER = 4 * MOST_OF_A_USER
MOST_READ = 1_000_000
"""How far back to look for them, past impressions and busy ids."""
MOST_BYTES_IN_A_HURRY = 16 << 20
"""About 250,000 events with short ids."""
MOST_MERGES = 50_000
DATED = (EVENT, MERGE, OUTCOME, LIST)
"""The kinds of record that are a JSON array whose second value is a time."""


class Page(NamedTuple):
    """Some events, oldest first, as they are stored and as they are weighed."""

    rows: list[Row]
    events: list[Weighed]


class Tail:
    """One reading. Its limits hold for all the streams that it is given, taken together."""

    def __init__(self, store: Store, weights: Weights, *, hurried: bool = False) -> None:
        self._store = store
        self._weights = weights
        self._read = 0
        self._bytes_left = MOST_BYTES_IN_A_HURRY if hurried else math.inf
        self._of_shard: dict[int, int] = defaultdict(int)
        self._of_user: dict[int, int] = defaultdict(int)

    @property
    def gave_up(self) -> bool:
        """Whether it has looked as far back as it may."""
        return self._read >= MOST_READ or self._bytes_left <= 0

    async def pages(self, stream: str, after: Ends, until: Ends) -> AsyncIterator[Page]:
        """Each shard's pages, newest first. The shards take turns, and have equal room."""
        room = MOST_TAKEN / len({shard for _, shard in until})
        turns = deque(_backwards(self._store, stream, EVENT, after, until))
        while turns and not self.gave_up:
            shard, pages = turns.popleft()
            if self._of_shard[shard] < room and (rows := await anext(pages, None)) is not None:
                turns.append((shard, pages))
                self._read += len(rows)
                self._bytes_left -= sum(map(len, chain.from_iterable(rows)))
                page = self._taken(rows)
                self._of_shard[shard] += len(page.rows)
                yield page

    def _taken(self, rows: list[Row]) -> Page:
        weigh, of_user, taken, events = self._weights.of, self._of_user, [], []
        for row in rows:
            user, record = row
            if user and of_user.get(hash(user), 0) >= MOST_TAKEN_OF_A_USER:
                continue
            item, time, kind, order, value, _ = orjson.loads(record)
            if abs(weight := weigh(kind, value, order is not None)) > 0:
                of_user[hash(user)] += 1
                taken.append(row)
                events.append((user, item, time, weight, order))
        return Page(taken[::-1], events[::-1])


async def note_merge(store: Store, merge: Merge) -> None:
    """Tell the followers. The record is the visitor's, and starts as an event's does."""
    record = Record(MERGE, merge.visitor, orjson.dumps((merge.user, merge.time)))
    await store.push(MERGES, [record], MOST_MERGES)


async def read_merges(store: Store, after: Ends, until: Ends) -> list[Merge]:
    """Oldest first."""
    merges = []
    for _, pages in _backwards(store, MERGES, MERGE, after, until):
        async for rows in pages:
            for visitor, record in rows:
                user, time = orjson.loads(record)
                merges.append(Merge(user, visitor, time))
    return sorted(merges, key=attrgetter("time"))


async def purge(
    store: Store, stream: str, owners: Owners, users: Collection[str] | None = None
) -> None:
    """Drop the erased records from a stream, or from some users' part of it."""
    async for page in store.log(stream, users=users):
        if erased := [record.place for record in page if is_erased(record, owners)]:
            await store.drop(erased, stream)


def is_erased(record: Record, owners: Owners) -> bool:
    known = record.user in owners and record.kind in DATED
    return known and not owners.of(record.user, orjson.loads(record.value)[1])


def _backwards(
    store: Store, stream: str, kind: str, after: Ends, until: Ends
) -> Iterator[tuple[int, AsyncIterator[list[Row]]]]:
    for (name, shard), end in until.items():
        start = after[name, shard].number if (name, shard) in after else 0
        if name == stream and start < end.number:
            yield shard, store.backwards(stream, shard, kind, start, end.number)
