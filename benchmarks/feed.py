"""Time `nextpick items` on a generated Google Merchant feed, and a worker's reading of it.

python -m benchmarks.feed [--items N] [--xml]
"""

import argparse
import asyncio
import random
import resource
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.tables import Rows, print_table
from nextpick.data.catalogue import Catalogue
from nextpick_cli.commands.items import sync_items
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.storage import open_store
from nextpick_training.ingest import ReadOptions


def products(count: int, repriced: int) -> Iterator[dict[str, str]]:
    """In groups of four sizes. One in `repriced` costs more, unless that is 0."""
    chance = random.Random(0)
    words = ["".join(chance.choices("aeioubcdklmnrst", k=7)) for _ in range(20_000)]
    for n in range(count):
        title = " ".join(chance.choices(words[:200], k=2) + chance.choices(words, k=3))
        yield {
            "id": f"SKU-{n:07}",
            "title": title,
            "description": f"{title}. " * 8,
            "link": f"https://example.com/products/{n}",
            "image_link": f"https://example.com/images/{n}.jpg",
            "availability": "in_stock" if n % 20 else "out_of_stock",
            "price": f"{chance.randrange(500) + bool(repriced and n % repriced == 0)}.99 USD",
            "product_type": f"{words[n % 20]} > {words[20 + n % 500]}",
            "brand": chance.choice(words[:1000]),
            "gtin": f"{n:013}",
            "item_group_id": f"G{n // 4}",
            "size": ("S", "M", "L", "XL")[n % 4],
        }


def write_feed(folder: Path, rows: Iterator[dict[str, str]], *, xml: bool) -> None:
    with (folder / "feed").open("w", encoding="utf-8") as file:
        if xml:
            file.write('<rss xmlns:g="http://base.google.com/ns/1.0"><channel>')
            for row in rows:
                fields = "".join(f"<g:{name}>{text}</g:{name}>" for name, text in row.items())
                file.write(f"<item>{fields}</item>\n")
            file.write("</channel></rss>")
        else:
            file.write("\t".join(next(products(1, 0))) + "\n")
            file.writelines("\t".join(row.values()) + "\n" for row in rows)


def sync(folder: Path) -> None:
    sync_items(folder / "feed", str(folder / "store.db"), folder / "models", ReadOptions())


def start_worker(folder: Path) -> None:
    async def read() -> None:
        async with open_store(str(folder / "store.db")) as store:
            await (mirror := Mirror(store)).refresh()
            Catalogue.of({}).update({}, mirror.feed)

    asyncio.run(read())


def measure(step: Callable[[Path], None], folder: Path) -> tuple[str, str, str]:
    wall, cpu = time.perf_counter(), time.process_time()
    step(folder)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{time.perf_counter() - wall:.1f}", f"{time.process_time() - cpu:.1f}", f"{peak:,.0f}"


def steps(items: int, *, xml: bool) -> Rows:
    """Each in a new process, on SQLite, with no model: every item is an added one."""
    yield f"{items:,} items in {'XML' if xml else 'TSV'}", "s", "CPU s", "peak MB"
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with TemporaryDirectory() as name, fresh:
        for label, repriced in ("The first feed", 0), ("One price in 100 changed", 100):
            write_feed(folder := Path(name), products(items, repriced), xml=xml)
            yield label, *fresh.submit(measure, sync, folder).result()
        yield "A new worker reads it", *fresh.submit(measure, start_worker, folder).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.feed", description=__doc__)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--xml", action="store_true")
    options = parser.parse_args()
    print_table(steps(options.items, xml=options.xml))
