"""Round trips to the store. Requests that are already waiting share one. None waits for more."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from nextpick_service.errors import overloaded
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.storage.base import Append, Store, StoreError
from nextpick_service.telemetry import metrics

PATIENCE = (0.12, 0.03)
"""How long a read waits for the store, in seconds. The second step lets a worker that was itself
held up take in a reply that has come meanwhile."""
POLL = 0.1
"""How often an idle worker looks for changes, or for a store that was down."""
BATCH_APPENDS = 1000
"""A batch takes on no further write once it has this many appends, so that reads get their turn."""
MAX_WAITING_APPENDS = 100_000

type Read = tuple[str | None, asyncio.Future[bytes | None]]
type Write = tuple[Sequence[Append], asyncio.Future[list[int]], int]
"""The last is the revision up to which the appends were checked against the erasures."""

log = logging.getLogger("nextpick")


class StoreBatcher:
    """Every batch also brings the mirror up to date, before any of its requests goes on."""

    def __init__(self, store: Store, mirror: Mirror) -> None:
        self.failure: str | None = None
        """Why the last batch failed, if it did."""
        self.reads = 0
        """How many reads the last batch answered."""
        self._store = store
        self._mirror = mirror
        self._loop = asyncio.get_running_loop()
        self._reads: list[Read] = []
        self._writes: deque[Write] = deque()
        self._waiting_appends = 0
        self._wanted = asyncio.Event()
        self._late = False
        self._timer: asyncio.TimerHandle

    def read(self, user: str | None = None) -> asyncio.Future[bytes | None]:
        """A user's recent events, or None if the store is down or slow."""
        future = self._loop.create_future()
        if self._late or self.failure:
            future.set_result(None)
        else:
            self._reads.append((user, future))
            self._wanted.set()
        return future

    def write(self, appends: Sequence[Append]) -> asyncio.Future[list[int]]:
        """Give `Reply.sizes`. The appends must just have been checked against the erasures."""
        if self.failure:
            raise StoreError(self.failure)
        if self._waiting_appends >= MAX_WAITING_APPENDS:
            raise overloaded()
        self._waiting_appends += len(appends)
        future = self._loop.create_future()
        self._writes.append((appends, future, self._mirror.known))
        self._wanted.set()
        return future

    async def poll(self) -> None:
        """Have an idle worker send batches too, and write back what the store has lost."""
        while True:
            await asyncio.sleep(POLL)
            self._wanted.set()
            if not self.failure:
                with suppress(StoreError):
                    await self._mirror.restore()

    async def run(self) -> None:
        """A batch yields a turn of the event loop before it answers, and another after.

        In those, the requests that are already at their sockets are parsed and join the next batch.
        That is then on its way while this one is ranked.
        """
        while True:
            await self._wanted.wait()
            self._wanted.clear()
            reads, self._reads = self._reads, []
            writes = self._take_writes(BATCH_APPENDS)
            self._timer = self._loop.call_later(PATIENCE[0], self._last_call, reads)
            try:
                await self._send(reads, writes)
            except Exception as error:
                self._fail(error, reads, writes)
            finally:
                self._timer.cancel()
                self._late = False
            await asyncio.sleep(0)

    def _take_writes(self, enough: float) -> list[Write]:
        writes, taken = [], 0
        while self._writes and taken < enough:
            writes.append(self._writes.popleft())
            taken += len(writes[-1][0])
        self._waiting_appends -= taken
        if self._writes:
            self._wanted.set()
        return writes

    async def _send(self, reads: list[Read], writes: list[Write]) -> None:
        start = time.perf_counter()
        users = [user for user, _ in reads if user]
        appends = [append for write in writes for append in write[0]]
        reply = await self._store.exchange(users, appends, writes[0][2] if writes else 0)
        metrics.STORE_SECONDS.observe(time.perf_counter() - start)
        await self._mirror.follow(reply)
        await asyncio.sleep(0)
        if self.failure:
            log.info("The store is back.")
            self.failure = None
        self.reads = len(reads)
        recent, sizes = iter(reply.recent), iter(reply.sizes)
        for user, read in reads:
            packed = next(recent) if user else b""
            if not read.done():
                read.set_result(packed)
        if reply.refusal:
            _refuse(writes, reply.refusal)
            return
        for sent, write, _ in writes:
            written = list(islice(sizes, len(sent)))
            if not write.done():
                write.set_result(written)

    def _last_call(self, reads: list[Read]) -> None:
        self._timer = self._loop.call_later(PATIENCE[1], self._give_up, reads)

    def _give_up(self, reads: list[Read]) -> None:
        self._late = True
        for _, read in reads + self._reads:
            if not read.done():
                read.set_result(None)
        self._reads = []

    def _fail(self, error: Exception, reads: list[Read], writes: list[Write]) -> None:
        expected = isinstance(error, StoreError)
        if not self.failure:
            log.error("Answers are degraded. %s", error, exc_info=not expected)
        self.failure = str(error) if expected else "The store failed. See the service's log."
        self._give_up(reads)
        _refuse(writes + self._take_writes(math.inf), self.failure)


def _refuse(writes: list[Write], why: str) -> None:
    for _, write, _ in writes:
        if not write.done():
            write.set_exception(StoreError(why))
