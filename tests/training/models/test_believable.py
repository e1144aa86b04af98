"""The lists of a raw log with postage, a best-seller, discontinued items and variants."""

import random
from datetime import UTC, datetime

import pytest

from nextpick.bundle.format import Bundle
from nextpick.bundle.manifest import ModelCard
from nextpick.data.items import ItemChange
from nextpick.recommender import Recommender
from nextpick_training import recipe
from nextpick_training.evaluation.believability import believability
from nextpick_training.ingest import Stored, read_log
from nextpick_training.settings import Settings
from tests.support.logs import save

KITS, START, DAY = 20, 1.3e9, 86400
PRODUCTS = [f"{kit}-{part}" for kit in range(KITS) for part in range(5)]
STOPPED = {f"{kit}-4" for kit in range(5)}
ONCE = [f"once-{number}" for number in range(40)]


def order_lines():
    """An order has up to three parts of one kit, and half have milk. Nobody buys size XL."""
    rng = random.Random(0)
    for order in range(2400):
        kit, time = rng.randrange(KITS), START + order / 8 * DAY
        items = [f"{kit}-{part}" for part in rng.sample(range(5), rng.choice((1, 2, 3)))]
        items = [item for item in items if order < 1200 or item not in STOPPED]
        items += ["milk"] * (rng.random() < 0.5) + ONCE[2399 - order : 2400 - order]
        lines = [(item, f"Thing{item.replace('-', 'x')}", rng.choice((1, 2))) for item in items]
        lines += [("POST", "Frais de port", 1)] * (rng.random() < 0.6)
        for line in lines:
            yield order, f"u{order % 300}", time, *line
    yield 9999, "", time, "ADJ", "", 1


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    rows = [",".join(map(str, line)) for line in order_lines()]
    text = "\n".join(["order,user,time,item,title,quantity", *rows])
    variants = {item: {"item_group_id": "shirt", "available": True} for item in ("9-0", "9-0-XL")}
    path = save(tmp_path_factory.mktemp("log"), text)
    log, _ = read_log([path], stored=Stored(items=variants))
    return log, recipe.fit(Settings(dim=32, device="cpu"), log)


@pytest.fixture
def model(trained):
    log, fitted = trained
    card = ModelCard(created=datetime.now(UTC), model="npe", users=0, items=0, events=0, dated=True)
    described = log.user_ids, log.item_ids, log.catalogue, log.popularity.users()
    return Recommender(Bundle.build(card, fitted.scorers, log.histories, *described))


def ids(ranking):
    return [pick["item"] for pick in ranking.items]


def live_orders(orders):
    return [
        (f"live{order}", item, 1.8e9 + order, 3.0, f"o{order}")
        for order, items in enumerate(orders)
        for item in items
    ]


def everything(model):
    return set(ids(model.recommend(n=500)))


def test_no_list_has_a_fee_a_discontinued_item_or_an_untitled_code(model):
    lists = [ask(item) for item in PRODUCTS for ask in (model.similar, model.bought_together)]
    lists += [model.recommend(f"u{user}") for user in range(30)]
    assert {len(ids(ranking)) for ranking in lists} == {10}
    unwanted = {"POST", "ADJ", *STOPPED}
    assert unwanted.isdisjoint(item for ranking in lists for item in ids(ranking))
    assert unwanted.isdisjoint(everything(model))


def test_a_dormant_item_comes_back_when_it_is_picked_or_offered(model):
    model.observe(live_orders([["0-4", "POST"], ["0-4", "POST"], ["0-4", "POST", "1-4"]]))
    model.update_items({"2-4": ItemChange({"available": True})})
    assert everything(model) & {"POST", *STOPPED} == {"0-4", "2-4"}


def test_a_fee_shapes_no_list(model):
    assert model.bought_together(["7-1", "POST"]) == model.bought_together(["7-1"])
    assert model.recommend(history=["7-1", "POST"]) == model.recommend(history=["7-1"])
    before = model.recommend()
    model.observe(live_orders([["POST"]] * 50))
    assert model.recommend() == before


@pytest.mark.parametrize("live", [0, 1500])
def test_bought_together_shows_the_kit_and_not_what_goes_with_everything(model, live):
    rng = random.Random(0)
    kits = [PRODUCTS[start : start + 4] for start in range(0, len(PRODUCTS), 5)]
    orders = [rng.sample(rng.choice(kits), 2) + ["milk"] * rng.randrange(2) for _ in range(live)]
    model.observe(live_orders(orders))
    lists = {item: ids(model.bought_together(item)) for item in PRODUCTS + ONCE}
    assert sum(item.split("-")[0] == lists[item][0].split("-")[0] for item in PRODUCTS) >= 90
    assert sum("milk" in found for found in lists.values()) <= 0.3 * len(lists)


def test_a_variant_that_nobody_bought_has_its_siblings_complements(model):
    assert {item.split("-")[0] for item in ids(model.bought_together("9-0-XL", n=3))} == {"9"}


def test_evaluation_counts_the_faults(trained):
    log, fitted = trained
    found = believability("npe", fitted.stages(), log)
    assert (found.fees, found.stale) == (0, 0)
    assert found.commonest <= 0.3
    assert found.unproven < 0.4
    plain = fitted.stages()
    plain.dormant = plain.dormant[:0]
    assert believability("npe", plain, log).stale > 0.1
