"""A worker's record of the lists that it serves. No request waits for it to reach the store."""

import asyncio
from collections import Counter, defaultdict, deque
from contextlib import suppress
from secrets import token_hex

from nextpick_service.errors import Refusal
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.runtime.store_batcher import StoreBatcher
from nextpick_service.shop.ledger import sheets
from nextpick_service.shop.ledger.list_ids import placement_of
from nextpick_service.shop.ledger.raw import keep_raw
from nextpick_service.storage.base import (
    LIST,
    LISTS,
    NOTES,
    STALE,
    Append,
    Record,
    Store,
    StoreError,
    to_json,
)
from nextpick_service.storage.outcomes import Counts, Enrolment, Served
from nextpick_service.storage.recent import pack
from nextpick_service.storage.records import now

EVERY = 0.5
AT_ONCE = 250
MOST_HELD = 50_000
"""Of raw lists, and of enrolments, while the store is down. Lists are counted however many."""


class Recorder:
    """Counts and enrolments go to the inbox, and are sent until they are known to be stored."""

    def __init__(self, store: Store, mirror: Mirror, batcher: StoreBatcher, max_raw: int) -> None:
        self.tried = defaultdict[tuple[str, str], int](int)
        """What to add to items' trials, by item and field."""
        self._store = store
        self._mirror = mirror
        self._batcher = batcher
        self._max_raw = max_raw
        self._served = defaultdict[tuple[str, int], int](int)
        """How many lists, by placement and day."""
        self._lists = deque[tuple[str, bytes]](maxlen=MOST_HELD)
        self._counts: sheets.Totals = Counter()
        self._sending: Append | None = None
        """Counts that may have been stored, and so must be sent again as they were."""
        self._enrolments = deque[tuple[str, Enrolment]](maxlen=MOST_HELD)
        self._enrolled = asyncio.Event()

    def served(self, user: str, served: Served) -> None:
        self._served[placement_of(served.list_id), sheets.day(served.time)] += 1
        self._lists.append((user, to_json(served[:])))

    def enrol(self, user: str, enrolment: Enrolment) -> None:
        """It leaves with the next batch, so that a sign-in on another worker finds it."""
        self._enrolments.append((user, enrolment))
        self._enrolled.set()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(EVERY)
            await self.flush()

    async def run_enrolments(self) -> None:
        while True:
            await self._enrolled.wait()
            self._enrolled.clear()
            with suppress(StoreError, Refusal):  # The next flush tries again.
                await self._send_enrolments()

    async def flush(self) -> None:
        self._count()
        for send in (self._send_enrolments, self._send_counts, self._send_lists):
            with suppress(StoreError, Refusal):
                await send()

    def _count(self) -> None:
        for day, lists in self._served.items():
            self._counts[sheets.of_day(*day), "lists"] += lists
        for (item, field), count in self.tried.items():
            self._counts[sheets.of_trial(item), field] += count
        self._served.clear()
        self.tried.clear()

    async def _send_enrolments(self) -> None:
        while some := _take(self._enrolments):
            appends = []
            for user, enrolment in some:
                if enrolment.time > self._mirror.erased_until(user):
                    appends.append(Append(NOTES + user, pack((*enrolment[1:], now())), b""))
                    appends.append(Append(user, b"", b"", outcome=to_json(tuple(enrolment))))
            stored = False
            try:
                stored = not appends or STALE not in await self._batcher.write(appends)
            finally:
                if not stored:
                    self._enrolments.extendleft(reversed(some))

    async def _send_counts(self) -> None:
        for _ in range(2):  # Those that were on their way, then those since.
            if not self._sending and self._counts:
                counts = Counts("counts", now(), [(*at, n) for at, n in self._counts.items()])
                self._sending = Append("", b"", b"", token_hex(12), to_json(tuple(counts)))
                self._counts = Counter()
            if not (sending := self._sending):
                return
            while await self._batcher.write([sending]) == [STALE]:
                pass
            if self._sending is sending:
                self._sending = None

    async def _send_lists(self) -> None:
        """One that is stored twice is exported once."""
        for _ in range(0, len(self._lists), AT_ONCE):
            some = _take(self._lists)
            records = [Record(LIST, *served) for served in some]
            try:
                await keep_raw(self._store, self._mirror, LISTS, records, self._max_raw)
            except BaseException:
                self._lists.extendleft(reversed(some))
                raise
            await asyncio.sleep(0)


def _take[T](waiting: deque[T]) -> list[T]:
    return [waiting.popleft() for _ in range(min(len(waiting), AT_ONCE))]
