"""A synthetic shop with a planted answer, for the demo and for tests.

Each product comes in several variants. Those are substitutes: no order holds two of them. The
products of one kit are complements: they are often ordered together. A customer favours two
categories and one variant, and some kits sell in one season.
"""

import csv
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

VARIANTS = ("Red", "Blue", "Green", "Cream")
KITS = (  # Category, the month of its peak (0 for none), products.
    ("Kitchen", 0, "kettle, teapot, tea cup, tea caddy"),
    ("Kitchen", 0, "coffee grinder, coffee press, espresso cup, milk jug"),
    ("Kitchen", 11, "mixing bowl, whisk, cake tin, apron"),
    ("Garden", 4, "plant pot, trowel, watering can, gardening gloves"),
    ("Garden", 7, "deck chair, parasol, garden lantern, side table"),
    ("Outdoors", 7, "tent, sleeping bag, camping stove, head torch"),
    ("Outdoors", 6, "picnic basket, picnic blanket, flask, cool bag"),
    ("Stationery", 9, "notebook, fountain pen, pencil case, desk tidy"),
    ("Stationery", 12, "wrapping paper, ribbon, gift tags, greeting cards"),
    ("Home", 0, "bath towel, bath mat, soap dish, bathrobe"),
    ("Home", 1, "duvet cover, pillowcase, bedside lamp, alarm clock"),
    ("Clothing", 12, "wool hat, scarf, mittens, thick socks"),
    ("Clothing", 3, "raincoat, umbrella, rubber boots, rain hat"),
    ("Sport", 1, "yoga mat, yoga block, water bottle, gym bag"),
    ("Sport", 5, "cycle helmet, bicycle bell, bicycle lock, pannier"),
    ("Pets", 0, "dog lead, dog collar, dog bowl, dog bed"),
)
CUSTOMERS = 1500
ORDERS = 9500
GUEST_SHARE = 0.08
START = datetime(2025, 1, 1)


class Article(NamedTuple):
    """An item of the shop, with its place in the planted structure."""

    id: str
    title: str
    category: str
    kit: int
    product: str
    variant: str


ARTICLES = {
    article.id: article
    for kit, (category, _, products) in enumerate(KITS)
    for product in products.split(", ")
    for variant in VARIANTS
    for item in [f"{product.replace(' ', '-')}-{variant.lower()}"]
    for article in [Article(item, f"{variant} {product}", category, kit, product, variant)]
}


def substitutes(item: str) -> set[str]:
    """The other variants of the item's product."""
    return {a.id for a in ARTICLES.values() if a.product == ARTICLES[item].product} - {item}


def complements(item: str) -> set[str]:
    """Every variant of the other products in the item's kit."""
    given = ARTICLES[item]
    return {a.id for a in ARTICLES.values() if a.kit == given.kit and a.product != given.product}


def write_sample_shop(folder: Path, seed: int = 0) -> tuple[Path, Path]:
    """Write a year of order lines and the item file. Returns their paths."""
    rng = random.Random(seed)
    folder.mkdir(parents=True, exist_ok=True)
    log, items = folder / "synthetic_orders.csv", folder / "synthetic_items.csv"
    prices = {a.product: rng.randint(4, 60) - 0.01 for a in ARTICLES.values()}
    described = (
        (a.id, a.title, a.category, prices[a.product], a.variant) for a in ARTICLES.values()
    )
    _write(items, ("item", "title", "categories", "price", "colour"), described)
    _write(log, ("order", "time", "user", "item", "quantity"), _order_lines(rng))
    return log, items


def _order_lines(rng: random.Random) -> Iterator[tuple[object, ...]]:
    categories = sorted({category for category, _, _ in KITS})
    tastes = [(rng.sample(categories, 2), rng.choice(VARIANTS)) for _ in range(CUSTOMERS)]
    activity = list(accumulate(rng.lognormvariate(0, 0.7) for _ in range(CUSTOMERS)))
    names = {(a.product, a.variant): a.id for a in ARTICLES.values()}
    for order, day in enumerate(sorted(rng.uniform(0, 365) for _ in range(ORDERS)), start=10001):
        time = START + timedelta(seconds=round(day * 86400))
        [customer] = rng.choices(range(CUSTOMERS), cum_weights=activity)
        user = "" if rng.random() < GUEST_SHARE else f"customer-{customer + 1}"
        favourites, usual = tastes[customer]
        for product in _basket(rng, favourites, day):
            variant = usual if rng.random() < 0.5 else rng.choice(VARIANTS)
            yield order, time, user, names[product, variant], rng.choice((1, 1, 1, 2))


def _basket(rng: random.Random, favourites: Sequence[str], day: float) -> list[str]:
    """Distinct products: much of one kit, and sometimes a stray from another."""
    appeal = [(15 if kind in favourites else 1) * _season(peak, day) for kind, peak, _ in KITS]
    main, other = (products.split(", ") for _, _, products in rng.choices(KITS, appeal, k=2))
    basket = rng.sample(main, rng.choice((2, 2, 3, 3, 4))) + rng.sample(other, rng.choice((0, 1)))
    return list(dict.fromkeys(basket))


def _season(peak: int, day: float) -> float:
    return math.exp(1.2 * math.cos(math.tau * (day / 365 - (peak - 0.5) / 12))) if peak else 1.3


def _write(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
