"""What live events mean, over HTTP, on each store."""

import time
from datetime import UTC, datetime

import pytest

from nextpick.bundle.repository import ModelRepository
from nextpick_service.jobs.archive import snapshot
from tests.support.bundles import planted_bundle, publish_planted
from tests.support.processes import eventually, nextpick
from tests.support.traffic import archived, history


def test_impressions_neither_hide_nor_crowd(shop):
    shop.click("looker", "i1")
    shown = shop.click("looker", *(f"i{k}" for k in range(2, 600)), type="impression")
    assert shown == {"accepted": 598, "skipped": 0}
    assert history(shop, "looker") == ["i1"]
    assert shop.items("/recommend/looker") == shop.items("/items/i1/similar")


def test_a_rating_off_the_scale_is_named_and_nothing_is_stored(shop):
    events = [{"user": "fan", "item": "i1", "type": "rating", "value": value} for value in (5, 9)]
    answer = shop.http.post("/events", json=events)
    assert (answer.status_code, answer.json()["detail"][0]["loc"]) == (422, ["body", 1, "value"])
    assert history(shop, "fan") == []


def test_an_orders_line_with_no_type_is_a_purchase(shop):
    shop.click("buyer", "i1", order="7", time=1_700_000_000_123_000)
    (event,) = shop.get("/users/buyer/history")["events"]
    assert (event["weight"], event["time"]) == (3, "2023-11-14T22:13:20.123Z")


def test_a_history_tells_apart_the_types_of_one_moment(shop):
    events = [{"user": "quick", "item": "i1", "type": kind} for kind in ("view", "cart")]
    shop.json("POST", "/events", events)
    assert [e["type"] for e in shop.get("/users/quick/history")["events"]] == ["cart", "view"]


def test_placeholders_are_nobody(serve, store, tmp_path):
    publish_planted(tmp_path / "models", users=2, user_ids=["undefined", "ann"])
    shop = serve("--store", store)
    assert shop.click("undefined", "i1") == shop.click("bob", "null")
    assert shop.click("guest", "i1") == {"accepted": 0, "skipped": 1}
    assert shop.click("Guest", "i2", "i3", order="9")["accepted"] == 2
    shop.click("bob", "i4", type="shown")
    shop.click("cookie", "i5")
    for visitor, user in (("cookie", "guest"), ("undefined", "bob")):
        assert shop.json("POST", f"/users/{user}/merge", {"visitor": visitor}) == {"merged": 0}
    assert [history(shop, user) for user in ("undefined", "Guest", "bob")] == [[]] * 3
    assert shop.get("/recommend/undefined")["source"] == "trending"
    rows = [(row["user"], row["item"]) for row in archived(store, tmp_path / "events.csv")]
    assert rows == [("", "i2"), ("", "i3"), ("bob", "i4"), ("cookie", "i5")]


@pytest.mark.parametrize("knew", [True, False])
def test_a_trained_history_after_an_erasure_is_served_only_if_training_knew(
    serve, models, tmp_path, knew
):
    shop = serve()
    shop.json("DELETE", "/users/u0")
    bundle = planted_bundle(users=1)
    bundle.arrays["histories.times"][:] = time.time() + 3600
    bundle.manifest.card.created = datetime.now(UTC)
    if knew:
        known = snapshot(str(tmp_path / "nextpick.db"), tmp_path / "log.parquet")
        bundle.manifest.card.store_revision = known.revision
    version = ModelRepository(models).publish(bundle)
    eventually(lambda: shop.get("/ready")["model"] == version)
    assert bool(history(shop, "u0")) == knew
    assert (shop.get("/recommend/u0")["source"] == "personal") == knew
    assert nextpick("export", cwd=tmp_path).returncode == 0
    assert ("\nu0," in (tmp_path / "lists.csv").read_text()) == knew
