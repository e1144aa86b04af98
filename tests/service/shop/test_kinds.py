"""Every kind of list over HTTP."""

import pytest

from nextpick.ranking.kinds import KINDS
from tests.support.lists import ask, request
from tests.support.processes import RedisServer, Service


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="module")
def shop(planted, redis):
    with Service("--models", planted, "--store", redis.url) as service:
        yield service


def test_live_events_shape_each_kind(shop):
    owned = shop.items("/items/i3/similar")[0]
    shop.click("ann", owned, type="purchase", time="2026-01-01")
    shop.click("ann", "i1", type="view", time="2026-01-02")
    shop.click("ann", "i2", type="impression")
    assert shop.items("/users/ann/buy-again") == [owned]
    assert shop.items("/users/ann/recently-viewed") == ["i1", owned]
    assert owned not in shop.items("/items/i3/similar", user="ann")
    cart = shop.json("POST", "/bought-together", {"items": ["i3"], "user": "ann", "n": 600})
    assert owned not in [pick["item"] for pick in cart["items"]]
    given = ["gone", *(f"i{k}" for k in range(999))]
    ranked = shop.json("POST", "/rank", {"items": given, "user": "ann"})["items"]
    assert (len(ranked), ranked[0]["item"], ranked[-1]["item"]) == (1000, "i1", "gone")
    shop.json("DELETE", "/users/ann")
    assert shop.items("/users/ann/buy-again") == shop.items("/users/ann/recently-viewed") == []


def test_an_added_item_is_new_and_a_replaced_one_is_not(shop):
    old = next(item for item in shop.items("/new", offset=5) if item.startswith("i"))
    shop.json("PUT", "/items/fresh", {"title": "Brass lamp", "categories": ["lamp"]})
    shop.json("PUT", f"/items/{old}", {"title": "Old lamp", "categories": ["lamp"]})
    assert shop.items("/new", category="lamp", n=1) == ["fresh"]
    assert old not in shop.items("/new", n=3)


@pytest.mark.parametrize("kind", KINDS)
def test_bad_input_names_its_field(shop, kind):
    for field, value in {"n": 0, "attribute": "size:M", "colour": "red"}.items():
        answer = request(shop, kind, "u1", "i3", **{field: value})
        assert (answer.status_code, answer.json()["detail"][0]["loc"][-1]) == (422, field)


@pytest.mark.parametrize("body", [{}, {"items": ["i1"] * 1001}, {"items": [""]}])
def test_rank_refuses_bad_items(shop, body):
    answer = shop.http.post("/rank", json=body)
    assert (answer.status_code, answer.json()["detail"][0]["loc"][:2]) == (422, ["body", "items"])


def test_the_openapi_document_names_each_routes_kind(shop):
    marked = {
        f"{method.upper()} {path}": operation["x-kind"]
        for path, operations in shop.get("/openapi.json")["paths"].items()
        for method, operation in operations.items()
        if "x-kind" in operation
    }
    assert marked == {route: name for name, kind in KINDS.items() for route in kind.routes}


def test_every_kind_answers_while_the_store_is_down(shop, redis):
    """It comes last, since it ends the module's store."""
    redis.kill()
    for kind in KINDS:
        answer = ask(shop, kind, "u1", "i3")
        assert (answer["degraded"], answer["source"]) == (True, kind)
        assert answer["items"] or kind == "buy-again"
