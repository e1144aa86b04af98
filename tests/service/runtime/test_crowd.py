"""What anybody sends reaches everybody's lists, on every worker, and stays there."""

import csv

import pytest

from nextpick.bundle.repository import ModelRepository
from tests.support.bundles import publish_planted
from tests.support.processes import eventually, nextpick
from tests.support.traffic import NEW_CONNECTION, metric

PATHS = ["/recommend/new", "/recommend/u1", "/items/i7/similar", "/items/i7/bought-together"]


def visit(shop, count, *items, name="v", **fields):
    events = [{"user": f"{name}{k}", "item": i, **fields} for k in range(count) for i in items]
    assert shop.json("POST", "/events", events)["accepted"] == len(events)


def everywhere(shop, check):
    """Wait until `check(get)` holds on many connections in a row, and so on every worker."""

    def get(path):
        return shop.http.get(path, headers=NEW_CONNECTION).json()

    eventually(lambda: all(check(get) for _ in range(12)))


def leads(shop, item, path="/recommend/new"):
    everywhere(shop, lambda get: get(path)["items"][0]["item"] == item)


def lists(shop):
    return [shop.get(path)["items"] for path in PATHS]


def test_a_crowd_moves_every_worker_and_outlasts_swaps_trims_and_restarts(
    serve, models, store, tmp_path
):
    first = ModelRepository(models).current()
    shop = serve("--store", store, "--workers", 2)
    visit(shop, 400, "i7", "i1998")
    visit(shop, 1500, "i1999", name="w")
    guests = [{"user": "guest", "order": f"o{k}"} for k in range(30)]
    shop.json("POST", "/events", [g | {"item": i} for g in guests for i in ("i7", "i1997")])
    visit(shop, 900, "i2001", name="x", type="impression")
    for k in range(20):
        shop.json("POST", "/users/ann/merge", {"visitor": f"w{k}"})
    shop.json("DELETE", "/users/v0")
    leads(shop, "i1999", "/recommend/u1")
    leads(shop, "i1998", "/items/i7/similar")
    leads(shop, "i1997", "/items/i7/bought-together")
    assert "i2001" not in shop.items("/recommend/new", n=100)
    assert metric(shop, "nextpick_crowd_recount_seconds_count") > 0

    expected = lists(serve("--store", store))

    def settles():
        everywhere(shop, lambda get: [get(path)["items"] for path in PATHS] == expected)

    settles()
    second = publish_planted(models, items=2500)
    everywhere(shop, lambda get: get("/ready")["model"] == second)
    assert shop.items("/recommend/u1")[0] == "i1999"
    assert nextpick("events", "--trim", "--store", store, cwd=tmp_path).returncode == 0
    assert metric(shop, "nextpick_log_events") == 0
    ModelRepository(models).rollback(first)
    everywhere(shop, lambda get: get("/ready")["model"] == first)
    assert lists(shop) == lists(serve("--store", store)) == expected

    assert nextpick("export", "--store", store, cwd=tmp_path).returncode == 0
    with (tmp_path / "lists.csv").open() as file:
        exported = [row["item"] for row in csv.DictReader(file) if row["user"] == "u1"]
    assert exported == shop.items("/recommend/u1")


@pytest.mark.usefixtures("models")
def test_an_item_that_the_crowd_brought_in_can_be_changed_and_withdrawn(serve, store):
    shop = serve("--store", store, "--workers", 2)
    visit(shop, 200, "launch", "junk")
    shop.json("PATCH", "/items/junk", {"available": False})
    leads(shop, "launch")
    shop.json("PATCH", "/items/launch", {"price": 5})
    everywhere(shop, lambda get: get("/items/launch")["price"] == 5)
    shop.json("PUT", "/items/launch", {"title": "Kite"})
    everywhere(shop, lambda get: get("/recommend/new")["items"][0]["title"] == "Kite")
    for service in (shop, serve("--store", store)):
        assert service.items("/recommend/new")[0] == "launch"
        assert "junk" not in service.items("/recommend/new", n=1000)
        assert service.get("/items/junk")["available"] is False


@pytest.mark.usefixtures("models")
def test_the_last_counts_hold_while_the_store_is_down_and_an_empty_one_is_followed(
    serve, redis_server
):
    shop = serve("--store", redis_server.url, "--workers", 2)
    visit(shop, 100, "i1998")
    leads(shop, "i1998")
    redis_server.kill()
    everywhere(shop, lambda get: get("/recommend/new")["degraded"])
    assert shop.items("/recommend/new")[0] == "i1998"
    eventually(lambda: metric(shop, "nextpick_crowd_lag_seconds") > 0.5)
    redis_server.start()
    redis_server.client.flushall()
    everywhere(shop, lambda get: not get("/ready")["degraded"])
    visit(shop, 900, "i1999", name="w")
    leads(shop, "i1999")
