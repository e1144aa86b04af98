"""Placements and experiments over HTTP, on each store."""

from itertools import count

import pytest

from tests.support.processes import eventually

NUMBERS = count()
ARMS = [{"name": "a", "share": 0.5}, {"name": "b", "share": 0.5, "kind": "trending"}]

on_one_store = pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
"""For what the store has no part in."""


def place(shop, **fields):
    """A new placement's path."""
    shop.json("PUT", path := f"/placements/p{next(NUMBERS)}", fields)
    return path


def start(shop, placement, arms=ARMS, **fields):
    """A new experiment's path."""
    plan = {"placement": placement.rpartition("/")[2], "arms": arms, **fields}
    shop.json("PUT", path := f"/experiments/e{next(NUMBERS)}", plan)
    return path


def figures(report):
    return [report[name] for name in ("lists", "clicks", "orders", "revenue")]


def refusal(shop, method, path, body=None):
    answer = shop.http.request(method, path, json=body)
    return answer.status_code, answer.text


def test_a_placement_gives_its_kind_of_list(shop):
    home = place(shop, kind="similar", options={"n": 6})
    answer = shop.get(f"{home}/items", item="i3", user="")
    assert answer == shop.get("/items/i3/similar", n=6) | {"list_id": answer["list_id"]}
    assert shop.json("POST", f"{home}/items", {"item": "i3"})["list_id"] != answer["list_id"]
    assert shop.items(f"{home}/items", item="i3", n=2) == shop.items("/items/i3/similar", n=2)
    assert shop.get(home) in shop.get("/placements")["placements"]
    shop.json("PUT", home, shop.get(home) | {"kind": "external"})
    assert shop.items(f"{home}/items") == []
    shop.json("DELETE", home)
    assert refusal(shop, "GET", f"{home}/items")[0] == 404


@on_one_store
def test_pins_keep_to_the_filters_and_pages_do_not_overlap(shop):
    pins = {"1": "i900", "2": "i901", "3": "nothing", "4": "i905", "6": "i0"}
    home = place(shop, kind="trending", options={"n": 4, "category": "clock"}, pins=pins)
    rest = shop.items("/trending", category="clock", exclude="i0,i900,i905")
    pages = [shop.items(f"{home}/items", offset=offset) for offset in (0, 4)]
    assert pages == [["i900", *rest[:2], "i905"], [rest[2], "i0", *rest[3:5]]]
    shop.json("PATCH", "/items/i900", {"available": False})
    assert shop.items(f"{home}/items", exclude="i905") == rest[:4]
    assert shop.items(f"{home}/items", max_per_category=1, n=10) == ["i905"]


@on_one_store
def test_a_fallback_fills_a_short_list(shop):
    home = place(shop, kind="recently-viewed", options={"n": 3}, fallback="trending")
    shop.click("browser", "i77")
    picks = shop.get(f"{home}/items", user="browser")["items"]
    assert [pick["item"] for pick in picks] == ["i77", *shop.items("/trending", n=2)]
    assert [pick.get("placed") for pick in picks] == [None, "fallback", "fallback"]
    page = place(shop, kind="similar", fallback="trending")
    assert shop.items(f"{page}/items", item="unheard of") == shop.items("/trending")
    shop.json("PUT", home, {"kind": "recently-viewed", "fallback": "similar"})
    for item in ("", "unheard of"):
        assert shop.items(f"{home}/items", user="browser", item=item) == ["i77"]


def test_an_item_passed_over_again_and_again_sinks_for_that_user(shop):
    items = f"{place(shop, kind='trending')}/items"
    first, second, *_ = usual = shop.items(items)
    shop.click("bored", *[first, second] * 4, type="impression")
    assert shop.items(items, user="bored") == usual
    shop.click("bored", *[first] * 4, type="impression")
    shop.json("POST", "/users/bored-ann/merge", {"visitor": "bored"})
    assert shop.items(items, user="bored-ann", n=20).index(first) == 15
    assert shop.items(items, user="another") == shop.items("/recommend/bored-ann") == usual
    shop.click("bored-ann", first)
    assert shop.items(items, user="bored-ann", repeats=True)[0] == first


