"""A store that loses changes gets them back from the workers."""

import shutil

import pytest

from nextpick.data.items import ItemChange
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.storage.base import PAGE, Change
from tests.support.processes import eventually
from tests.support.stores import opened
from tests.support.traffic import history

WITHDRAWN, ON_OFFER = ItemChange({"available": False}), ItemChange({"available": True})


@pytest.fixture
def workers(redis_server):
    """A function that runs a coroutine, and one that starts a worker's mirror."""
    with opened(redis_server.url) as (run, store):

        def start():
            run((mirror := Mirror(store)).refresh())
            return mirror

        yield run, start


def test_a_kind_of_change_that_is_not_known_is_kept_and_ignored(workers, redis_server):
    run, start = workers
    unknown = Change(1, "placement", "ann", b'{"n":6}')
    with opened(redis_server.url) as (run_other, store):
        run_other(store.change(0, [unknown]))
        mirror = start()
        assert (mirror.erasures, list(mirror.items_since(0))) == ({}, [])
        redis_server.client.flushall()
        run(mirror.refresh())
        run(mirror.restore())
        assert unknown[1:] in [change[1:] for change in run_other(store.changes(0))]


def test_what_another_worker_has_written_since_is_combined(workers, redis_server, caplog):
    run, start = workers
    old = start()
    run(old.change_items([(f"i{k}", WITHDRAWN) for k in range(2 * PAGE)]))
    run(old.erase({"ann": [1.0]}))
    run(start().change_items([("i1", ItemChange({"price": 1}))]))
    run(old.refresh())
    assert not caplog.records
    redis_server.client.flushall()
    new = start()
    run(new.change_items([("i1", ItemChange({"price": 2}))]))
    run(new.erase({"ann": [2.0], "bob": [3.0]}))
    run(old.refresh())
    assert "lost data" in caplog.text
    assert old.erasures["ann"].times == [1, 2], "in force before it is written back"
    run(old.restore())
    run(new.refresh())
    for mirror in (old, new, start()):
        assert mirror.erasure_times(mirror.erasures) == {"ann": [1, 2], "bob": [3]}
        items = dict(mirror.items_since(0))
        assert items.pop("i1").fields == {"available": False, "price": 2}
        assert list(items.values()) == [WITHDRAWN] * (2 * PAGE - 1)


def test_a_worker_that_was_behind_does_not_undo_a_withdrawal(workers, redis_server):
    run, start = workers
    ahead = start()
    run(ahead.change_items([("i0", ON_OFFER)]))
    behind = start()
    run(ahead.change_items([("i0", WITHDRAWN)]))
    redis_server.client.flushall()
    for mirror in (behind, ahead):
        run(mirror.refresh())
        run(mirror.restore())
    assert dict(start().items_since(0)) == {"i0": WITHDRAWN}


@pytest.mark.parametrize("key", ["revision", "revisions", "changes"])
def test_an_evicted_key_is_made_good(workers, redis_server, key):
    run, start = workers
    run((mirror := start()).erase({"ann": [1.0]}))
    redis_server.client.delete(f"nextpick:{{0}}:{key}")
    run(mirror.erase({"bob": [1.0]}))
    run(mirror.restore())
    assert set(start().erasures) == {"ann", "bob"}


@pytest.mark.parametrize("copy", ["empty", "older"])
def test_a_redis_that_comes_back_with_less_is_restored(serve, models, redis_server, tmp_path, copy):
    shop = serve("--store", redis_server.url)
    shop.click("u1", "i7")
    shutil.copytree(tmp_path / "redis", tmp_path / "older")
    (tmp_path / "empty").mkdir()
    shop.json("DELETE", "/users/u1")
    shop.json("PATCH", "/items/i0", {"available": False})
    redis_server.kill()
    shutil.rmtree(tmp_path / "redis")
    (tmp_path / copy).rename(tmp_path / "redis")
    redis_server.start()
    eventually(lambda: redis_server.client.hexists("nextpick:{0}:changes", "erased:u1"))
    assert shop.output().count("lost data") == 1
    fresh = serve("--store", redis_server.url)
    assert (history(fresh, "u1"), fresh.items("/recommend/u1", n=1)) == ([], ["i1"])
