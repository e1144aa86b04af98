"""The rate of a placement beside `/recommend`'s, on one worker. Needs wrk and redis-server.

The loads take turns, and are compared by the server's CPU time for a request, accounting included.
So other work on the machine matters little.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from secrets import token_hex
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.serving.contenders import Ours, segment
from benchmarks.serving.load import Call, Traffic, drive
from benchmarks.serving.processes import redis_server
from benchmarks.serving.report import Report, Row
from benchmarks.serving.shop import Shop

SETTLING = 1.2
"""Seconds after a load in which the worker records and accounts for the last of it."""


def rates(shop: Shop, store: str, rounds: int, seconds: int) -> Iterator[Row]:
    def placed(name: str, user: Callable[[], str] = shop.user) -> Traffic:
        return lambda: Call(f"/placements/{name}/items?user={segment(user())}")

    def turn(traffic: Traffic) -> Row:
        before, row = server.cpu_seconds(), drive(server, traffic, seconds)
        time.sleep(SETTLING)
        return row | {"cost": (server.cpu_seconds() - before) / seconds / row["requests/s"]}

    ours = Ours(shop)
    arms = [{"name": name, "share": 0.5} for name in "ab"]
    pinned = {"pins": {2: shop.item()}, "fallback": "trending"}
    loads = {
        "/recommend": lambda: ours.read(shop.user()),
        "a placement": placed("plain"),
        "in an experiment": placed("tested"),
        "the same, every user new": placed("tested", token_hex),
        "with a pin and a fallback": placed("pinned"),
        "and with trials": placed("exploring"),
    }
    with ours.serving(store) as server:
        for path, body in {
            "/placements/plain": {},
            "/placements/tested": {},
            "/placements/pinned": pinned,
            "/placements/exploring": pinned | {"explore": 0.1},
            "/experiments/test": {"placement": "tested", "arms": arms},
        }.items():
            server.http.put(path, json=body).raise_for_status()
        turn(loads["in an experiment"])  # It warms the worker up, and enrols most users.
        table = [[turn(traffic) for traffic in loads.values()] for _ in range(rounds)]
    for column, name in enumerate(loads):
        own = [line[column] for line in table]
        yield {
            "request": name,
            "x recommend": round(
                median(line[0]["cost"] / line[column]["cost"] for line in table), 2
            ),
            "CPU µs/request": round(median(row["cost"] for row in own) * 1e6),
            "requests/s": round(median(row["requests/s"] for row in own)),
            **{fault: sum(row[fault] for row in own) for fault in ("failed", "degraded")},
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=3)
    args = parser.parse_args()
    shop, report, length = Shop(args.models), Report(), (args.rounds, args.seconds)
    with redis_server() as store:
        report.table("Redis", str(shop), rates(shop, store, *length))
    with TemporaryDirectory() as folder:
        report.table("SQLite", str(shop), rates(shop, f"{folder}/store.db", *length))


if __name__ == "__main__":
    main()
