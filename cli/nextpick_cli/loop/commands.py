"""Running a `nextpick` command in a process of its own, and learning how it ended."""

import asyncio
import json
import logging
import os
import signal
import sys
from asyncio.subprocess import PIPE
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir

from nextpick.disk import sweep
from nextpick.errors import NextpickError
from nextpick_cli.environment import FOR_CHILDREN
from nextpick_cli.loop import child
from nextpick_service.runtime.loop_state import Outcome

LOW_PRIORITY = 10
LONGEST_REASON = 1000

log = logging.getLogger("nextpick")


class CommandError(NextpickError):
    def __init__(self, outcome: Outcome, reason: str) -> None:
        super().__init__(reason[:LONGEST_REASON])
        self.outcome = outcome


class Commands:
    """Commands on one store. Their scratch folders are in `folders`, or the system's."""

    def __init__(self, store: str, folders: Sequence[Path]) -> None:
        self._variables = FOR_CHILDREN | {"NEXTPICK_STORE": store}
        self._folders = [*folders, Path(gettempdir())]

    async def run(
        self,
        command: str,
        *arguments: str,
        niceness: int = LOW_PRIORITY,
        progress: Callable[[str], object] = lambda _: None,
    ) -> str:
        """What a command printed. `progress` gets each line of its standard error.

        If this is cancelled, the command is killed. Every command is safe to kill.
        """
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", child.__name__, str(niceness), command),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env=self._variables,
            process_group=0,
            limit=1 << 24,
        )
        assert process.stdin and process.stdout and process.stderr
        process.stdin.write(json.dumps(arguments).encode() + b"\n")
        printed, complaints = asyncio.create_task(process.stdout.read()), deque[str](maxlen=60)
        try:
            async for line in process.stderr:
                complaints.append(line.decode(errors="replace").rstrip())
                progress(complaints[-1][:LONGEST_REASON])
            await process.wait()
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.stdin.close()
            status, output = await process.wait(), await printed
            self.sweep()
        if status:
            raise _error(command, status, "\n".join(complaints))
        return output.decode(errors="replace").strip()

    def sweep(self) -> None:
        """Delete what killed commands have left."""
        for folder in self._folders:
            sweep(folder)


def _error(command: str, status: int, complaints: str) -> CommandError:
    if status < 0:
        hint = " It may have run out of memory." * (status == -signal.SIGKILL)
        return CommandError("killed", f"`nextpick {command}` was killed by signal {-status}.{hint}")
    _, told, reason = f"\n{complaints}".rpartition("\nerror: ")
    if not told:
        log.error("`nextpick %s` crashed.", command, extra={"fields": {"traceback": complaints}})
        reason = f"`nextpick {command}` crashed. " + complaints.rpartition("\n")[2]
    return CommandError("refused" if status == child.HELD_BACK else "failed", reason)
