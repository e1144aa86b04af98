"""From the store's log to files, and back into a model."""

import json
import sys
from subprocess import run

import duckdb
import pytest

from nextpick.data.events import NewEvent, Weights
from nextpick.data.tables import parquet_source
from nextpick.errors import NextpickError
from nextpick_service.jobs.archive import archive_events, snapshot
from nextpick_service.storage.base import PAGE
from nextpick_service.storage.records import event_appends
from tests.support.bundles import LOG_END
from tests.support.processes import nextpick
from tests.support.stores import killed_at, opened
from tests.support.traffic import ODD_IDS, archived, history


@pytest.fixture
def shop(serve, models, store):
    return serve("--store", store, "--max-log-events", 40)


def test_each_event_is_archived_once_as_it_was_sent(shop, store, tmp_path):
    path = tmp_path / "events.csv"
    sent = {"type": "purchase", "order": "-9", "value": -2.5, "id": "'=e1"}
    for _ in range(2):
        shop.click("ann", "i1", time=1_700_000_000.1239, **sent)
    shop.click("bob", *ODD_IDS)
    first = archived(store, path)
    assert archived(store, path) == archived(store, path, trim=True) == first
    assert archived(store, tmp_path / "other.csv") == []
    assert list(first[0].values()) == [
        *("ann", "i1", "2023-11-14T22:13:20.124Z", "purchase", "'-9", "-2.5", "''=e1")
    ]
    assert first[-1]["time"] == shop.get("/users/bob/history")["events"][0]["time"]
    shop.click("cy", "i2")
    assert archived(store, path, trim=True)[:-1] == first
    assert history(shop, "ann") == ["i1"]


def test_a_full_log_refuses_events_until_it_is_archived(shop, store, tmp_path):
    assert shop.get("/ready")["writable"]
    shop.click("ann", *ODD_IDS * 4)
    assert "log is full" in shop.get("/ready")["problem"]
    refused = shop.http.post("/events", json=[{"user": "ann", "item": "i0"}])
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert "nextpick events" in refused.text
    assert not shop.get("/recommend/ann")["degraded"]
    for name in ("notes.csv", "notes.parquet", "notes.txt"):
        (tmp_path / name).write_text("not,ours\n")
        with pytest.raises(NextpickError):
            archive_events(store, tmp_path / name, trim=True)
        assert (tmp_path / name).read_text() == "not,ours\n"
    done = nextpick("events", "all.parquet", "--trim", cwd=tmp_path, NEXTPICK_STORE=store)
    assert "40 events" in done.stdout
    assert shop.get("/ready")["problem"] is None
    shop.click("ann", "i0")
    archive_events(store, tmp_path / "all.parquet")
    with duckdb.connect() as db:
        items = db.execute("SELECT item FROM read_parquet(?)", [str(tmp_path / "all.parquet")])
        assert [item for (item,) in items.fetchall()] == [*ODD_IDS * 4, "i0"]


def test_merges_and_erasures_reach_the_archive(shop, store, tmp_path):
    def owners():
        return {row["item"]: row["user"] for row in archived(store, tmp_path / "events.csv")}

    shop.click("cookie", "i0")
    archived(store, tmp_path / "events.csv", trim=True)
    shop.click("cookie", "i1")
    shop.json("POST", "/users/ann/merge", {"visitor": "cookie"})
    assert owners() == {"i0": "ann", "i1": "ann"}
    shop.click("cookie", "i2")
    shop.click("ann", "i3")
    assert owners() == {"i0": "ann", "i1": "ann", "i2": "cookie", "i3": "ann"}
    shop.json("DELETE", "/users/ann")
    assert owners() == {"i2": "cookie"}
    left = archive_events(store, tmp_path / "events.csv", trim=True)
    assert left.trimmed == 1
    assert set(snapshot(store, tmp_path / "log.parquet").owners.erasures) == {"ann", "cookie"}


def rows_of(path):
    with duckdb.connect() as db:
        return db.execute(f"SELECT user, item FROM {parquet_source(path)}").fetchall()