@on_one_store
def test_an_item_is_tried_until_it_has_had_its_chance(shop):
    shop.json("PUT", "/items/fresh", {"categories": ["fresh"], "price": 1})
    shop.json("PUT", "/items/dear", {"categories": ["fresh"], "price": 9})
    options = {"n": 2, "category": "fresh", "max_price": 3}
    items = f"{place(shop, kind='buy-again', options=options, explore=0.5, chance=5)}/items"
    assert eventually(lambda: shop.items(items)) == ["fresh"]
    assert [shop.items(items) for _ in range(6)] == [["fresh"]] * 4 + [[]] * 2


@on_one_store
def test_trials_are_not_for_items_that_the_model_knows_well(shop):
    options = {"n": 4, "min_price": 49, "max_price": 50}
    items = f"{place(shop, kind='buy-again', options=options, explore=0.5)}/items"
    assert eventually(lambda: shop.items(items)) == ["i50"]


@on_one_store
def test_an_item_that_did_better_than_average_keeps_its_place(shop):
    for item in ("hit", "miss"):
        shop.json("PUT", f"/items/{item}", {"categories": ["rivals"]})
    options = {"n": 4, "category": "rivals"}
    home = place(shop, kind="buy-again", options=options, explore=0.5, chance=1)
    answer = eventually(lambda: (answer := shop.get(f"{home}/items"))["items"] and answer)
    assert len(answer["items"]) == 2
    shop.click("fan", "hit", list_id=answer["list_id"])
    assert eventually(lambda: shop.items(f"{home}/items")) == ["hit"]


def test_a_click_earns_its_purchase_once_across_a_sign_in(shop):
    home = place(shop, kind="trending")
    list_id = shop.get(f"{home}/items", user="cookie-1")["list_id"]
    shop.json("POST", "/placements/preview", {"placement": {"kind": "trending"}})
    for _ in range(2):
        shop.click("cookie-1", "i10", "i20", "POSTAGE", type="click", list_id=list_id, id="c")
        shop.click("eve", "i10", "i30", "POSTAGE", type="purchase", value=3, order="1", id="p")
        shop.click("eve", "i20", type="purchase", price=0.1, order="1", id="p")
    shop.json("POST", "/users/eve/merge", {"visitor": "cookie-1"})
    shop.click("eve", "i10", type="refund", value=1, order="1")
    eventually(lambda: figures(shop.get(f"{home}/report")) == [1, 2, 1, 20.1])
    shop.json("DELETE", "/users/eve")
    report = shop.get(f"{home}/report")
    assert figures(report) == figures(report["days"][-1]) == [1, 2, 1, 20.1]
    assert [(e["item"], e["revenue"]) for e in report["items"]] == [("i10", 20), ("i20", 0.1)]
    assert "Attributed is not caused" in report["note"]
    assert report in shop.get("/results")["placements"]


@on_one_store
@pytest.mark.parametrize("spoil", [lambda good: good[:-1] + "g", lambda _: "é\0" * 999, len])
def test_a_click_with_a_bad_list_id_is_kept(shop, spoil):
    list_id = shop.get(f"{place(shop)}/items")["list_id"]
    receipt = shop.click(user := f"forger{next(NUMBERS)}", "i1", list_id=spoil(list_id))
    assert (receipt["accepted"], receipt["warnings"][0]["loc"]) == (1, ["body", 0, "list_id"])
    assert shop.get(f"/users/{user}/history")["total"] == 1


