"""Reads and clicks from random users: beside other servers, on more workers, and for long."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.serving.contenders import Contender, Ours
from benchmarks.serving.load import CONNECTIONS, WARM_UP, Call, drive
from benchmarks.serving.processes import Server, redis_server, wait_until
from benchmarks.serving.report import FAULTS, Row
from benchmarks.serving.shop import Shop
from nextpick.bundle.repository import ModelRepository

SOAK_ROWS = 10
SECONDS_BETWEEN_SWAPS = 10


def compare(contenders: Sequence[Contender], seconds: int, rounds: int) -> Iterator[Row]:
    """Each has its own Redis. They take turns, so that a slow spell of the machine hits them all.

    A figure is the median of the rounds. The first contender is the yardstick for the others.
    """
    with ExitStack() as stack:
        servers = {
            contender: stack.enter_context(contender.serving(stack.enter_context(redis_server())))
            for contender in contenders
        }
        for contender, server in servers.items():
            drive(server, contender.traffic, WARM_UP, connections=8)
        for connections in (1, CONNECTIONS):
            turns = [
                {c: drive(server, c.traffic, seconds, connections) for c, server in servers.items()}
                for _ in range(rounds)
            ]
            rates = {c: np.array([turn[c]["requests/s"] for turn in turns]) for c in contenders}
            for contender, server in servers.items():
                ratio = np.median(rates[contender] / rates[contenders[0]].clip(1))
                yield {
                    "server": contender.name,
                    "connections": connections,
                    f"x {contenders[0].name}": round(float(ratio), 2),
                    **_typical([turn[contender] for turn in turns]),
                    **contender.check(server),
                    **_memory(server),
                    "ready s": round(server.seconds_until_ready, 2),
                }


def _typical(runs: Sequence[Row]) -> Row:
    return {
        name: (sum if name in FAULTS else median_low)([run[name] for run in runs])
        for name in runs[0]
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
                    swaps.append(_swap(server, ModelRepository(Path(folder)), next(turns)))
                yield {
                    "until s": end,
                    "swaps": len(swaps),
                    "slowest swap s": round(max(swaps), 2),
                    **load.result(),
                    **ours.check(server),
                    **_memory(server),
                }


def _swap(server: Server, versions: ModelRepository, version: str) -> float:
    """The seconds from moving the pointer until that version answers."""
    versions.rollback(version)
    start = time.perf_counter()
    wait_until(lambda: Call("/recommend/nobody").send(server)["model"] == version)
    return time.perf_counter() - start


def _memory(server: Server) -> Row:
    return {"private MB": server.megabytes("Anonymous"), "resident MB": server.megabytes("Rss")}
