"""When the next round of training is due. Times are epoch seconds."""

import math
from itertools import takewhile
from typing import NamedTuple

from nextpick.bundle.repository import ModelRepository
from nextpick_service.runtime.loop_state import Cause, Inputs, LoopState
from nextpick_service.storage.base import LOG, Store

FIRST_EVENTS, GROWTH = 200, 1.2
"""A first model is tried at this many events, and again each time that they grow by this factor."""
RETRY, BACKOFF = 15, 4
"""Seconds until a round that broke is tried again, and the factor for each further try."""
SHORTEST_HOLD = 3600
"""A rollback holds for a period, and at least this many seconds."""


class Schedule(NamedTuple):
    state: LoopState
    changed: float | None
    """When the current version became that, or None on the first day."""
    rolled_back: bool = False

    @classmethod
    def of(cls, state: LoopState, models: ModelRepository) -> Schedule:
        return cls(state, models.changed(), (models.current() or "~") < max(models.all() or [""]))

    @property
    def held_until(self) -> float:
        if not (self.rolled_back and self.changed):
            return 0
        return self.changed + max(self.state.every or 0, SHORTEST_HOLD)

    @property
    def next(self) -> float | None:
        """When a round starts if anything is new by then, unless it takes more events first."""
        every, last = self.state.every, self.state.last
        if not (every and (last or self.changed)):
            return None
        ended = last.ended.timestamp() if last else 0
        if broken := len(list(takewhile(lambda past: past.broke, self.state.rounds))):
            return max(ended + min(every, RETRY * BACKOFF ** (broken - 1)), self.held_until)
        return max(max(ended, self.changed or 0) + every, self.held_until)

    @property
    def first_events(self) -> int:
        """The number of events at which a first model is tried next."""
        last = self.state.last
        tried = last.inputs.events if last and last.outcome != "published" else 0
        return max(FIRST_EVENTS, math.ceil(GROWTH * tried))

    def cause(
        self, inputs: Inputs, now: float, *, has_logs: bool, filling: int, started: float
    ) -> Cause | None:
        """Why a process that `started` then should begin a round now, if it should.

        `filling` new events bring a round forward.
        """
        last, due = self.state.last, self.next is not None and now >= self.next
        if self.state.requested:
            return "request"
        if now < self.held_until:
            return None
        # Once a start, or replicas with different flags would take turns for ever.
        if last and last.inputs.settings != inputs.settings:
            untouched = (self.changed or 0) <= last.ended.timestamp()
            if untouched and last.started.timestamp() < started:
                return "settings"
        if last and last.broke:
            return "retry" if due else None
        untried = has_logs and not (last and last.outcome == "refused")
        if self.changed is None and (untried or inputs.events >= self.first_events):
            return "first"
        if inputs.events - (last.inputs.events if last else 0) >= filling:
            return "full-log"
        return "schedule" if due and not (last and last.inputs.data == inputs.data) else None


async def taken(store: Store, stream: str = LOG) -> int:
    """How many records a stream has ever had, trimmed or not."""
    return sum(end.added for end in (await store.ends([stream])).values())