def test_an_experiment_from_start_to_adoption(shop):
    home = place(shop, kind="external", options={"n": 3})
    test = start(shop, home, metric="orders")
    arms = {user: shop.get(f"{home}/items", user=user) for user in map("x{}".format, range(90))}
    assert {(a["arm"], len(a["items"])) for a in arms.values()} == {("a", 0), ("b", 3)}
    assert refusal(shop, "POST", f"{test}/adopt")[0] == 409
    for visitor in list(arms)[:8]:
        shop.json("POST", f"/users/{visitor}-account/merge", {"visitor": visitor})
        arms[f"{visitor}-account"] = first = arms.pop(visitor)
        assert shop.get(f"{home}/items", user=f"{visitor}-account")["arm"] == first["arm"]
    buyers = [user for user in arms if arms[user]["arm"] == "b"]
    shop.json("POST", "/events", [{"user": u, "item": "i7", "type": "purchase"} for u in buyers])
    eventually(lambda: shop.get(test)["arms"][1]["orders"] == len(buyers))
    report = shop.get(test)
    totals = [(arm["users"], arm["revenue"]) for arm in report["arms"]]
    assert totals == [(90 - len(buyers), 0), (len(buyers), 7 * len(buyers))]
    assert (report["winner"], report["skewed"]) == ("b", False)
    assert "“b” wins" in report["conclusion"]
    assert shop.json("POST", f"{test}/adopt")["status"] == "adopted"
    assert (shop.get(home)["kind"], shop.get(home)["options"]) == ("trending", {"n": 3})
    assert "arm" not in shop.get(f"{home}/items", user="x50")
    assert shop.get(test) in shop.get("/experiments")["experiments"]


@on_one_store
def test_a_list_that_fails_in_one_arm_does_not_skew_the_split(shop):
    test = start(shop, page := place(shop, kind="similar"))
    asked = [shop.http.get(f"{page}/items?item=unknown&user=y{k}") for k in range(10)]
    assert {answer.status_code for answer in asked} == {200, 404}
    eventually(lambda: sum(arm["users"] for arm in shop.get(test)["arms"]) == 10)


@on_one_store
def test_a_running_experiment_cannot_be_changed(shop):
    test = start(shop, home := place(shop))
    plan = {"placement": home.rpartition("/")[2], "arms": ARMS}
    assert shop.json("PUT", test, plan) == shop.get(test)
    shop.json("PUT", home, {})
    for method, path, body in [
        ("PUT", test, plan | {"metric": "clicks"}),
        ("PUT", "/experiments/second", plan),
        ("PUT", home, {"kind": "new"}),
        ("DELETE", home, None),
    ]:
        assert refusal(shop, method, path, body)[0] == 409
    assert shop.json("POST", f"{test}/stop")["status"] == "stopped"
    shop.json("PUT", home, {"kind": "new"})
    shop.json("DELETE", test)
    assert refusal(shop, "GET", test)[0] == 404


@on_one_store
def test_bad_input_is_named(shop):
    name = place(shop, kind="similar").rpartition("/")[2]

    def plan(**second):
        return {"placement": name, "arms": [ARMS[0], ARMS[1] | second]}

    for path, body, said in [
        ("/placements/x", {"kind": "best"}, "'trending'"),
        ("/placements/x", {"pins": {"0": "i1"}}, "pins"),
        ("/placements/x", {"pins": {"1": "i1", "2": "i1"}}, "one position"),
        ("/placements/x", {"options": {"attribute": "size:9"}}, "colour"),
        ("/placements/x", {"model": "../1"}, "no version"),
        ("/experiments/x", plan(share=0.4), "add up to 0.9"),
        ("/experiments/x", plan(name="a"), "name of its own"),
        ("/experiments/x", plan(model="20200101-000000-000000"), "no version"),
        ("/experiments/x", plan() | {"placement": "x"}, "no placement"),
    ]:
        status, text = refusal(shop, "PUT", path, body)
        assert (status, said in text) == (422, True), text
    for query in ("", "item=i1&user=%00ann"):
        assert refusal(shop, "GET", f"/placements/{name}/items?{query}")[0] == 422
    assert refusal(shop, "POST", "/events", [{"user": "u", "item": "i1", "price": -1}])[0] == 422
