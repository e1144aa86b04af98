"""Time reading a log from PostgreSQL beside psql's COPY and a read of that file. Prints Markdown.

python -m benchmarks.postgres [--rows N]
"""

import argparse
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.reading import RUNS, write_log
from benchmarks.tables import Rows, print_table
from nextpick.remote.fetch import fetch
from nextpick.remote.url import Url
from nextpick_training.ingest import inspect_log
from tests.support.servers import ESCAPED, postgres

COLUMNS = "order_id bigint, customer_id text, sku text, quantity int, order_date timestamp"


def compare(rows: int) -> Rows:
    """The best of a few runs, taken in turns."""
    with TemporaryDirectory() as folder, postgres() as db:
        url = f"postgresql://shop:{ESCAPED}@127.0.0.1:{db.info.port}/postgres"
        write_log(file := Path(folder, "orders.csv"), rows)

        def psql(direction: str) -> Path:
            command = rf"\copy orders {direction} '{file}' csv header"
            subprocess.run(["psql", "--quiet", url, "--command", command], check=True)
            return file

        db.execute(f"CREATE UNLOGGED TABLE orders ({COLUMNS})")
        psql("FROM")
        db.execute("VACUUM orders")
        ways: dict[str, Callable[[], Path]] = {
            "`psql \\copy`, then the file": lambda: psql("TO"),
            "The URL": lambda: fetch(Url(f"{url}?table=orders"), Path(folder)),
        }
        seconds: dict[str, list[tuple[float, float]]] = {name: [] for name in ways}
        for name, copy in [*ways.items()] * RUNS:
            start = time.perf_counter()
            path, copied = copy(), time.perf_counter()
            inspect_log([path])
            seconds[name].append((time.perf_counter() - start, copied - start))
    yield f"{rows:,} order lines", "to a file, s", "with `inspect`, s"
    for name, runs in seconds.items():
        yield name, f"{min(runs)[1]:.2f}", f"{min(runs)[0]:.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.postgres", description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    print_table(compare(parser.parse_args().rows))
