"""What production does to a service, done to real processes."""

import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from tests.support.processes import eventually, start_cluster
from tests.support.traffic import (
    NEW_CONNECTION,
    archived,
    history,
    load,
    metric,
    more,
    send_event,
    topics,
    wait_for_store,
)

EVENT = [{"user": "ann", "item": "i3", "id": "e"}]


def worker_pids(shop):
    """Of a service with two workers and an access log."""

    def pids():
        shop.http.get("/health", headers=NEW_CONNECTION)
        found = {line["pid"] for line in shop.log()}
        return len(found) == 2 and sorted(found)

    return eventually(pids)


@pytest.mark.parametrize(("fault", "cure"), [("kill", "start"), ("freeze", "thaw")])
def test_lists_go_on_while_redis_is_down(serve, models, redis_server, fault, cure):
    shop = serve("--store", redis_server.url)
    shop.click("u2", "i4")
    shop.json("PATCH", "/items/i0", {"available": False})
    shop.json("DELETE", "/users/u1")
    getattr(redis_server, fault)()

    answer = shop.get("/recommend/u2")
    assert (answer["degraded"], answer["source"], topics(answer)) == (True, "personal", {"Lamp"})
    assert shop.items("/recommend/u1", n=2) == ["i1", "i2"]
    assert shop.get("/items/i5/similar")["degraded"]
    assert shop.get("/ready")["degraded"]
    assert not shop.get("/ready")["writable"]
    assert metric(shop, "nextpick_degraded_answers_total") == 3
    writes = [("POST", "/events", EVENT), ("PUT", "/items/x", {}), ("DELETE", "/users/x", None)]
    with ThreadPoolExecutor() as pool:
        for refused in pool.map(lambda w: shop.http.request(*w[:2], json=w[2]), writes):
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")

    getattr(redis_server, cure)()
    wait_for_store(shop)
    shop.json("POST", "/events", EVENT)
    assert history(shop, "ann") == ["i3"]
    assert topics(shop.get("/recommend/u2")) == {"Candle"}


def test_a_redis_that_is_full_or_emptied(serve, models, redis_server):
    shop, other = (serve("--store", redis_server.url) for _ in range(2))
    redis_server.client.config_set("maxmemory", 1)
    assert shop.http.post("/events", json=EVENT).status_code == 503
    assert not shop.get("/recommend/u1")["degraded"]
    redis_server.client.config_set("maxmemory", 0)
    for item in ("i0", "i1"):
        redis_server.client.flushall()
        shop.json("PATCH", f"/items/{item}", {"available": False})
        assert item not in other.items("/recommend/nobody")


def test_a_locked_sqlite_file_refuses_only_writes(serve, models, tmp_path):
    shop = serve()
    with closing(sqlite3.connect(tmp_path / "nextpick.db")) as db:
        db.execute("BEGIN IMMEDIATE")
        assert shop.http.post("/events", json=EVENT).status_code == 503
        assert shop.get("/recommend/u1")["source"] == "personal"
    assert shop.json("POST", "/events", EVENT)["accepted"] == 1


def test_no_acknowledged_event_is_lost_to_kill_9(serve, models, store, tmp_path, request):
    shop = serve("--store", store, "--workers", 2, "--access-log")
    with load(shop, send_event) as acknowledged:
        more(acknowledged)
        os.kill(worker_pids(shop)[0], signal.SIGKILL)
        more(acknowledged)
        if "://" in store:
            redis_server = request.getfixturevalue("redis_server")
            redis_server.kill()
            redis_server.start()
        eventually(lambda: all(acknowledged[-30:]))
        os.killpg(shop.process.pid, signal.SIGKILL)
    logged = [row["id"] for row in archived(store, tmp_path / "events.csv")]
    assert set(filter(None, acknowledged)) <= set(logged)


def test_a_worker_that_starts_while_redis_is_down_waits_for_it(serve, models, redis_server):
    shop = serve("--store", redis_server.url, "--workers", 2, "--access-log")
    doomed, _ = worker_pids(shop)
    shop.json("PATCH", "/items/i0", {"available": False})
    redis_server.kill()
    os.kill(doomed, signal.SIGKILL)
    eventually(lambda: "waits for the store" in shop.output())

    def best():
        return shop.http.get("/recommend/x?n=1", headers=NEW_CONNECTION).json()["items"][0]["item"]

    assert {best() for _ in range(20)} == {"i1"}
    redis_server.start()
    eventually(lambda: best() and len({x["pid"] for x in shop.log() if "route" in x}) == 3)
    assert {best() for _ in range(20)} == {"i1"}


