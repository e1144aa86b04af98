"""Time `read_log` beside DuckDB's own load of the same CSV file.

python -m benchmarks.reading [--rows N]
"""

import argparse
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import duckdb

from nextpick_training.reading import read_log


def _long_tailed(seed: str, count: int) -> str:
    return f"(pow(hash({seed}) % 1000000 / 1e6, 2) * {count})::INTEGER"


LOGS = {
    "clicks": f"""{_long_tailed("i", 200_000)} AS user, {_long_tailed("i, 1", 100_000)} AS item,
        1600000000 + hash(i, 2) % 30000000 AS time""",
    "orders": f"""i // 5 AS order_id, 'user-' || {_long_tailed("i // 5", 200_000)} AS customer_id,
        'SKU-' || {_long_tailed("i, 1", 100_000)} AS sku, 1 + hash(i, 2) % 4 AS quantity,
        make_timestamp((1600000000 + i // 5 * 15) * 1000000) AS order_date""",
}
"""Clicks in no order with epoch times, and order lines with text ids and dates."""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def load_with_duckdb(path: Path) -> None:
    with duckdb.connect() as db:
        db.execute("SET enable_progress_bar = false")
        db.read_csv(str(path)).to_table("log")


def load_with_nextpick(path: Path) -> None:
    read_log([path])


def write_log(path: Path, rows: int) -> None:
    with duckdb.connect() as db:
        db.execute("SET enable_progress_bar = false")
        db.sql(f"SELECT {LOGS[path.stem]} FROM range({rows}) AS numbers(i)").write_csv(str(path))


def measure(load: Callable[[Path], None], path: Path) -> Cost:
    wall, cpu = time.perf_counter(), time.process_time()
    load(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return Cost(time.perf_counter() - wall, time.process_time() - cpu, peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows = parser.parse_args().rows
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with TemporaryDirectory() as folder, fresh:
        for name in LOGS:
            path = Path(folder, f"{name}.csv")
            fresh.submit(write_log, path, rows).result()
            alone = fresh.submit(measure, load_with_duckdb, path).result()
            ours = fresh.submit(measure, load_with_nextpick, path).result()
            print(f"{rows:,} {name}")
            for label, (wall, cpu, megabytes) in {"DuckDB": alone, "nextpick": ours}.items():
                print(
                    f"  {label:9} {wall:5.2f} s  {cpu:5.2f} s of CPU  {megabytes:,.0f} MB at peak"
                )
            print(f"  ratio     {ours.wall / alone.wall:5.2f}    {ours.cpu / alone.cpu:5.2f}")


if __name__ == "__main__":
    main()
