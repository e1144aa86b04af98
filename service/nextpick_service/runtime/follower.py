"""A model's reader of the store's streams, which keeps its counts of the crowd up to date."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from nextpick.recommender import Recommender
from nextpick_service.runtime.handovers import Handovers
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.storage.base import LOG, MERGES, TRIMMED, Ends, Store, StoreError
from nextpick_service.storage.tail import Tail, read_merges
from nextpick_service.telemetry import metrics

LOOK = 0.2
"""Seconds between looks at the streams' ends."""
REST = 9
"""How many times as long as a round took the next one waits."""
LONGEST_REST, LONGEST_REST_IN_A_FLOOD = 0.55, 5.0
FLOOD = 10_000
"""Events a second, above which taking them in matters more than counting them at once."""
_COUNTER = ThreadPoolExecutor(1)
"""One thread for all counts: the allocator keeps each thread's freed memory for that thread."""


class Follower:
    """A round reads what is new, or only its tail, so starting is the same as catching up.

    Reading something twice does no harm, so a round that fails is simply made again.
    """

    def __init__(self, recommender: Recommender, store: Store, mirror: Mirror) -> None:
        self._recommender = recommender
        self._store = store
        self._handovers = Handovers(mirror)
        self._lock = asyncio.Lock()
        self._read_to: Ends = {}
        self._has_read = False
        """Whether anything was read since the last count."""
        self._items = recommender.catalogue.trained
        self._fresh = self._looked = self._finished = time.monotonic()
        self._took, self._logged = 0.0, 0

    @property
    def lag(self) -> float:
        """Seconds since the last moment of which every event is known to be counted."""
        return time.monotonic() - self._fresh

    async def catch_up(self, *, patient: bool = False, hurried: bool = False) -> None:
        """Count what is new. If `patient`, leave it for later unless the worker has rested.

        If `hurried`, what lies far back is left for the next round.
        """
        async with self._lock:
            start = time.monotonic()
            self._handovers.learn()
            try:
                ends = await self._store.ends((LOG, TRIMMED, MERGES))
                if self._is_resting(ends, start) and patient:
                    return
                if ends != self._read_to:
                    await self._read(ends, hurried)
            except StoreError:
                await self._count(start)  # Erasures hold with the store down too.
                raise
            await self._count(start)
            self._fresh = start

    def _is_resting(self, ends: Ends, now: float) -> bool:
        logged = sum(end.added for (stream, _), end in ends.items() if stream == LOG)
        flood = logged - self._logged > FLOOD * (now - self._looked)
        self._logged, self._looked = logged, now
        longest = LONGEST_REST_IN_A_FLOOD if flood else LONGEST_REST
        return now < self._finished + min(REST * self._took, longest)

    async def _read(self, ends: Ends, hurried: bool) -> None:
        after, self._has_read = self._read_to, True
        if not all(ends[part].continues(end) for part, end in after.items()):
            after = {}  # This is another store, or an older copy.
        self._handovers.learn(await read_merges(self._store, after, ends))
        tail = Tail(self._store, self._recommender.weights, hurried=hurried)
        for stream in (LOG, TRIMMED):
            async for page in tail.pages(stream, after, ends):
                self._recommender.note(self._handovers.owned(page.events))
        if not (hurried and tail.gave_up):
            self._read_to = ends

    async def _count(self, start: float) -> None:
        """Count again, if there is cause. An added item may have been picked already."""
        handovers, items = self._handovers.take_due(), len(self._recommender.catalogue)
        if self._has_read or handovers or self._items != items:
            self._has_read, self._items = False, items
            with metrics.RECOUNT_SECONDS.time():
                loop = asyncio.get_running_loop()
                await loop.run_in_executor(_COUNTER, self._recommender.observe, (), handovers)
            self._finished = time.monotonic()
            self._took = self._finished - start
