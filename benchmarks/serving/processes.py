"""The processes of a benchmark: all on loopback, each pinned to a core, and all stopped after."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import httpx
import redis

from nextpick.errors import NextpickError

HOST = "127.0.0.1"
NEXTPICK = (sys.executable, "-m", "nextpick_cli")
SERVER_CORE, LOAD_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
REDIS_SETTINGS = "--appendonly yes --appendfsync always --maxmemory-policy noeviction"
PATIENCE = 300
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if not name.startswith("NEXTPICK_")},
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), os.getenv("PYTHONPATH", "")]),
}


@dataclass
class Server:
    http: httpx.Client
    group: int
    """The process group that holds it and its workers."""
    seconds_until_ready: float

    def megabytes(self, kind: str) -> int:
        """Of its largest process: `Rss`, or `Anonymous`, which leaves out shared, mapped files."""
        sizes = [text.partition(f"\n{kind}:")[2].split()[0] for text in self._read("smaps_rollup")]
        return round(max(map(int, sizes)) / 1024)

    def cpu_seconds(self) -> float:
        fields = [text.rpartition(")")[2].split() for text in self._read("stat")]
        return sum(int(f[11]) + int(f[12]) for f in fields) / os.sysconf("SC_CLK_TCK")

    def _read(self, name: str) -> Iterator[str]:
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(ProcessLookupError, FileNotFoundError):
                if os.getpgid(int(folder.name)) == self.group:
                    yield (folder / name).read_text()


def pinned(core: int, command: Sequence[object]) -> list[str]:
    return ["taskset", "--cpu-list", str(core), *map(str, command)]


def wait_until(check: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while True:
        with suppress(httpx.TransportError, redis.ConnectionError):
            if check():
                return
        if time.monotonic() > deadline:
            raise NextpickError(f"A server was not ready after {PATIENCE} s. Is the machine idle?")
        time.sleep(0.02)


@contextmanager
def redis_server() -> Iterator[str]:
    """An empty Redis, as the manual says to run it. Yields its URL."""
    port = _free_port()
    url = f"redis://{HOST}:{port}"
    with TemporaryDirectory() as folder, redis.Redis.from_url(url) as client:
        command = ["redis-server", "--bind", HOST, "--port", port, "--dir", folder, "--save", ""]
        with _running(pinned(LOAD_CORE, [*command, *REDIS_SETTINGS.split()]), client.ping):
            yield url


@contextmanager
def http_server(command: Sequence[object]) -> Iterator[Server]:
    """Run `command --port N`. It is ready once it answers /ready with anything but a 5xx."""
    port = _free_port()
    with httpx.Client(base_url=f"http://{HOST}:{port}", timeout=60, trust_env=False) as http:
        start, line = time.perf_counter(), pinned(SERVER_CORE, [*command, "--port", port])
        with _running(line, lambda: not http.get("/ready").is_server_error) as group:
            yield Server(http, group, time.perf_counter() - start)


@contextmanager
def _running(command: Sequence[str], is_ready: Callable[[], object]) -> Iterator[int]:
    with TemporaryFile("a+") as log:
        process = subprocess.Popen(
            command, env=ENVIRONMENT, stdout=log, stderr=log, process_group=0
        )

        def has_started() -> object:
            if process.poll() is not None:
                log.seek(0)
                raise NextpickError(f"`{' '.join(command)}` did not start:\n{log.read()}")
            return is_ready()

        try:
            wait_until(has_started)
            yield process.pid
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])
