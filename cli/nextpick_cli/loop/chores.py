"""What cannot wait for a round: archiving a log that is filling, and following the item file."""

import logging
import math
import shlex
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nextpick.remote.url import Source, Url
from nextpick_cli.loop.commands import CommandError, Commands
from nextpick_cli.loop.options import RunOptions, in_full
from nextpick_service.runtime.loop_state import Chore, LoopState, edit_state, read_state, set_state
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.storage.base import Store, StoreError

RETRY = 30
"""Seconds until a chore that failed is tried again."""
STILL = 5
"""Seconds for which an item file that has shrunk must not change: its writer may have paused."""

log = logging.getLogger("nextpick")


class Stamp(NamedTuple):
    """What changes when a file does."""

    modified: float = 0
    size: int = 0
    inode: int = 0

    @classmethod
    def of(cls, file: Source | None) -> Stamp:
        """A URL has no such thing, so it changes every hour."""
        if isinstance(file, Url):
            return cls(time.time() // 3600)
        with suppress(OSError):
            if stat := file.stat() if file else None:
                return cls(stat.st_mtime, stat.st_size, stat.st_ino)
        return cls()


class Chores:
    """They need no lease: doing one twice does no harm."""

    def __init__(
        self, options: RunOptions, store: Store, mirror: Mirror, commands: Commands
    ) -> None:
        self._options, self._store, self._mirror, self._commands = options, store, mirror, commands
        self._retry: dict[Chore, float] = {}
        self._file = options.item_file
        self._seen = self._synced = Stamp.of(self._file)
        self._seen_since = 0.0

    async def start(self) -> CommandError | None:
        """Sync the item file, if it has changed, or is another file, or is read otherwise."""
        if not self._file:
            await self._note("items", None)
            return None
        file = self._file.absolute() if isinstance(self._file, Path) else self._file
        name = shlex.join([str(file), *self._options.item_flags()])
        known = read_state(self._mirror).items
        error = await self._sync(if_newer=known in (None, name))
        if known != name and not error:
            await set_state(self._mirror, items=name)
        return error

    async def archive(self) -> None:
        """Also when a store that is out of memory or disk refuses events."""
        size, refusal = await self._store.status()
        if size < self._options.filling and not (size and refusal):
            await self._note("archive", None)
        elif time.monotonic() > self._retry.get("archive", 0):
            await self._do("archive", *self._options.archiving())

    async def follow_items(self) -> None:
        """Sync a changed file once it has held still between two looks, or longer if it shrank.

        It is dated by its time, unless that shows that an earlier file has been put back.
        """
        stamp, synced, now = Stamp.of(self._file), self._synced, time.monotonic()
        if stamp != self._seen:
            self._seen, self._seen_since = stamp, now
        elif stamp != synced:
            if stamp.size >= 0.99 * synced.size or now > self._seen_since + STILL:
                self._synced = stamp
                await self._sync(if_newer=stamp.modified > synced.modified)
        elif now > self._retry.get("items", math.inf):
            await self._sync(if_newer=True)

    async def _sync(self, *, if_newer: bool) -> CommandError | None:
        assert self._file
        words = ["--models", str(self._options.models), *self._options.item_flags()]
        words += ["--if-newer"] * if_newer
        return await self._do("items", "items", *words, "--", in_full(self._file))

    async def _do(self, chore: Chore, *words: str) -> CommandError | None:
        """At full priority, because a shop is waiting for it."""
        try:
            printed = await self._commands.run(*words, niceness=0)
        except CommandError as error:
            if str(error) != read_state(self._mirror).problems.get(chore):
                log.error("`nextpick %s` failed. %s", words[0], error)
            self._retry[chore] = time.monotonic() + RETRY
            await self._note(chore, str(error))
            return error
        if printed:
            log.info("%s", printed)
        self._retry.pop(chore, None)
        await self._note(chore, None)
        return None

    async def _note(self, chore: Chore, problem: str | None) -> None:
        def note(state: LoopState) -> None:
            state.problems = {k: v for k, v in (state.problems | {chore: problem}).items() if v}

        if read_state(self._mirror).problems.get(chore) != problem:
            with suppress(StoreError):
                await edit_state(self._mirror, note)
