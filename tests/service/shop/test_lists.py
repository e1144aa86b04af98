"""Lists, events and users over HTTP, on each store."""

import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from tests.support.traffic import ODD_IDS, history, topics


def test_a_known_user_gets_new_items_of_their_topic(shop):
    answer = shop.get("/recommend/u2")
    assert topics(answer) == {"Lamp"}
    assert (answer["source"], answer["degraded"]) == ("personal", False)
    assert answer["model"] == shop.get("/model")["version"]
    assert not set(history(shop, "u2")) & set(shop.items("/recommend/u2", n=1000))
    assert history(shop, "u2")[0] in shop.items("/recommend/u2", repeats=True)


def test_a_click_turns_a_strangers_next_list(shop):
    assert shop.get("/recommend/stranger")["source"] == "trending"
    shop.click("stranger", "i1", "i5")
    answer = shop.get("/recommend/stranger", n=1000)
    assert answer["source"] == "personal"
    assert not {"i1", "i5"} & {pick["item"] for pick in answer["items"]}
    assert topics(shop.get("/recommend/stranger")) == {"Clock"}


def test_item_session_and_cart_lists(shop):
    session = shop.json("POST", "/recommend", {"history": ["i0", "gone", "i3"], "reasons": True})
    cart = shop.json("POST", "/bought-together", {"items": ["i3", "gone"], "n": 4})
    similar, together = shop.get("/items/i3/similar"), shop.get("/items/i3/bought-together", n=4)
    assert topics(session) == topics(similar) == topics(together) == {"Bag"}
    assert all("reasons" in pick for pick in session["items"])
    assert cart == together
    assert (similar["source"], cart["source"]) == ("similar", "bought-together")


def test_options_in_a_query_compose(shop):
    query = {"category": ["clock", "lamp"], "attribute": "colour:red", "max_price": 20}
    assert set(shop.items("/recommend/x", **query, exclude=["i0", "i12"])) == {"i2", "i10", "i20"}
    assert shop.items("/recommend/x", category="none") == []
    assert shop.items("/recommend/x", boost_item="i30:1000")[0] == "i30"
    assert len(shop.items("/recommend/x", max_per_category=1)) == 5


def test_pages_cover_the_catalogue_once(shop):
    pages = [shop.items("/recommend/u3", n=1000, offset=first) for first in (0, 1000, 2000, 3000)]
    everything = [item for page in pages for item in page] + history(shop, "u3")
    assert len(everything) == len(set(everything)) == 2500


def test_requests_in_one_batch_get_their_own_answers(serve, models, store):
    shop = serve("--store", store)  # Of its own, so that no crowd lifts an item.

    def visit(k):
        shop.click(f"crowd{k}", f"i{k}")
        return shop.items(f"/recommend/crowd{k}", n=k + 1)

    with ThreadPoolExecutor(16) as pool:
        lists = list(pool.map(visit, range(48)))
    assert lists == [shop.items(f"/items/i{k}/similar", n=k + 1) for k in range(48)]


@pytest.mark.parametrize("name", ODD_IDS)
def test_ids_are_kept_as_typed(shop, name):
    encoded = quote(name, safe="")
    assert shop.get(f"/items/{encoded}")["item"] == name
    assert name not in shop.items(f"/items/{encoded}/similar")
    shop.click(name, name)
    assert history(shop, encoded)[0] == name
    assert len(history(shop, encoded)) == 6


def test_a_json_integer_is_its_digits(shop):
    shop.click(1234, 7)
    assert history(shop, "1234") == ["7"]


def test_an_item_clicked_long_ago_stays_hidden(shop):
    clicked = [f"i{k}" for k in range(2100)]
    for first in range(0, len(clicked), 300):
        shop.click("bot", *clicked[first : first + 300])
    left = shop.items("/recommend/bot", n=1000)
    assert len(left) == 400
    shop.click("bot", *left)
    assert shop.items("/recommend/bot") == []


def test_a_late_event_is_placed_by_its_time(shop):
    shop.click("late", "i0")
    shop.click("late", "i1", time=time.time() - 3600)
    shop.click("late", "i2", time="2020-01-01T01:00:00.1234+01:00")
    assert history(shop, "late") == ["i0", "i1", "i2"]
    assert shop.get("/users/late/history")["events"][2]["time"] == "2020-01-01T00:00:00.123Z"
    assert topics(shop.get("/recommend/late")) == {"Clock"}


def test_a_future_event_cannot_pin_itself(shop):
    shop.click("early", "i1", time="2999-01-01")
    shop.click("early", "i0")
    assert topics(shop.get("/recommend/early")) == {"Clock"}


@pytest.mark.parametrize("mark", [{"id": "e1"}, {"time": 1_700_000_000}, {"time": "2999-01-01"}])
def test_a_repeated_event_counts_once(shop, mark):
    (user,) = map(str, mark.values())
    assert shop.click(user, "i0", **mark) == {"accepted": 1, "skipped": 0}
    assert shop.click(user, "i0", **mark) == {"accepted": 0, "skipped": 1}
    assert history(shop, user) == ["i0"]


def test_types_and_values_carry_weights(shop):
    shop.click("critic", "i0", type="refund")
    shop.click("critic", "i1", type="rating", value=1)
    answer = shop.get("/recommend/critic", n=1)
    assert (answer["source"], answer["items"][0]["item"]) == ("trending", "i2")
    shop.click("critic", "i2", type="purchase")
    assert [e["weight"] for e in shop.get("/users/critic/history")["events"]] == [3, 0, 0]


def test_signing_in_moves_a_visitors_clicks(shop):
    shop.click("cookie", "i2", "i4")
    for moved in (2, 0):
        assert shop.json("POST", "/users/u5/merge", {"visitor": "cookie"}) == {"merged": moved}
    assert history(shop, "u5")[:2] == ["i4", "i2"]
    assert len(history(shop, "u5")) == 7
    assert history(shop, "cookie") == []
    assert topics(shop.get("/recommend/u5")) == {"Candle"}


def test_an_erased_user_starts_afresh(shop):
    shop.click("u6", "i2")
    shop.json("DELETE", "/users/u6")
    assert shop.click("u6", "i9", time=time.time() - 60)["accepted"] == 0
    assert history(shop, "u6") == []
    assert shop.get("/recommend/u6") == shop.get("/recommend/nobody")
    assert shop.json("POST", "/recommend", {"user": "u6"})["source"] == "trending"
    shop.click("u6", "i3")
    assert history(shop, "u6") == ["i3"]
