"""Load from wrk. Requests are drawn beforehand, so that drawing them takes none of its core."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from operator import call
from pathlib import Path
from subprocess import check_output
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

import orjson

from benchmarks.serving.processes import HOST, LOAD_CORE, Server, pinned
from benchmarks.serving.report import Row

CONNECTIONS = 64
WARM_UP = 1
"""Seconds."""
DRAWN_PER_SECOND = 15_000
MOST_BYTES = 40 << 20
"""Of requests for one run. A run that uses them all starts again from the first."""


class Call(NamedTuple):
    """A GET or, with a body, a POST."""

    path: str
    body: Any = None

    def raw(self) -> bytes:
        start = f"{self.path} HTTP/1.1\r\nHost: {HOST}\r\n"
        if self.body is None:
            return f"GET {start}\r\n".encode()
        body = orjson.dumps(self.body)
        headers = f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
        return f"POST {start}{headers}\r\n".encode() + body

    def send(self, server: Server) -> Any:
        """The body of the answer, which must be a 200."""
        method = "GET" if self.body is None else "POST"
        return server.http.request(method, self.path, json=self.body).raise_for_status().json()


type Traffic = Callable[[], Call]


def drive(server: Server, traffic: Traffic, seconds: int, connections: int = CONNECTIONS) -> Row:
    with _wrk(server, traffic, seconds, connections) as run:
        before = server.cpu_seconds()
        row = run()
    busy = (server.cpu_seconds() - before) / seconds
    return row | {"CPU µs/request": round(busy * 1e6 / max(row["requests/s"], 1))}


def drive_together(server: Server, seconds: int, *loads: tuple[Traffic, int]) -> list[Row]:
    """Several kinds of traffic at the same time, each on its own number of connections."""
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        runs = [stack.enter_context(_wrk(server, each, seconds, count)) for each, count in loads]
        return list(pool.map(call, runs))


def checked[T](is_right: Callable[[T], bool], samples: Iterable[T]) -> Row:
    """Check samples all at once, so that the server answers them in batches, as under load."""
    with ThreadPoolExecutor(16) as pool:
        verdicts = list(pool.map(is_right, samples))
    return {"checked": len(verdicts), "wrong": verdicts.count(False)}


@contextmanager
def _wrk(
    server: Server, traffic: Traffic, seconds: int, connections: int
) -> Iterator[Callable[[], Row]]:
    """Draw the requests, and yield a function that sends them."""
    with NamedTemporaryFile() as requests:
        for _ in range(DRAWN_PER_SECOND * seconds):
            requests.write(traffic().raw() + b"\0")
            if requests.tell() > MOST_BYTES:
                break
        requests.flush()
        command = ["wrk", "-t", 1, "-c", connections, "-d", seconds, "--timeout", 20]
        command += ["-s", Path(__file__).with_suffix(".lua"), server.http.base_url, requests.name]
        yield lambda: _row(check_output(pinned(LOAD_CORE, command), timeout=seconds + 60))


def _row(output: bytes) -> Row:
    """Only 200s count towards the rate. `failed` is all other replies, and lost requests."""
    counts = orjson.loads(output.splitlines()[-1])
    return {
        "requests/s": round((counts["replies"] - counts["refused"]) / counts["us"] * 1e6),
        "p50 ms": round(counts["p50"] / 1000, 2),
        "p99 ms": round(counts["p99"] / 1000, 2),
        "failed": counts["refused"] + counts["lost"],
        "degraded": counts["degraded"],
    }
