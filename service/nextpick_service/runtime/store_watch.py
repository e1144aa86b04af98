"""Whether the store takes writes, found out before any is refused."""

import asyncio
import logging
from contextlib import suppress

from nextpick_service.storage.base import Status, Store, StoreError

EVERY = 1.0
"""Seconds between looks. They also find out that Redis has become a replica, and reconnect."""
PATIENCE = 0.25

log = logging.getLogger("nextpick")


class StoreWatch:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._status = Status(0, None)
        self._look: asyncio.Task[None] | None = None

    async def status(self) -> Status:
        """As it is now or, if the store is slow to say, as it last was. Callers share one look."""
        if not self._look or self._look.done():
            self._look = asyncio.create_task(self._update())
        await asyncio.wait([self._look], timeout=PATIENCE)
        return self._status

    async def run(self) -> None:
        try:
            while True:
                await asyncio.sleep(EVERY)
                await self.status()
        finally:
            if self._look:
                self._look.cancel()

    async def _update(self) -> None:
        with suppress(StoreError):  # The batcher tells of a store that is down.
            status = await self._store.status()
            if status.problem and status.problem != self._status.problem:
                log.error("Events are refused. %s", status.problem)
            self._status = status
