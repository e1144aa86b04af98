"""One contract, for every store."""

import asyncio
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from nextpick.data.owners import Merge
from nextpick.errors import NextpickError
from nextpick_service.storage import open_store
from nextpick_service.storage.base import (
    FORMAT,
    LOG_FULL,
    PAGE,
    REPEAT,
    STALE,
    TIMEOUT,
    Append,
    Change,
    Record,
    StoreError,
)
from tests.support.stores import ROOMY, all_merges, whole_log

USERS = ["a", "A", "{b}", "x:trail:y", "é/ *", 'a",', "a\0b", *map(str, range(40))]


@pytest.fixture
def on_store(address):
    """Runs the coroutine function that it decorates, on an empty store."""

    async def run(check, limits):
        async with open_store(address, ROOMY._replace(**limits), create=True) as store:
            await check(store)

    return lambda check, **limits: asyncio.run(run(check, limits))


async def log_size(store):
    return (await store.status()).log_size


def places(records):
    return [record.place for record in records]


def test_a_batch_reads_what_it_wrote(on_store):
    @on_store
    async def _(store):
        appends = [Append(user, b"\xff" + user.encode(), b"e") for user in USERS]
        reply = await store.exchange([*USERS, "nobody"], [*appends, Append("a", b"+", b"e")])
        assert reply.recent == [b"\xffa+", *(append.recent for append in appends[1:]), b""]
        assert reply.sizes == [*(len(append.recent) for append in appends), 3]
        assert await store.users() == set(USERS)


def test_an_append_with_a_key_is_stored_once(on_store):
    @on_store
    async def _(store):
        append = Append("a", b"x", b"e", "key")
        assert (await store.exchange([], [append, append])).sizes == [1, REPEAT]
        assert (await store.exchange(["a"], [append]))[1:3] == ([b"x"], [REPEAT])
        assert await log_size(store) == 1


def test_a_rewrite_keeps_later_appends_and_yields_to_another(on_store):
    @on_store
    async def _(store):
        await store.exchange([], [Append("a", b"old,", b"e"), Append("a", b"later,", b"e")])
        assert await store.rewrite("a", b"old,", b"new,")
        assert not await store.rewrite("a", b"old,", b"lost,")
        assert (await store.exchange(["a"])).recent == [b"new,later,"]
        assert await store.rewrite("a", b"new,later,", b"")
        assert await store.users() == set()


def test_idle_users_recent_events_expire_even_after_a_rewrite(on_store):
    async def briefly(store):
        await store.exchange([], [Append("idle", b"x", b"e")])
        await store.rewrite("idle", b"x", b"y")

    on_store(briefly, idle_seconds=0.2)

    @on_store
    async def _(store):
        await store.exchange([], [Append("busy", b"x", b"e")])
        await asyncio.sleep(0.3)
        assert (await store.exchange(["idle", "busy"])).recent == [b"", b"x"]
        assert await log_size(store) == 2


def test_the_log_is_paged_in_order_and_loses_only_what_is_dropped(on_store):
    @on_store
    async def _(store):
        numbers = range(2 * PAGE + 10)
        await store.exchange([], [Append("ab"[k % 2], b".", b"%d" % k) for k in numbers])
        mine = await whole_log(store, users=["a"])
        assert [int(record.value) for record in mine] == list(numbers[::2])
        for _ in range(2):
            await store.drop(places(mine[:PAGE]))
        assert await whole_log(store, users=["a"]) == mine[PAGE:]
        assert len(await whole_log(store)) == await log_size(store) == PAGE + 10


def test_a_full_log_refuses_appends_but_not_reads(on_store):
    @partial(on_store, max_log_entries=1)
    async def _(store):
        await store.exchange([], [Append("a", b"x", b"e")])
        retried = [Append("a", b"y", b"e", "key")]
        refused = await store.exchange(["a"], retried)
        assert (refused.refusal, refused.recent) == (LOG_FULL, [b"x"])
        assert await store.status() == (1, LOG_FULL)
        await store.drop(places(await whole_log(store)))
        assert await store.status() == (0, None)
        assert (await store.exchange(["a"], retried)).recent == [b"xy"]


def test_changes_supersede_and_never_overtake(on_store):
    @on_store
    async def _(store):
        base = 1_800_000_000_000_000
        first, second = (
            Change(base + 1, "item", "k:1", b"1"),
            Change(base + 2, "other", "k:1", b"2"),
        )
        assert await store.change(0, [first, second])
        assert not await store.change(base + 1, [Change(base + 3, "item", "k:1", b"stale")])
        assert not await store.change(base + 3, [Change(base + 4, "item", "k:1", b"ahead")])
        assert await store.change(base + 2, [third := Change(base + 3, "item", "k:1", b"3")])
        assert await store.changes(0) == [second, third]
        assert await store.changes(base + 2) == [third]
        assert (await store.exchange([])).revision == base + 3


