"""Time serving, and check its answers. Needs Linux, wrk, redis-server and an idle machine.

The exit status is 1 if a request failed, or an answer was degraded or wrong.
"""

import argparse
import shutil
import sys
from pathlib import Path
from tempfile import gettempdir

from benchmarks.serving import offline, routes, throughput
from benchmarks.serving.contenders import Contender, Cornac, LibRecommender, Ours, Textbook
from benchmarks.serving.processes import LOAD_CORE, REDIS_SETTINGS, SERVER_CORE
from benchmarks.serving.recall import QUERIES, recall
from benchmarks.serving.report import Report
from benchmarks.serving.shop import SIZES, Cache, Shop
from nextpick.errors import NextpickError

PARTS = ("retail", *SIZES, "routes", "recall", "offline", "soak")
MIX = "Random users: 90% top-10 reads, 10% click writes."
PEERS = (
    "No click changes a peer's lists, and LibRecommender, which takes none, gets only reads. "
    "A peer's seconds until ready include importing the model."
)


class Benchmark:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.seconds = args, args.seconds
        self.report, self.cache = Report(args.json), Cache(args.cache, args.log)
        self.setting = (
            f"Runs of {args.seconds} s. The server has core {SERVER_CORE}; wrk and Redis "
            f"(`{REDIS_SETTINGS}`, for every server) have core {LOAD_CORE}."
        )

    def run(self, part: str) -> None:
        size = "100k" if part == "recall" else part
        usual = self.cache.synthetic if size in SIZES else lambda _: self.cache.trained("npe")
        shop = Shop(self.args.models or usual(size))
        if part == "routes":
            self.routes(shop)
        elif part == "offline":
            self.offline(shop)
        elif part == "recall":
            about = f"{shop} The share of the exact top 10 that is served, over {QUERIES} queries."
            self.report.table("recall", about, recall(shop))
        elif part == "soak":
            self.report.table("soak", f"{shop} {MIX}", throughput.soak(shop, self.args.soak))
        else:
            self.compare(part, shop)

    def compare(self, part: str, shop: Shop) -> None:
        contenders: list[Contender] = [Textbook(shop), Ours(shop)]
        about = f"{shop} {MIX} {self.setting}"
        if part == "retail" and self.args.peers:
            contenders += [Cornac(shop, self.args.peers), LibRecommender(shop, self.args.peers)]
            about += f" {PEERS}"
        self.report.table(
            part, about, throughput.compare(contenders, self.seconds, self.args.rounds)
        )
        if part in SIZES:
            rows = throughput.further_worker(shop, self.seconds)
            self.report.table(f"{part}, further worker", "The larger of two, after load.", rows)

    def routes(self, shop: Shop) -> None:
        table, seconds = self.report.table, self.seconds
        with routes.prepared(shop) as cases:
            about = f"{shop} One kind of request at a time. A bulk is {routes.BULK} events."
            table("routes", f"{about} {self.setting}", routes.on_redis(cases, seconds, cases.kinds))
            table("routes on SQLite", about, routes.on_sqlite(cases, seconds))
            about = "/recommend on 4 connections, while 2 more send heavy requests."
            table("light beside heavy", about, routes.beside_heavy(cases, seconds))
        cases = routes.Cases(Shop(self.cache.trained("neumf")))
        table(
            "routes with NeuMF", str(cases.shop), routes.on_redis(cases, seconds, routes.ON_NEUMF)
        )

    def offline(self, shop: Shop) -> None:
        how = f"The best of {offline.RUNS} runs, on one core."
        self.report.table("Python API", f"{shop} {how}", offline.python_api(shop))
        self.report.table("start-up", how, offline.start_up(shop))
        shop = Shop(self.cache.trained("mf"))
        self.report.table("export", f"{shop} Every user's top 10. {how}", offline.export(shop))


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.serving", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="*", choices=PARTS, default=PARTS, help="By default, all.")
    add("--seconds", type=int, default=3, help="The length of each timed run.")
    add("--rounds", type=int, default=5, help="How many runs each compared server gets.")
    add("--soak", type=int, default=600, metavar="SECONDS", help="The length of the soak.")
    add("--models", type=Path, help="A models folder to use in place of each part's default model.")
    add("--log", type=Path, help="What to train on. By default, Online Retail in NEXTPICK_DATA.")
    cache = Path(gettempdir(), "nextpick-serving")
    add("--cache", type=Path, default=cache, help="Keeps bundles. Empty it when the model changes.")
    add("--peers", type=Path, metavar="PYTHON", help="Adds the peers to `retail`: see peers.py.")
    add("--json", type=Path, help="Keeps the results. Tables of parts that are not run stay in it.")
    add("--chart", type=Path, help="An SVG file to draw. With a bare --parts, from --json alone.")
    return parser.parse_args()


def main() -> int:
    args = parse()
    if missing := [name for name in ("wrk", "redis-server", "taskset") if not shutil.which(name)]:
        raise NextpickError(f"Install {' and '.join(missing)} first.")
    benchmark = Benchmark(args)
    for part in args.parts:
        benchmark.run(part)
    if args.chart:
        args.chart.write_text(benchmark.report.chart())
    return int(benchmark.report.faults > 0)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except NextpickError as error:
        sys.exit(str(error))