def test_a_snapshot_knows_all_that_outlasts_a_trim(shop, store, tmp_path):
    shop.click("cookie", "i0")
    shop.json("POST", "/users/ann/merge", {"visitor": "cookie"})
    shop.json("PUT", "/items/new", {"price": 2})
    archive_events(store, tmp_path / "untrimmed.csv")
    for name in ("moved.csv", "empty.csv"):
        archive_events(store, tmp_path / name, trim=True)
    shop.click("cookie", "i1", time=1_700_000_000)
    shop.click("guest", "i2", order="7")
    first, second = (snapshot(store, tmp_path / name) for name in ("a.parquet", "b.parquet"))
    assert rows_of(tmp_path / "b.parquet") == [("ann", "i1"), (None, "i2")]
    assert (second.events, second.revision) == (2, first.revision)
    assert second.owners.of("cookie", 0) == "ann"
    assert {item: said["price"] for item, said in second.described(False).items()} == {"new": 2}
    ((path, revision),) = second.archives.items()
    assert path == str(tmp_path / "moved.csv")
    assert 0 < revision <= second.revision


@pytest.mark.parametrize("name", ["e[1].parquet", "shop=acme/e.parquet"])
def test_an_archives_name_is_no_pattern(shop, store, tmp_path, name):
    for item, file in (("i0", "e1.parquet"), ("i1", name), ("i2", name)):
        shop.click("ann", item)
        archive_events(store, tmp_path / file, trim=True)
    assert rows_of(tmp_path / name) == [("ann", "i1"), ("ann", "i2")]


def test_a_trim_that_is_killed_loses_and_doubles_nothing(store, tmp_path):
    count, path = 3 * PAGE, tmp_path / "archive" / "events.csv"
    events = [NewEvent(user=f"u{k % 7}", item="i", id=f"e{k}") for k in range(count)]
    with opened(store) as (run, it):
        run(it.exchange([], event_appends(events, 1.0, Weights())))
    for point in ("_digests:5", "note_archive:1", "drop:3"):
        killed_at(point, "events", path, "--trim", "--store", store)
        assert list(path.parent.glob(".nextpick-*"))
    assert list(snapshot(store, tmp_path / "log.parquet").archives) == [str(path)]
    assert 0 < archive_events(store, path, trim=True).trimmed < count
    assert [row["id"] for row in archived(store, path)] == [event.id for event in events]
    assert not list(path.parent.glob(".nextpick-*"))


def test_a_redis_at_its_memory_limit_can_be_trimmed(serve, models, redis_server, tmp_path):
    serve("--store", redis_server.url).click("ann", "i0")
    redis_server.client.config_set("maxmemory", 1)
    assert archive_events(redis_server.url, tmp_path / "events.csv", trim=True) == (1, 1)


def test_a_missing_store_is_not_created(tmp_path):
    assert "There is no store" in nextpick("events", cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


OFFLINE = """
import json, sys, nextpick
from nextpick.options import RecommendOptions
from nextpick_service.jobs.offline import personal_queries
model = nextpick.load(sys.argv[1])
((users, queries),) = personal_queries(sys.argv[2], model, RecommendOptions())
print(json.dumps({user: ranking.items for user, ranking in zip(users, model.answer(queries))}))
"""


def test_offline_lists_are_those_that_are_served(shop, store, models):
    shop.click("visitor", "i3")
    shop.click("u1", "i4")
    shop.click("u3", history(shop, "u3")[0], time=LOG_END)
    assert len(history(shop, "u3")) == 5, "an event that the bundle holds counts once"
    shop.json("DELETE", "/users/u2")
    shop.json("PATCH", f"/items/{shop.items('/recommend/u0')[0]}", {"available": False})
    done = run([sys.executable, "-c", OFFLINE, models, store], capture_output=True, check=True)
    lists = json.loads(done.stdout)
    assert "u2" not in lists
    for user in ("u0", "u1", "u3", "visitor"):
        assert lists[user] == shop.get(f"/recommend/{user}")["items"]
