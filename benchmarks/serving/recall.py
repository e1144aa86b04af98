"""How much of the exact top 10 is served, for queries that no index was tuned on."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from benchmarks.serving.report import Row
from benchmarks.serving.shop import Shop
from nextpick.arrays import Floats
from nextpick.options import RecommendOptions
from nextpick.queries import Personal, Query, Ranking, Similar, Together
from nextpick.recommender import Recommender

QUERIES = 300
PERCENTAGES = (50, 10, 1)


def recall(shop: Shop) -> Iterator[Row]:
    """Filters are on made-up prices, so that any bundle has some, of any width."""
    kinds: dict[str, Callable[[RecommendOptions], Query]] = {
        "user": lambda options: Personal(options, shop.user()),
        "user who clicked": lambda options: Personal(options, shop.user(), session=[shop.item()]),
        "session": lambda options: Personal(options, session=shop.items(3)),
        "similar": lambda options: Similar(options, shop.item()),
        "cart": lambda options: Together(options, shop.items(2)),
    }
    for name, served, exact, options in _filters(shop):
        row: Row = {"filter": name}
        for kind, ask in kinds.items():
            queries = [ask(options) for _ in range(QUERIES)]
            row[kind] = _agreement(served.answer(queries), exact.answer(queries))
        yield row


def _filters(shop: Shop) -> Iterator[tuple[str, Recommender, Recommender, RecommendOptions]]:
    bundle = shop.bundle
    yield "none", shop.api, Recommender(replace(bundle, indexes={})), RecommendOptions()
    for name, prices in _prices(bundle.scorer("similar").items).items():
        priced = replace(bundle, arrays={**bundle.arrays, "catalogue.price": prices})
        served, exact = Recommender(priced), Recommender(replace(priced, indexes={}))
        for share in PERCENTAGES:
            options = RecommendOptions(max_price=float(np.percentile(prices, share)))
            yield f"{share}% {name}", served, exact, options


def _prices(vectors: Floats) -> dict[str, Floats]:
    """A filter on the second leaves alike items, as a category does, which is harder."""
    random = np.random.default_rng(1)
    closeness = vectors @ vectors[random.integers(len(vectors), size=10)].T
    return {"at random": random.random(len(vectors)), "by topic": -closeness.max(axis=1)}


def _agreement(served: list[Ranking], exact: list[Ranking]) -> float:
    found, wanted = (
        {(place, pick["item"]) for place, ranking in enumerate(lists) for pick in ranking.items}
        for lists in (served, exact)
    )
    return round(len(found & wanted) / len(wanted), 3)