def test_metrics_add_up_over_workers(serve, models):
    shop = serve("--workers", 2, "--access-log")
    worker_pids(shop)
    for k in range(60):
        shop.http.get(f"/recommend/{'ux'[k % 2]}1", headers=NEW_CONNECTION)
    route = 'nextpick_request_seconds_count{method="GET",route="/recommend/{user}",status="200"}'
    eventually(lambda: metric(shop, route) == 60)
    assert metric(shop, 'nextpick_answers_total{source="trending"}') == 30
    assert metric(shop, "nextpick_store_seconds_count") >= 60
    assert 0 < metric(shop, "nextpick_model_age_seconds") < 86400


def test_overload_is_refused_and_shutdown_drains(serve, models, redis_server):
    shop = serve("--store", redis_server.url, "--max-pending", 3)
    redis_server.freeze()
    with ThreadPoolExecutor(8) as pool:
        events = [[{"user": "ann", "item": f"i{k}"}] for k in range(8)]
        sent = [pool.submit(shop.http.post, "/events", json=event) for event in events]
        eventually(lambda: sum(future.done() for future in sent) >= 5)
        assert shop.get("/health") == {"status": "ok"}
        shop.process.terminate()
        redis_server.thaw()
        answers = [future.result() for future in sent]
    assert sorted(answer.status_code for answer in answers) == [200] * 3 + [503] * 5
    assert all("retry-after" in a.headers and "overloaded" in a.text for a in answers if a.is_error)
    assert shop.process.wait(60) == 0


def test_a_bot_takes_bounded_room(serve, models, redis_server):
    shop = serve("--store", redis_server.url)
    batches = [[f"{batch}-{k:08}" for k in range(2000)] for batch in range(10)]
    with ThreadPoolExecutor(5) as pool:
        receipts = list(pool.map(lambda items: shop.click("bot", *items), batches[1:]))
    receipts.append(shop.click("bot", *batches[0]))
    assert [receipt["accepted"] for receipt in receipts] == [2000] * 10
    assert redis_server.client.strlen("nextpick:{0}:trail:bot") < 85_000
    assert redis_server.client.ttl("nextpick:{0}:trail:bot") > 0


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_two_replicas_outlast_a_cluster_failover(serve, models, tmp_path, fault):
    with ExitStack() as stack:
        pairs = start_cluster(tmp_path, stack)
        seed, successor = pairs[0]
        shops = [serve("--store", seed.url) for _ in range(2)]
        users = [f"v{k}" for k in range(50)]
        shops[0].json("POST", "/events", [{"user": user, "item": "i3"} for user in users])
        shops[1].json("PATCH", "/items/i0", {"available": False})
        assert "i0" not in shops[0].items("/recommend/nobody")
        eventually(lambda: shops[0].items("/recommend/nobody")[0] == "i3")
        assert all(primary.client.dbsize() for primary, _ in pairs)
        written = seed.client.info()["master_repl_offset"]
        eventually(lambda: successor.client.info()["slave_repl_offset"] >= written)

        def ask(client, number):
            answer = client.get(f"/recommend/nobody{number}").raise_for_status().json()
            assert [pick["item"] for pick in answer["items"][:2]] == ["i3", "i1"]
            return answer["degraded"]

        with load(shops[0], ask, 2) as degraded:
            getattr(seed, fault)()
            eventually(lambda: successor.client.info()["role"] == "master")
            eventually(lambda: any(degraded) and not any(degraded[-50:]))
        events = [{"user": user, "item": "i4", "id": "after"} for user in users]
        for shop in shops:
            eventually(lambda shop=shop: shop.http.post("/events", json=events).is_success)
        assert all(history(shops[1], user) == ["i4", "i3"] for user in users)
        assert len(archived(successor.url, tmp_path / "events.csv", trim=True)) == 100