def test_an_append_may_be_for_the_log_or_the_recent_events_alone(on_store):
    @on_store
    async def _(store):
        reply = await store.exchange(["a", "b"], [Append("a", b"", b"e"), Append("b", b"x", b"")])
        assert (reply.recent, reply.sizes) == ([b"", b"x"], [0, 1])
        assert [record[:3] for record in await whole_log(store)] == [("event", "a", b"e")]
        assert await store.users() == {"b"}


def test_the_log_is_followed_from_a_position(on_store):
    @on_store
    async def _(store):
        await store.exchange([], [Append(user, b"", b"old") for user in USERS[:5]])
        old = places(await whole_log(store))
        await store.drop(old)
        await store.exchange([], [Append(user, b"", b"new") for user in USERS])
        new = await whole_log(store, after=dict(old))
        assert sorted(record.user for record in new) == sorted(USERS)
        assert await whole_log(store, after=dict(places(new))) == []
        assert {r.user for r in await whole_log(store, users=USERS[1:])} == set(USERS[1:])


def test_another_stream_has_its_own_cap(on_store):
    @partial(on_store, max_log_entries=1)
    async def _(store):
        assert await whole_log(store, "lists") == []
        await store.push("lists", [Record("list", "a", b"%d" % k) for k in range(100)], cap=32)
        kept = await whole_log(store, "lists")
        assert 0 < len(kept) <= 32
        assert kept[-1][:3] == ("list", "a", b"99")
        await store.drop(places(kept), "lists")
        assert await whole_log(store, "lists") == []
        assert await store.status() == (0, None)


def test_the_fence_turns_away_those_who_have_not_seen_it(on_store):
    @on_store
    async def _(store):
        for revision in (7, 5):
            await store.fence(revision)
        appends = [Append(user, b"x", b"e", "key" + user) for user in USERS]
        reply = await store.exchange([], appends, 6)
        assert (set(reply.sizes), reply.fence, await log_size(store)) == ({STALE}, 7, 0)
        assert set((await store.exchange([], appends, 7)).sizes) == {1}
        assert not await store.add_merge(Merge("a", "b", 1.0), 6)
        assert await all_merges(store) == []


def test_merges_are_found_by_either_party(on_store):
    @on_store
    async def _(store):
        merges = sorted(Merge(a, b, 1_700_000_000.123) for a in USERS for b in USERS[:25])
        for merge in [*merges, merges[0]]:
            assert await store.add_merge(merge, 0)
        assert await all_merges(store) == merges
        assert await all_merges(store, "user", ["a"]) == [m for m in merges if m.user == "a"]
        some = await all_merges(store, "visitor", ["1", "a\0b"])
        assert some == [m for m in merges if m.visitor in ("1", "a\0b")]
        await store.drop_merges(some)
        left = [merge for merge in merges if merge not in some]
        assert await all_merges(store) == await all_merges(store, "visitor") == left


def refusal_of(address):
    async def attempt():
        async with open_store(str(address), create=True):
            pass

    try:
        asyncio.run(attempt())
    except NextpickError as error:
        return str(error)
    return None


def test_a_newer_format_is_refused(store, request):
    assert refusal_of(store) is None
    if "://" in store:
        request.getfixturevalue("redis_server").client.incr("nextpick:{0}:format")
    else:
        with closing(sqlite3.connect(store)) as db:
            db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    assert "Upgrade nextpick" in refusal_of(store)


def test_other_files_are_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        db.execute("CREATE TABLE orders (id)")
    (tmp_path / "log.csv").write_text("user,item\n" * 100)
    assert "another program's" in refusal_of(tmp_path / "shop.db")
    assert "not a database" in refusal_of(tmp_path / "log.csv")
    assert (tmp_path / "log.csv").read_text() == "user,item\n" * 100


@pytest.mark.slow
def test_a_command_outwaits_a_pause_that_a_worker_would_not(redis_server):
    async def check():
        async with (
            open_store(redis_server.url) as patient,
            open_store(redis_server.url, timeout=TIMEOUT) as hasty,
        ):
            redis_server.client.client_pause(int(1000 * (TIMEOUT + 1)))
            sizes = await asyncio.gather(log_size(patient), log_size(hasty), return_exceptions=True)
            assert sizes[0] == 0 and isinstance(sizes[1], StoreError)

    asyncio.run(check())


def test_a_connection_that_redis_closed_while_idle_is_replaced(redis_server):
    async def check():
        async with open_store(redis_server.url) as store:
            await store.exchange(["a"])
            assert redis_server.client.client_kill_filter(_type="normal", skipme=True)
            await asyncio.sleep(1)
            assert await log_size(store) == 0

    asyncio.run(check())
