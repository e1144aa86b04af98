"""The loop's thread. It only looks and waits: all the work is done by child processes."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from importlib.util import find_spec

from nextpick.bundle.repository import ModelRepository
from nextpick.errors import NextpickError
from nextpick_cli.loop.chores import Chores
from nextpick_cli.loop.commands import Commands
from nextpick_cli.loop.options import RunOptions
from nextpick_cli.loop.trainer import Trainer
from nextpick_cli.main import TRAINING_PACKAGES
from nextpick_service.runtime.loop_state import read_state, set_state
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.storage import open_store
from nextpick_service.storage.base import TIMEOUT, Limits, Store, StoreError

LOOK = 0.5
"""Seconds between looks at the store and the files."""

log = logging.getLogger("nextpick")


@contextmanager
def looping(options: RunOptions) -> Iterator[None]:
    """Run the loop. It is entered once the catalogue matches the item file."""
    started, stop = Future[None](), Future[None]()

    async def main() -> None:
        limits = Limits(options.max_log_events)
        async with open_store(options.store, limits, timeout=2 * TIMEOUT) as store:
            task = asyncio.create_task(Loop(options, store).run(lambda: started.set_result(None)))
            asyncio.wrap_future(stop).add_done_callback(lambda _: task.cancel())
            with suppress(asyncio.CancelledError):
                await task

    with ThreadPoolExecutor(1) as thread:
        try:
            ended = thread.submit(asyncio.run, main())
            next(as_completed([started, ended])).result()
            yield
        finally:
            stop.set_result(None)


class Loop:
    def __init__(self, options: RunOptions, store: Store) -> None:
        self._options, self._mirror = options, Mirror(store)
        self._models = ModelRepository(options.models)
        self._commands = Commands(options.store, [options.models, options.archive_file.parent])
        self._trainer = Trainer(options, store, self._mirror, self._commands)
        self._chores = Chores(options, store, self._mirror, self._commands)
        self._lacks = _lacks()

    async def run(self, on_start: Callable[[], None]) -> None:
        self._commands.sweep()
        await self._mirror.refresh()
        error = await self._chores.start()
        if error and not (self._models.current() or self._mirror.item_edits):
            raise error
        if self._lacks:
            log.warning(self._lacks)
        steps = [self._attend, self._chores.archive, self._chores.follow_items]
        steps += [] if self._lacks else [self._trainer.step]
        try:
            with suppress(StoreError):
                await self._enrol()
                weighing, has_logs = self._options.weighing(), bool(self._options.log_files)
                await set_state(self._mirror, weighing=weighing, has_logs=has_logs)
            on_start()
            async with asyncio.TaskGroup() as tasks:
                for step in steps:
                    tasks.create_task(_repeat(step))
        finally:
            with suppress(StoreError):
                await self._trainer.resign()
                await set_state(self._mirror, **{"lacks" if self._lacks else "every": None})

    async def _enrol(self) -> None:
        """Tell the workers what they can expect. Any loop that is left tells them again."""
        if not self._lacks:
            await set_state(self._mirror, every=self._options.retrain_every, lacks=None)
        elif not read_state(self._mirror).every:
            await set_state(self._mirror, lacks=self._lacks)

    async def _attend(self) -> None:
        await self._mirror.refresh()
        state = read_state(self._mirror)
        if not (state.every or (self._lacks and state.lacks)):
            await self._enrol()
        if state.rollback:
            await set_state(self._mirror, rollback=None)
            await asyncio.to_thread(self._models.rollback, state.rollback)


async def _repeat(step: Callable[[], Awaitable[None]]) -> None:
    """A fault is logged once, however long it lasts."""
    fault = None
    while True:
        try:
            await step()
            fault = None
        except Exception as error:
            if fault != repr(error):
                is_bug = not isinstance(error, NextpickError | OSError)
                log.error("The loop has to wait. %s", error, exc_info=is_bug)
            fault = repr(error)
        await asyncio.sleep(LOOK)


def _lacks() -> str | None:
    if missing := sorted(name for name in TRAINING_PACKAGES if not find_spec(name)):
        return f'Training needs {", ".join(missing)}: pip install ".[train]", then restart.'
    return None
