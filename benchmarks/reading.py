"""Time the log reader beside DuckDB's own load of the same CSV file. Prints Markdown.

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

from benchmarks.tables import Rows, print_table
from nextpick_training.ingest import inspect_log, read_log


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
RUNS = 3


class Cost(NamedTuple):
    wall: float
    megabytes: float


def load_with_duckdb(path: Path) -> None:
    with duckdb.connect() as db:
        db.execute("SET enable_progress_bar = false")
        db.read_csv(str(path)).to_table("log")


def inspect(path: Path) -> None:
    inspect_log([path])


def read_and_sort(path: Path) -> None:
    read_log([path])


def write_log(path: Path, rows: int) -> None:
    with duckdb.connect() as db:
        db.execute("SET enable_progress_bar = false")
        db.sql(f"SELECT {LOGS[path.stem]} FROM range({rows}) AS numbers(i)").write_csv(str(path))


def measure(load: Callable[[Path], None], path: Path) -> Cost:
    start = time.perf_counter()
    load(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return Cost(time.perf_counter() - start, peak)


def compare(rows: int) -> Rows:
    """The best of a few runs, each in a new process."""
    yield (
        f"{rows:,} rows",
        "DuckDB, s",
        "`inspect`, s",
        "with the sort that `train` needs, s",
        "peak MB",
    )
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with TemporaryDirectory() as folder, fresh:
        for name in LOGS:
            path = Path(folder, f"{name}.csv")
            fresh.submit(write_log, path, rows).result()
            alone, *ours = (
                min(fresh.submit(measure, load, path).result() for _ in range(RUNS))
                for load in (load_with_duckdb, inspect, read_and_sort)
            )
            times = (f"{cost.wall:.2f} ({cost.wall / alone.wall:.1f}x)" for cost in ours)
            yield name, f"{alone.wall:.2f}", *times, f"{ours[-1].megabytes:,.0f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.reading", description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    print_table(compare(parser.parse_args().rows))
