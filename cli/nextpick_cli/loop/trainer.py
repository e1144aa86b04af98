"""The rounds of training. Of all the processes on one store, the one with the lease runs them."""

import asyncio
import logging
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from hashlib import blake2b
from secrets import token_hex

from nextpick.bundle.repository import ModelRepository
from nextpick.errors import NextpickError
from nextpick.remote.url import Source, Url
from nextpick_cli.loop.commands import CommandError, Commands
from nextpick_cli.loop.options import RunOptions
from nextpick_service.runtime.loop_state import (
    Cause,
    Inputs,
    LoopState,
    Outcome,
    Running,
    edit_state,
    now,
    read_state,
)
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.runtime.schedule import Schedule, taken
from nextpick_service.storage.base import MERGES, Store, StoreError

RENEWAL, LEASE = 2.0, 15.0
"""Seconds between renewals, and without one after which the holder counts as dead."""
DIED = "The process that was training stopped before it had finished."

type Ending = tuple[Outcome, str | None, str | None]
"""A round's outcome, reason and version."""

log = logging.getLogger("nextpick")


class Trainer:
    def __init__(
        self, options: RunOptions, store: Store, mirror: Mirror, commands: Commands
    ) -> None:
        self._options, self._store, self._mirror, self._commands = options, store, mirror, commands
        self._models = ModelRepository(options.models)
        self._name, self._started = token_hex(8), time.time()
        self._seen: tuple[datetime | None, float] = None, 0.0
        """Another's last renewal, and when we saw it. Their clock need not agree with ours."""

    async def step(self) -> None:
        """Run a round if one is due, or free the lease of a process that has died."""
        state = read_state(self._mirror)
        if state.running:
            return await self._watch(state.running)
        events, settings = await taken(self._store), _digest(self._options.recipe())
        inputs = Inputs(events=events, data="", settings=settings)
        if self._cause(state, inputs):  # If anything is new, which takes longer to find out.
            inputs.data = await self._data(events)
            await self._start(inputs)
        return None

    async def resign(self) -> None:
        """Give up the lease. The round is still due, for the next process."""

        def free(state: LoopState) -> None:
            if ours := self._ours(state):
                state.running, state.requested = None, state.requested or ours.cause == "request"

        if self._ours(read_state(self._mirror)):
            await edit_state(self._mirror, free)

    def _cause(self, state: LoopState, inputs: Inputs) -> Cause | None:
        return Schedule.of(state, self._models).cause(
            inputs,
            time.time(),
            has_logs=bool(self._options.log_files),
            filling=self._options.filling,
            started=self._started,
        )

    async def _start(self, inputs: Inputs) -> None:
        def take_lease(state: LoopState) -> None:
            if not state.running and (cause := self._cause(state, inputs)):
                state.running = Running(holder=self._name, cause=cause, inputs=inputs)
                state.requested = False

        if self._cause(read_state(self._mirror), inputs) and (
            ours := self._ours(await edit_state(self._mirror, take_lease))
        ):
            await self._hold(ours)

    async def _watch(self, running: Running) -> None:
        def expire(state: LoopState) -> None:
            if state.running and state.running.renewed == running.renewed:
                state.end("killed", DIED)

        if running.renewed != self._seen[0]:
            self._seen = running.renewed, time.monotonic()
        elif time.monotonic() > self._seen[1] + LEASE:
            await edit_state(self._mirror, expire)
            self._commands.sweep()

    async def _hold(self, running: Running) -> None:
        """Renew the lease until the round's end is recorded. A round that loses it is killed."""

        def renew(state: LoopState) -> None:
            if self._ours(state):
                state.running = running.model_copy(update={"renewed": now()})
                if work.done():
                    state.end(*work.result())

        log.info("Training starts (%s).", running.cause)
        work, holding = asyncio.create_task(self._round(running)), True
        try:
            while holding:
                await (asyncio.sleep(1) if work.done() else asyncio.wait([work], timeout=RENEWAL))
                with suppress(StoreError):  # Nobody can take the lease from a store that is down.
                    holding = bool(self._ours(await edit_state(self._mirror, renew)))
        finally:
            work.cancel()
            await asyncio.wait([work])

    async def _round(self, running: Running) -> Ending:
        options, run, models = self._options, self._commands.run, str(self._options.models)
        try:
            await run(*options.archiving())
            running.stage = "train"
            await run(
                *("train", "--out", models, *options.training()),
                progress=lambda line: setattr(running, "progress", line),
            )
        except (NextpickError, OSError) as error:
            outcome = error.outcome if isinstance(error, CommandError) else "failed"
            level = logging.WARNING if outcome == "refused" else logging.ERROR
            log.log(level, "Training ended (%s), and the served model stays. %s", outcome, error)
            return outcome, str(error), None
        finally:  # The next round has other events, so it could not resume.
            shutil.rmtree(options.models / ".checkpoints", ignore_errors=True)
        log.info("Published version %s.", version := self._models.current())
        running.stage, running.progress = "prune", ""
        try:
            await run("models", "prune", "--models", models, "--keep", str(options.keep))
        except CommandError as error:
            return "published", f"Old versions were not pruned. {error}", version
        return "published", None, version

    def _ours(self, state: LoopState) -> Running | None:
        return state.running if state.running and state.running.holder == self._name else None

    async def _data(self, events: int) -> str:
        merges = await taken(self._store, MERGES)
        erased = max((erasure.revision for erasure in self._mirror.erasures.values()), default=0)
        files = sorted(stamp for path in self._options.log_files for stamp in _stamps(path))
        return _digest(events, merges, erased, files)


def _stamps(log: Source) -> Iterator[tuple[int, int]]:
    """The size and time of a file, or of each in a folder. A URL may have changed at any time."""
    if isinstance(log, Url):
        yield 0, time.time_ns()
        return
    for file in log.rglob("*") if log.is_dir() else [log]:
        with suppress(OSError):
            yield (stat := file.stat()).st_size, stat.st_mtime_ns


def _digest(*values: object) -> str:
    return blake2b(repr(values).encode(), digest_size=8).hexdigest()
