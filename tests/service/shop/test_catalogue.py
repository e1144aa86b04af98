"""The catalogue's routes, on each store."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.traffic import topics


def test_search_pages_and_counts(shop):
    found = shop.get("/items", q="tea mod", n=2, offset=1)
    assert ([item["item"] for item in found["items"]], found["total"]) == (["i6", "i11"], 500)
    assert shop.get("/items", q="tea", category="lamp") == {"items": [], "total": 0}


def test_a_withdrawn_item_leaves_every_list_until_it_is_restored(shop):
    def lists():
        only = {"max_price": 20, "n": 100}
        answers = [
            shop.get("/recommend/nobody", **only),
            shop.get("/recommend/u1", **only),
            shop.get("/items/i5/similar", **only),
            shop.get("/items/i5/bought-together", **only),
            shop.json("POST", "/recommend", {"history": ["i5"], **only}),
            shop.json("POST", "/bought-together", {"items": ["i5"], **only}),
        ]
        return {"i10" in [pick["item"] for pick in answer["items"]] for answer in answers}

    for available in (False, True):
        shop.json("PATCH", "/items/i10", {"available": available})
        assert lists() == {available}


def test_withdrawn_items_are_found_and_counted(shop):
    shop.json("PATCH", "/items/i21", {"available": False})
    found = shop.get("/items", available=False)
    assert ([item["item"] for item in found["items"]], found["total"]) == (["i21"], 1)
    assert shop.get("/items", available=False, category="lamp")["total"] == 0
    shop.json("PATCH", "/items/i21", {"available": True})


def test_a_deleted_item_is_gone_until_it_is_put(shop):
    before = shop.get("/items/i15")
    assert shop.json("DELETE", "/items/i15") == {"deleted": "i15"}
    for method, path in [("GET", ""), ("GET", "/similar"), ("PATCH", ""), ("DELETE", "")]:
        body = {} if method == "PATCH" else None
        assert shop.http.request(method, f"/items/i15{path}", json=body).status_code == 404
    assert "i15" not in shop.items("/recommend/nobody", max_price=20, n=100)
    assert shop.json("PUT", "/items/i15", before) == before
    assert "i15" in shop.items("/recommend/nobody", max_price=20, n=100)


def test_a_new_item_is_recommended_and_has_neighbours(shop):
    shop.json("PUT", "/items/new", {"title": "Lamp with a shade", "categories": ["lamp", "sale"]})
    assert shop.items("/recommend/u2", category="sale") == ["new"]
    assert topics(shop.get("/items/new/similar")) == {"Lamp"}


def test_patches_add_up_and_a_put_replaces(shop):
    before = shop.get("/items/i40")
    shop.json("PATCH", "/items/i40", {"sizes": ["S", 2]})
    patched = shop.json("PATCH", "/items/i40", {"colour": None})
    assert patched == {k: v for k, v in before.items() if k != "colour"} | {"sizes": ["S", 2]}
    assert shop.json("PUT", "/items/i40", before) == before


def test_bulk_changes(shop):
    for batch in range(2):
        items = [{"item": f"b{batch}-{k}", "categories": ["bulk"]} for k in range(600)]
        assert shop.json("PUT", "/items", items)["changed"] == 600
    patches = [{"item": item, "price": -1} for item in ("b1-5", "missing")]
    assert shop.json("PATCH", "/items", patches) == {"changed": 1, "unknown": ["missing"]}
    assert shop.get("/items", category="bulk")["total"] == 1200
    assert shop.items("/recommend/u1", category="bulk", max_price=0) == ["b1-5"]


@pytest.mark.slow
def test_replicas_share_changes_and_lose_none(serve, models, store):
    replicas = [serve("--store", store) for _ in range(2)]
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(lambda k: replicas[k % 2].json("PATCH", "/items/i0", {f"f{k}": k}), range(40))
        )
    for replica in replicas:
        assert {f"f{k}" for k in range(40)} <= set(replica.get("/items/i0"))
    for turn in range(20):
        writer, reader = replicas[turn % 2], replicas[1 - turn % 2]
        writer.json("PATCH", "/items/i0", {"available": turn % 3 == 0})
        assert ("i0" in reader.items("/recommend/nobody")) == (turn % 3 == 0)
        writer.click("roamer", f"i{turn}")
        assert reader.get("/users/roamer/history")["total"] == turn + 1


def test_a_misspelt_attribute_fails_only_its_own_request(shop):
    names = ["colour", "colur"] * 24
    with ThreadPoolExecutor(16) as pool:
        answers = list(
            pool.map(lambda name: shop.http.get(f"/recommend/u1?attribute={name}:red"), names)
        )
    assert [answer.status_code for answer in answers] == [200, 422] * 24
    assert "colour, price" in answers[1].json()["detail"][0]["msg"]
