"""Stores opened in the test's own process, and commands that die halfway through using one."""

import asyncio
import signal
import subprocess
import sys
from contextlib import AsyncExitStack, contextmanager

from nextpick_service.storage import open_store
from nextpick_service.storage.base import Limits
from tests.support.processes import PATIENCE, environment

ROOMY = Limits(10**6, 3600)

KILLED = """
import os, signal, sys
from nextpick_cli.main import main
name, calls = sys.argv[1].split(":")
left = int(calls)
def watch(frame, event, _):
    global left
    code = frame.f_code
    if event == "call" and code.co_name == name and "nextpick" in frame.f_globals["__name__"]:
        left -= frame.f_lineno == code.co_firstlineno  # Not a coroutine that resumes.
        if not left:
            os.kill(os.getpid(), signal.SIGKILL)
import nextpick_service.jobs.archive, nextpick_service.storage.redis.store
sys.setprofile(watch)
main(sys.argv[2:])
"""


@contextmanager
def opened(address, limits=ROOMY):
    """Give a function that runs a coroutine, and the store to use it on."""
    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        store = runner.run(stack.enter_async_context(open_store(str(address), limits, create=True)))
        try:
            yield runner.run, store
        finally:
            runner.run(stack.aclose())


async def whole_log(store, *args, **options):
    return [record async for page in store.log(*args, **options) for record in page]


async def all_merges(store, *args):
    return sorted([merge async for merge in store.merges(*args)])


def killed_at(point, *args):
    """Run a command, and kill -9 it at `point`: "drop:2" is the second call of our `drop`."""
    command = [sys.executable, "-c", KILLED, point, *map(str, args)]
    done = subprocess.run(command, env=environment(), capture_output=True, timeout=PATIENCE)
    assert done.returncode == -signal.SIGKILL, done.stderr
