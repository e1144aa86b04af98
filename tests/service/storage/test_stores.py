"""One contract, for every store."""

import asyncio
import sqlite3
from contextlib import ExitStack, closing
from functools import partial

import pytest

from nextpick.errors import NextpickError
from nextpick_service.storage import open_store
from nextpick_service.storage.base import FORMAT, LOG_FULL, PAGE, Append, Change, Limits
from tests.support.processes import RedisServer, start_cluster


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with ExitStack() as stack:
        folder = tmp_path_factory.mktemp("servers")
        cluster = [primary for primary, _ in start_cluster(folder, stack)]
        yield {"cluster": cluster, "redis": [stack.enter_context(RedisServer(folder / "one"))]}


@pytest.fixture(params=["sqlite", "redis", "cluster"])
def on_store(request, tmp_path):
    """Runs the coroutine function that it decorates, on an empty store."""
    address = str(tmp_path / "store.db")
    if request.param != "sqlite":
        for server in request.getfixturevalue("servers")[request.param]:
            server.client.flushall()
            address = server.url

    async def run(check, limits):
        async with open_store(
            address, Limits(10**6, 3600)._replace(**limits), create=True
        ) as store:
            await check(store)

    return lambda check, **limits: asyncio.run(run(check, limits))


async def whole_log(store, user=None):
    return [entry async for page in store.log(user) for entry in page]


def test_a_batch_reads_what_it_wrote(on_store):
    users = ["a", "A", "{b}", "x:trail:y", "é/ *", *map(str, range(40))]

    @on_store
    async def _(store):
        appends = [Append(user, b"\xff" + user.encode(), b"e") for user in users]
        reply = await store.exchange([*users, "nobody"], [*appends, Append("a", b"+", b"e")])
        assert reply.recent == [b"\xffa+", *(append.recent for append in appends[1:]), b""]
        assert reply.sizes == [*(len(append.recent) for append in appends), 3]
        assert await store.users() == set(users)


def test_an_append_with_a_key_is_stored_once(on_store):
    @on_store
    async def _(store):
        append = Append("a", b"x", b"e", "key")
        assert (await store.exchange([], [append, append])).sizes == [1, 0]
        assert (await store.exchange(["a"], [append]))[1:3] == ([b"x"], [0])
        assert await store.log_size() == 1


def test_a_rewrite_keeps_later_appends_and_yields_to_another(on_store):
    @on_store
    async def _(store):
        await store.exchange([], [Append("a", b"old,", b"e"), Append("a", b"later,", b"e")])
        assert await store.rewrite("a", b"old,", b"new,")
        assert not await store.rewrite("a", b"old,", b"lost,")
        assert (await store.exchange(["a"])).recent == [b"new,later,"]
        assert await store.rewrite("a", b"new,later,", b"")
        assert await store.users() == set()


def test_idle_trails_expire_even_after_a_rewrite(on_store):
    async def briefly(store):
        await store.exchange([], [Append("idle", b"x", b"e")])
        await store.rewrite("idle", b"x", b"y")

    on_store(briefly, idle_seconds=0.2)

    @on_store
    async def _(store):
        await store.exchange([], [Append("busy", b"x", b"e")])
        await asyncio.sleep(0.3)
        assert (await store.exchange(["idle", "busy"])).recent == [b"", b"x"]
        assert await store.log_size() == 2


def test_the_log_is_paged_in_order_and_loses_only_what_is_dropped(on_store):
    @on_store
    async def _(store):
        numbers = range(2 * PAGE + 10)
        await store.exchange([], [Append("ab"[k % 2], b".", b"%d" % k) for k in numbers])
        mine = await whole_log(store, "a")
        assert [int(entry.entry) for entry in mine] == list(numbers[::2])
        for _ in range(2):
            await store.drop(mine[:PAGE])
        assert await whole_log(store, "a") == mine[PAGE:]
        assert len(await whole_log(store)) == await store.log_size() == PAGE + 10


def test_a_full_log_refuses_appends_but_not_reads(on_store):
    @partial(on_store, max_log_entries=1)
    async def _(store):
        await store.exchange([], [Append("a", b"x", b"e")])
        retried = [Append("a", b"y", b"e", "key")]
        refused = await store.exchange(["a"], retried)
        assert (refused.refusal, refused.recent) == (LOG_FULL, [b"x"])
        await store.drop(await whole_log(store))
        assert (await store.exchange(["a"], retried)).recent == [b"xy"]


def test_changes_supersede_and_never_overtake(on_store):
    @on_store
    async def _(store):
        base = 1_800_000_000_000_000
        first, second = Change(base + 1, "k", b"1"), Change(base + 2, "é", b"2")
        assert await store.change(0, [first, second])
        assert not await store.change(base + 1, [Change(base + 3, "k", b"stale")])
        assert await store.change(base + 2, [third := Change(base + 3, "k", b"3")])
        assert await store.changes(0) == [second, third]
        assert await store.changes(base + 2) == [third]
        assert (await store.exchange([])).revision == base + 3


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


def test_a_connection_that_redis_closed_while_idle_is_replaced(redis_server):
    async def check():
        async with open_store(redis_server.url) as store:
            await store.exchange(["a"])
            assert redis_server.client.client_kill_filter(_type="normal", skipme=True)
            await asyncio.sleep(1)
            assert await store.log_size() == 0

    asyncio.run(check())
