"""Reads and clicks from random users: beside other servers, on more workers, and for long."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.serving.contenders import Contender, Ours
from benchmarks.serving.load import CONNECTIONS, WARM_UP, Call, drive
from benchmarks.serving.processes import Server, redis_server, wait_until
from benchmarks.serving.report import Row
from benchmarks.serving.shop import Shop
from nextpick.versions import Versions

SOAK_ROWS = 10
SECONDS_BETWEEN_SWAPS = 10


def compare(contenders: Sequence[Contender], seconds: int) -> Iterator[Row]:
    """Each gets an empty Redis. The first is the yardstick for the others."""
    yardstick: dict[int, int] = {}
    for contender in contenders:
        with redis_server() as store, contender.serving(store) as server:
            drive(server, contender.traffic, WARM_UP, connections=8)
            for connections in (1, CONNECTIONS):
                load = drive(server, contender.traffic, seconds, connections)
                rate = yardstick.setdefault(connections, max(load["requests/s"], 1))
                yield {
                    "server": contender.name,
                    "connections": connections,
                    f"x {contenders[0].name}": round(load["requests/s"] / rate, 2),
                    **load,
                    **contender.check(server),
                    **_memory(server),
                    "ready s": round(server.seconds_until_ready, 2),
                }


def further_worker(shop: Shop, seconds: int) -> Iterator[Row]:
    ours = Ours(shop)
    with redis_server() as store, ours.serving(store, "--workers", 2) as server:
        load = drive(server, ours.traffic, seconds)
        yield {**_memory(server), "failed": load["failed"], **ours.check(server)}


def soak(shop: Shop, seconds: int) -> Iterator[Row]:
    """Two copies of the bundle take turns, so memory and answers should stay as they are."""
    with TemporaryDirectory() as folder:
        turns = cycle([shop.republish(Path(folder), {}) for _ in range(2)])
        ours, period = Ours(Shop(Path(folder))), max(seconds // SOAK_ROWS, 1)
        with redis_server() as store, ours.serving(store) as server, ThreadPoolExecutor() as pool:
            for end in range(period, seconds + 1, period):
                load, swaps = pool.submit(drive, server, ours.traffic, period), list[float]()
                pause = min(period / 2, SECONDS_BETWEEN_SWAPS)
                while not swaps or wait([load], pause).not_done:
                    swaps.append(_swap(server, Versions(Path(folder)), next(turns)))
                yield {
                    "until s": end,
                    "swaps": len(swaps),
                    "slowest swap s": round(max(swaps), 2),
                    **load.result(),
                    **ours.check(server),
                    **_memory(server),
                }


def _swap(server: Server, versions: Versions, version: str) -> float:
    """The seconds from moving the pointer until that version answers."""
    versions.rollback(version)
    start = time.perf_counter()
    wait_until(lambda: Call("/recommend/nobody").send(server)["model"] == version)
    return time.perf_counter() - start


def _memory(server: Server) -> Row:
    return {"private MB": server.megabytes("Anonymous"), "resident MB": server.megabytes("Rss")}
