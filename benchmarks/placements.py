"""The rate of a placement beside `/recommend`'s, on one worker. Needs wrk and redis-server."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

from benchmarks.serving.contenders import Ours, segment
from benchmarks.serving.load import WARM_UP, Call, Traffic, drive
from benchmarks.serving.processes import redis_server
from benchmarks.serving.report import Report, Row
from benchmarks.serving.shop import Shop


def rates(shop: Shop, store: str, seconds: int) -> Iterator[Row]:
    def placed(name: str, *, new: bool = False) -> Traffic:
        user = token_hex if new else shop.user
        return lambda: Call(f"/placements/{name}/items?user={segment(user())}")

    ours = Ours(shop)
    arms = [{"name": name, "share": 0.5} for name in "ab"]
    dressed = {"pins": {2: shop.item()}, "fallback": "trending", "explore": 0.1}
    loads = {
        "/recommend": lambda: ours.read(shop.user()),
        "a placement": placed("plain"),
        "in an experiment": placed("tested"),
        "the same, every user new": placed("tested", new=True),
        "with a pin, a fallback and trials": placed("dressed"),
    }
    with ours.serving(store) as server:
        for path, body in {
            "/placements/plain": {},
            "/placements/tested": {},
            "/placements/dressed": dressed,
            "/experiments/test": {"placement": "tested", "arms": arms},
        }.items():
            server.http.put(path, json=body).raise_for_status()
        first = 0
        for name, traffic in loads.items():
            drive(server, traffic, WARM_UP)
            row = drive(server, traffic, seconds)
            first = first or row["requests/s"]
            yield {"request": name, "x recommend": round(row["requests/s"] / first, 2), **row}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("--seconds", type=int, default=10)
    args = parser.parse_args()
    shop, report = Shop(args.models), Report()
    with redis_server() as store:
        report.table("Redis", str(shop), rates(shop, store, args.seconds))
    with TemporaryDirectory() as folder:
        report.table("SQLite", str(shop), rates(shop, f"{folder}/store.db", args.seconds))


if __name__ == "__main__":
    main()
