"""The SQLite file: its checkpoints, its disk and its backups."""

import resource
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from nextpick_service.storage.base import Append
from nextpick_service.storage.sqlite import database
from tests.support.processes import eventually, nextpick
from tests.support.stores import opened
from tests.support.traffic import archived, history, load, more, send_event


def test_every_checkpoint_keeps_writers_out(tmp_path):
    path, attempts = tmp_path / "store.db", []

    def try_to_write(_):
        with closing(sqlite3.connect(path, timeout=0)) as other:
            try:
                other.execute("BEGIN IMMEDIATE")
                attempts.append("wrote")
            except sqlite3.OperationalError:
                attempts.append("locked")

    with opened(path) as (run, store):
        store._database._checkpointer.set_trace_callback(try_to_write)
        size = path.stat().st_size
        for _ in range(50):
            checkpoints = len(attempts)
            run(store.exchange([], [Append("a", b"", bytes(300_000))]))
            assert path.with_name("store.db-wal").stat().st_size < 1.2 * database.WAL_BYTES
            assert (path.stat().st_size > size) == (len(attempts) > checkpoints)
            size = path.stat().st_size
    assert attempts == ["locked"] * 3


def test_several_may_create_the_file_at_once(tmp_path):
    def append(number):
        with opened(tmp_path / f"{number // 4}.db") as (run, store):
            return run(store.exchange([], [Append("a", b"x", b"e")])).sizes[0]

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(append, range(40))) == sorted([1, 2, 3, 4] * 10)


def test_a_full_disk_shows_before_any_write(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)
    with opened(tmp_path / "store.db") as (run, store):
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=4096))
        assert "disk" in run(store.status()).problem


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_write_that_fails_shows_on_every_worker_until_it_is_mended(serve, models):
    shops = serve(), serve()

    def limit(size):
        for shop in shops:
            resource.prlimit(shop.process.pid, resource.RLIMIT_FSIZE, (size, -1))

    limit(300_000)
    events = [{"user": "ann", "item": f"i{k}"} for k in range(5000)]
    assert shops[0].http.post("/events", json=events).status_code == 503
    assert "SQLite refuses writes" in shops[1].get("/ready")["problem"]
    limit(-1)
    eventually(lambda: all(shop.get("/ready")["writable"] for shop in shops))


@pytest.mark.slow
def test_a_backup_taken_while_serving_is_whole(serve, models, tmp_path):
    shop = serve()
    shop.json("DELETE", "/users/u1")
    with load(shop, send_event, 1) as acknowledged:
        more(acknowledged)
        before = set(acknowledged)
        assert nextpick("backup", "safe/copy.db", cwd=tmp_path).returncode == 0
    assert [path.name for path in (tmp_path / "safe").iterdir()] == ["copy.db"]
    rows = archived(str(tmp_path / "safe/copy.db"), tmp_path / "events.csv")
    assert before <= {row["id"] for row in rows}
    assert history(serve("--store", "safe/copy.db"), "u1") == []
    assert "exists" in nextpick("backup", "nextpick.db", cwd=tmp_path).stderr
