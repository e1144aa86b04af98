"""A store of format 1 becomes one of format 2, whatever happens meanwhile."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from zlib import crc32

import orjson
import pytest
import redis

from nextpick.data.events import Weights
from nextpick.data.items import ItemChange
from nextpick.data.owners import Merge
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.storage import recent
from nextpick_service.storage.base import PAGE
from tests.support.stores import all_merges, killed_at, opened, whole_log

EVENTS = [(f"u{k % 9}", orjson.dumps(["i", k, None, None, None, f"e{k}"])) for k in range(3 * PAGE)]
MERGES = [Merge(f"u{k % 9}", f"v{k}", 1_700_000_000.001 + k) for k in range(30)]
CHANGES = [(5, "item:é:1", b'[{"available":false},false]'), (6, "erased:a\0:b", b"12.5")]
RECENT = b'"old",[1.5,"i1","cart",null,77],'
TABLES = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE trails (user TEXT PRIMARY KEY, trail BLOB, expires REAL);
CREATE TABLE keys (key TEXT PRIMARY KEY, expires REAL);
CREATE TABLE changes (revision INTEGER PRIMARY KEY, key TEXT UNIQUE, value BLOB);
CREATE TABLE log (place INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT, entry BLOB);
CREATE TABLE log_size AS SELECT 0 AS entries;
CREATE INDEX trails_by_expiry ON trails (expires);
CREATE INDEX keys_by_expiry ON keys (expires);
CREATE INDEX log_by_user ON log (user);
PRAGMA application_id = {int.from_bytes(b"nxpk")};
PRAGMA user_version = 1;
"""


@pytest.fixture
def old(address, request):
    log = list(EVENTS)
    for k, (user, visitor, time) in enumerate([*MERGES, Merge("u1", "guest", 1.0)]):
        log.insert(100 * k, (user, orjson.dumps({"visitor": visitor, "time": time})))
    if "://" not in address:
        with closing(sqlite3.connect(address)) as db, db:
            db.executescript(TABLES)
            db.executemany("INSERT INTO log (user, entry) VALUES (?, ?)", log)
            db.execute("UPDATE log_size SET entries = ?", (len(log),))
            db.executemany("INSERT INTO changes VALUES (?, ?, ?)", CHANGES)
            db.execute("INSERT INTO trails VALUES ('u1', ?, 1e12)", (RECENT,))
        return address
    clustered = request.node.callspec.params["address"] == "cluster"

    def key(user, name):
        return f"nextpick:{{{crc32(user.encode()) % 16 if clustered else 0}}}:{name}"

    client = (redis.RedisCluster if clustered else redis.Redis).from_url(address)
    with client, client.pipeline(transaction=False) as pipe:
        for user, entry in log:
            pipe.xadd(key(user, "log"), {"user": user, "entry": entry})
        for revision, name, value in CHANGES:
            pipe.set(key("", "revision"), revision).zadd(key("", "revisions"), {name: revision})
            pipe.hset(key("", "changes"), name, value)
        pipe.set(key("u1", "trail:u1"), RECENT).set(key("", "format"), 1).execute()
    return address


def check(address):
    with opened(address) as (run, store):
        assert run(all_merges(store)) == sorted(MERGES)
        logged = sorted(record[:3] for record in run(whole_log(store)))
        assert logged == sorted(("event", *event) for event in EVENTS)
        assert run(store.status()) == (len(EVENTS), None)
        (packed,) = run(store.exchange(["u1"])).recent
        assert recent.unpack(packed, Weights()) == ([("i1", 1.5, 2)], ["old"])
        mirror = Mirror(store)
        run(mirror.refresh())
        assert mirror.erasures == {"a\0:b": ([12.5], 6)}
        assert list(mirror.items_since(0)) == [("é:1", ItemChange({"available": False}))]


def test_several_may_migrate_at_once(old):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, [old] * 4))


def test_a_migration_that_is_killed_is_finished_by_the_next(old, tmp_path):
    point = "drop:2" if "://" in old else "decode_old_merges:1"
    killed_at(point, "events", tmp_path / "events.csv", "--store", old)
    assert not (tmp_path / "events.csv").exists()
    check(old)
