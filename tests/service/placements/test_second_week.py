"""Placements through an outage, a restart, a trim and a retraining, on several workers."""

import duckdb

from nextpick.bundle.repository import ModelRepository
from nextpick_cli.main import main
from nextpick_service.jobs.archive import archive_events
from nextpick_service.jobs.results import export_results, named_versions
from tests.support.bundles import publish_planted
from tests.support.processes import eventually
from tests.support.traffic import NEW_CONNECTION, wait_for_store

NAME = "=<b>home & é"


def ask(shop, user):
    answer = shop.http.get(
        f"/placements/{NAME}/items", params={"user": user}, headers=NEW_CONNECTION
    )
    return answer.raise_for_status().json()


def rows(folder, name, columns):
    return duckdb.read_parquet(str(folder / f"{name}.parquet")).select(columns).fetchall()


def test_nothing_is_lost_or_counted_twice(serve, models, redis_server, tmp_path, capsys):
    store, folder = redis_server.url, tmp_path / "results"
    old, new = ModelRepository(models).current(), publish_planted(models, seed=1)
    shop = serve("--store", store, "--workers", 2)
    shop.json("PUT", f"/placements/{NAME}", {})
    arms = [{"name": "new", "share": 0.5}, {"name": "old", "share": 0.5, "model": old}]
    shop.json("PUT", "/experiments/models", {"placement": NAME, "arms": arms})
    assert named_versions(store) == {old}

    users = [f"shopper-{k}" for k in range(20)]
    lists = {user: ask(shop, user) for user in users[:10]}
    redis_server.kill()
    lists |= {user: ask(shop, user) for user in users[10:]}
    assert all(lists[user]["degraded"] and lists[user]["items"] for user in users[10:])
    assert {(a["arm"], a["model"]) for a in lists.values()} == {("new", new), ("old", old)}
    redis_server.start()
    wait_for_store(shop)
    eventually(lambda: shop.http.get(f"/placements/{NAME}/report").json().get("lists") == 20)
    assert all(ask(shop, user)["arm"] == lists[user]["arm"] for user in users)
    shop.__exit__()

    shop = serve("--store", store)
    for user in users:
        shop.click(user, "i5", type="click", list_id=lists[user]["list_id"])
    archive_events(store, tmp_path / "events.csv", trim=True)
    for user in users:
        shop.click(user, "i5", type="purchase", order=f"order-{user[8:]}")
    eventually(lambda: shop.get(f"/placements/{NAME}/report")["revenue"] == 100)
    report, arms = shop.get(f"/placements/{NAME}/report"), shop.get("/experiments/models")["arms"]
    assert [report[name] for name in ("lists", "clicks", "orders")] == [40, 20, 20]
    for arm in arms:
        size = sum(answer["arm"] == arm["name"] for answer in lists.values())
        assert [arm[name] for name in ("users", "clicks", "orders")] == [size] * 3

    assert [file.rows for file in export_results(store, folder)] == [40, 20, 20]
    shop.click("shopper-7", "i6", type="impression")
    shop.json("DELETE", "/users/shopper-7")
    shop.json("POST", "/users/ann/merge", {"visitor": "shopper-8"})
    assert main(["results", str(folder), "--store", store]) == 0
    assert "lists.parquet holds 38 rows" in capsys.readouterr().out
    assert rows(folder, "clicks", "user, placement, list_id").count(
        ("ann", NAME, lists["shopper-8"]["list_id"])
    )
    assert set(rows(folder, "orders", "kind, quantity * price")) == {("purchase", 5)}
    client = redis_server.client
    streams = [client.xrange(key) for key in client.scan_iter(_type="stream")]
    assert "shopper-7" not in repr([*client.scan_iter(), *streams])
    shop.json("POST", "/experiments/models/stop")
    assert named_versions(store) == set()
