"""What exploring buys, and what it costs, on simulated shoppers at the sample shop's home page.

New items are added: a few are good, and the rest are poor. They have titles, categories and
colours like the others, and shoppers arrive at them as often. A good item is found once it has been
clicked `FOUND` times in the list. The service runs in this process, and its counts are brought up
to date after every `ROUND` visits.
"""

import argparse
import asyncio
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random
from statistics import mean, median, stdev
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from benchmarks.serving.report import Report, Row
from nextpick.data.events import NewEvent
from nextpick_cli.shoppers import PLACEMENTS, Tastes
from nextpick_service.settings import Settings
from nextpick_service.shop.placements.definitions import Layout
from nextpick_service.shop.placements.serving import Ask
from nextpick_service.shop.shop import Shop
from nextpick_service.storage import open_store
from nextpick_service.storage.base import Limits

NEW, GOOD, FOUND, ROUND = 40, 4, 20, 100
GOOD_APPEAL, POOR_APPEAL = 4.0, 0.25
"""As multiples of the usual."""


class Run(NamedTuple):
    found: list[float]
    """The visits that it took to find each good item. Infinity is never."""
    good: int
    """The clicks on those."""
    clicks: list[int]
    """On all items, in each round."""


async def stock(shop: Shop, seed: int) -> tuple[Tastes, list[str]]:
    """Add the new items. Return the shoppers' tastes, and the good ones."""
    catalogue, random = shop.models.get().recommender.catalogue, Random(seed)
    old = [{"item": item, **catalogue.fields(catalogue.row(item))} for item in catalogue.ids()]
    new = {
        f"new-{k}": {name: twin[name] for name in ("title", "categories", "colour", "price")}
        for k, twin in enumerate(random.sample(old, NEW))
    }
    await shop.catalogue.put(list(new.items()))
    good = random.sample(list(new), GOOD)
    quality = dict.fromkeys(new, POOR_APPEAL) | dict.fromkeys(good, GOOD_APPEAL)
    return Tastes([*old, *({"item": item, **new[item]} for item in new)], seed, quality), good


async def visit(shop: Shop, tastes: Tastes) -> list[str]:
    """A round of visits, and the items that were clicked."""
    arrivals, placements = [tastes.arrival() for _ in range(ROUND)], shop.placements
    await placements.trials.refresh()
    await shop.users.record([NewEvent(user=who.user, item=item) for who, item in arrivals])
    asks = (placements.serving.items("home", Ask(user=who.user)) for who, _ in arrivals)
    clicks = [
        NewEvent(user=who.user, item=item, list_id=answer["list_id"])
        for (who, _), answer in zip(arrivals, await asyncio.gather(*asks), strict=True)
        for item in tastes.clicked(who, [pick["item"] for pick in answer["items"]])
    ]
    await shop.users.record(clicks)
    await placements.recorder.flush()
    await placements.accountant.take_in()
    await shop.models.get().follower.catch_up()
    return [click.item for click in clicks]


async def simulate(models: Path, explore: float, visits: int, seed: int) -> Run:
    with TemporaryDirectory() as folder:
        async with open_store(f"{folder}/store.db", Limits(10**9, 10**9), create=True) as store:
            shop = Shop(Settings(models=models), store)
            async with shop.running():
                tastes, good = await stock(shop, seed)
                home: dict[str, Any] = PLACEMENTS["home"]
                await shop.placements.editor.put("home", Layout(**home, explore=explore))
                rounds = [await visit(shop, tastes) for _ in range(visits // ROUND)]
    counts, found = Counter[str](), dict.fromkeys(good, math.inf)
    for number, clicked in enumerate(rounds, 1):
        counts.update(clicked)
        found |= {i: min(found[i], number * ROUND) for i in good if counts[i] >= FOUND}
    return Run(list(found.values()), sum(counts[item] for item in good), list(map(len, rounds)))


def summary(explore: float, runs: Sequence[Run]) -> Row:
    """Means over the runs, each with its standard error."""

    def spread(values: list[float]) -> str:
        return f"{mean(values):.1f} ± {stdev(values) / math.sqrt(len(values)):.1f}"

    found, rounds = [at for run in runs for at in run.found], len(runs[0].clicks)
    parts = {"first quarter": slice(rounds // 4), "all": slice(None)}
    return {
        "explore": explore,
        "good items found": f"{sum(map(math.isfinite, found))} of {len(found)}",
        "median visits until found": median(found),
        "clicks on good items": spread([run.good for run in runs]),
        **{
            f"clicks/100 visits, {name}": spread([mean(r.clicks[part]) * 100 / ROUND for r in runs])
            for name, part in parts.items()
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="What `nextpick demo --train-only` wrote.")
    parser.add_argument("--visits", type=int, default=5000)
    parser.add_argument("--seeds", type=int, default=8)
    args = parser.parse_args()

    def row(explore: float) -> Row:
        runs = (simulate(args.models, explore, args.visits, seed) for seed in range(args.seeds))
        return summary(explore, list(map(asyncio.run, runs)))

    about = f"{args.seeds} runs of {args.visits:,} simulated visits each."
    Report().table("Exploration", about, map(row, (0, 0.1)))


if __name__ == "__main__":
    main()
