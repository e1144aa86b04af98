"""What exploring buys, and what it costs, on simulated shoppers in the sample shop.

New items are added: a few are good, and the rest are poor. They are like nothing in the log, unless
`--alike` gives them its categories and colours. A good item is found once shoppers have clicked
it `FOUND` times.
"""

import argparse
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

from benchmarks.serving.contenders import Ours
from benchmarks.serving.report import Report, Row
from benchmarks.serving.shop import Shop
from nextpick_cli.shoppers import PLACEMENTS, Api, Shoppers
from nextpick_training.data.sample_shop import KITS, VARIANTS

NEW, GOOD, FOUND = 20, 4, 20
QUALITY = {f"novelty-{k}": 4.0 if k % (NEW // GOOD) == 0 else 0.25 for k in range(NEW)}
USUAL_TASTE = 2.25
"""About what tastes multiply an item's appeal by. An item with no category gets it from all."""


def simulate(
    api: Api, explore: float, visits: int, seed: int, alike: bool
) -> tuple[list[int], Row]:
    """The visit at which each good item was found, or `visits`, and the home page's figures."""
    for k, item in enumerate(QUALITY):
        fields = {"categories": [KITS[k % len(KITS)][0]], "colour": VARIANTS[k % len(VARIANTS)]}
        api.call("PUT", f"/items/{item}", {"title": item, "price": 30, **(fields if alike else {})})
    for name, fields_ in PLACEMENTS.items():
        api.call("PUT", f"/placements/{name}", fields_ | {"explore": explore * (name == "home")})
    appeal = {item: quality * (1 if alike else USUAL_TASTE) for item, quality in QUALITY.items()}
    shoppers, clicks = Shoppers(api, seed, appeal), Counter[str]()
    found = {item: visits for item, quality in QUALITY.items() if quality > 1}
    for visit in range(visits):
        clicks.update(shoppers.visit())
        found = {
            item: min(at, visit) if clicks[item] >= FOUND else at for item, at in found.items()
        }
    while (report := api.call("GET", "/placements/home/report"))["lists"] < visits:
        time.sleep(0.5)
    return list(found.values()), report | {"good": sum(clicks[item] for item in found)}


def measure(shop: Shop, explore: float, visits: int, seeds: int, alike: bool) -> Row:
    found, reports = [], []
    for seed in range(seeds):
        with (
            TemporaryDirectory() as folder,
            Ours(shop).serving(f"{folder}/store.db") as server,
            closing(Api(str(server.http.base_url))) as api,
        ):
            some, report = simulate(api, explore, visits, seed, alike)
        found += some
        reports.append(report)
    return {
        "explore": explore,
        "good items found": f"{sum(at < visits for at in found)} of {len(found)}",
        "median visits until found": round(median(found)),
        "clicks on good items": sum(report["good"] for report in reports),
        **{
            f"{name}/visit": round(mean(float(report[name]) for report in reports) / visits, 3)
            for name in ("clicks", "revenue")
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="What `nextpick demo --train-only` wrote.")
    parser.add_argument("--visits", type=int, default=4000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--alike", action="store_true")
    args = parser.parse_args()
    rows = (
        measure(Shop(args.models), share, args.visits, args.seeds, args.alike) for share in (0, 0.1)
    )
    about = f"{args.seeds} runs of {args.visits:,} simulated visits each."
    Report(None).table("exploration", about, rows)


if __name__ == "__main__":
    main()
