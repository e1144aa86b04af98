"""`nextpick` commands forked from a parent that has imported the libraries and loaded the kernels.

Each is a real process, and saves the seconds that a start takes. Run as a script, this file is
that parent. The standard fork server will not do: there is only one, and torch and FAISS must not
share a process.
"""

import atexit
import gc
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from random import Random

SERVING = ("nextpick_service.app", "nextpick_service.server", "duckdb")
TRAINING = ("nextpick_training.pipeline", "nextpick_training.ingest", "torch._dynamo")
_STATUS: list[int] = []


class Fork:
    """A command in a process group of its own, with what tests need of `subprocess.Popen`."""

    def __init__(self, words, cwd, env, stdout, stderr):
        self.args, self.returncode = words, None
        self._news, theirs = Pipe()
        _, requests = _parent(TRAINING if words[0] in ("train", "evaluate") else SERVING)
        with theirs:
            socket.send_fds(requests, [b"."], [f.fileno() for f in (theirs, stdout, stderr)])
        self._news.send((words, Path(cwd or ".").absolute(), env))
        self.pid = self._news.recv()

    def poll(self, seconds=0):
        if self.returncode is None and self._news.poll(seconds):
            with self._news:
                self.returncode = self._news.recv()
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@cache
def _parent(modules):
    """The parent that has `modules`, and its socket. It ends when that is closed."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", __file__, *modules],
            stdin=theirs,
            stdout=subprocess.DEVNULL,
            process_group=0,
        )
    atexit.register(process.wait)
    atexit.register(ours.close)
    return process, ours


def _await_command():
    """Fork for each request. Only the new process returns, with the request's descriptors."""
    with socket.fromfd(0, socket.AF_UNIX, socket.SOCK_STREAM) as requests:
        while descriptors := socket.recv_fds(requests, 1, 3)[1]:
            if not os.fork():
                return descriptors
            for descriptor in descriptors:
                os.close(descriptor)
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
    os._exit(0)


def _become_command(news, stdout, stderr):
    """Fork again, so that one process stays to report the other's id and exit status."""
    for target, descriptor in enumerate([os.open(os.devnull, os.O_RDONLY), stdout, stderr]):
        os.dup2(descriptor, target)
        os.close(descriptor)
    with Connection(news) as test:
        words, cwd, env = test.recv()
        if pid := os.fork():
            test.send(pid)
            test.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            os._exit(0)
    os.setpgid(0, 0)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    tempfile.tempdir = None
    sys.argv[1:] = words
    try:
        runpy.run_module("nextpick_cli", run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        _STATUS.append(stop.code or 0)


def _leave():
    """After the other exit handlers, skip the slow teardown of all that was imported."""
    if _STATUS:
        sys.stdout.flush()
        os._exit(*_STATUS)


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"  # Threads do not outlast a fork.
    atexit.register(_leave)
    for module in sys.argv[1:]:
        import_module(module)
    import_module("nextpick.kernels").compile_all()
    generators = [thing for thing in gc.get_objects() if type(thing) is Random]
    for generator in generators:  # Or all commands would draw the same ids.
        os.register_at_fork(after_in_child=generator.seed)
    gc.freeze()
    _become_command(*_await_command())
