"""Erasures and merges, on workers in this process, so that a test can choose how they race."""

import asyncio
from contextlib import AsyncExitStack
from itertools import count, pairwise
from unittest.mock import Mock

import pytest

from nextpick.data.events import NewEvent
from nextpick.data.owners import Merge
from nextpick_service.jobs.archive import archive_events
from nextpick_service.runtime import store_batcher
from nextpick_service.settings import Settings
from nextpick_service.shop.shop import Shop
from nextpick_service.storage import open_store
from nextpick_service.storage.base import LOG, StoreError
from nextpick_service.storage.records import now
from tests.support.stores import ROOMY, all_merges, whole_log
from tests.support.traffic import archived


class Worker:
    def __init__(self, shop, store):
        self.store, self.users, self.mirror = store, shop.users, shop._mirror
        self.merge, self.erase = shop.users.merge, shop.users.erase

    async def click(self, user, *items, **fields):
        events = [NewEvent(user=user, item=item, **fields) for item in items]
        return (await self.users.record(events))["accepted"]

    async def history(self, user):
        found = await self.users.history(user, slice(None))
        return [event["item"] for event in found["events"]] + found["seen"]

    async def stored(self):
        """Everyone of whom the store holds an event or a merge."""
        merged = {name for merge in await all_merges(self.store) for name in merge[:2]}
        return merged | await self.store.users() | {r.user for r in await whole_log(self.store)}

    def before(self, method, action):
        """Await `action` before each of this worker's calls of a store's method."""
        original = getattr(self.store, method)

        async def call(*args):
            await action()
            return await original(*args)

        setattr(self.store, method, call)


@pytest.fixture
def on_workers(planted, store, monkeypatch):
    """Runs the coroutine function that it decorates, on two workers that do not poll."""
    monkeypatch.setattr(store_batcher, "POLL", 3600)
    monkeypatch.setattr(store_batcher, "PATIENCE", (60, 60))

    async def start(stack):
        opened = await stack.enter_async_context(open_store(store, ROOMY, create=True))
        shop = Shop(Settings(models=planted), opened)
        await stack.enter_async_context(shop.running())
        return Worker(shop, opened)

    async def run(check):
        async with AsyncExitStack() as stack:
            await check(await start(stack), await start(stack))

    return lambda check: asyncio.run(run(check))


def once(action):
    calls = count()
    return lambda: asyncio.sleep(0) if next(calls) else action()


def test_a_visitor_goes_with_the_account_after_a_trim(on_workers, store, tmp_path):
    @on_workers
    async def _(one, other):
        await one.click("u1", "i0")
        await one.merge("u1", "ann")
        await asyncio.to_thread(archive_events, store, tmp_path / "events.csv", trim=True)
        await one.click("u1", "i1")
        assert len(await other.history("u1")) == 6
        await one.erase("ann")
        assert (await other.history("u1"), await other.history("ann")) == (["i1"], [])

    assert archive_events(store, tmp_path / "events.csv").events == 1


def test_a_shared_device_keeps_the_other_accounts_events(on_workers, store, tmp_path):
    @on_workers
    async def _(one, _other):
        for item, account in (("i0", "ann"), ("i1", "bob"), ("i2", "ann")):
            await one.click("tablet", item)
            await one.merge("tablet", account)
        await one.erase("bob")
        assert await one.stored() == {"tablet", "ann"}
        assert await one.history("ann") == ["i2", "i0"]

    assert [(row["user"], row["item"]) for row in archived(store, tmp_path / "events.csv")] == [
        ("ann", "i0"),
        ("ann", "i2"),
    ]


def test_a_long_chain_costs_one_pass_of_the_log(on_workers):
    @on_workers
    async def _(one, _other):
        await one.click("u1", "i0")
        names = ["u1", *(f"v{k}" for k in range(1100))]
        for visitor, user in pairwise(names):
            await one.store.add_merge(Merge(user, visitor, now()), 0)
        one.store.log = Mock(wraps=one.store.log)
        await one.erase(names[-1])
        assert [call.args for call in one.store.log.mock_calls].count((LOG,)) == 1
        assert (await one.history("u1"), await one.stored()) == ([], set())


def test_repeated_sign_ins_are_one_merge(on_workers):
    @on_workers
    async def _(one, _other):
        for k in range(5):
            await one.click("cookie", f"i{k}")
            assert await one.merge("cookie", "ann") == 1
        assert len(await all_merges(one.store)) == 1
        await one.erase("ann")
        assert await one.stored() == set()


def test_a_worker_that_has_not_heard_of_an_erasure_still_skips_old_events(on_workers):
    @on_workers
    async def _(one, other):
        await one.erase("ann")
        events = [
            NewEvent(user="ann", item="i0", time=now() - 60),
            NewEvent(user="ann", item="i1"),
            NewEvent(user="bob", item="i2", time=now() - 60),
        ]
        assert await other.users.record(events) == {"accepted": 2, "skipped": 1}
        assert len(await whole_log(one.store)) == 2
        other.store.exchange = Mock(wraps=other.store.exchange)
        assert await other.click("ann", "i3") == other.store.exchange.call_count == 1
        assert await one.history("ann") == ["i3", "i1"]


@pytest.mark.parametrize("step", ["change", "fence", "rewrite", "drop", "drop_merges"])
def test_what_races_an_erasure_is_erased(on_workers, step):
    @on_workers
    async def _(one, other):
        await other.click("ann", "i0")
        await other.click("cookie", "i1")
        await asyncio.sleep(0.002)

        async def race():
            await other.click("ann", "i2", time=now() - 60)
            await other.merge("cookie", "ann")

        one.before(step, once(race))
        await one.erase("ann")
        assert await other.history("ann") == await other.history("cookie") == []
        assert not await one.store.users()
        assert "ann" not in {record.user for record in await whole_log(one.store)}


def test_a_merge_dated_before_an_erasure_is_found_or_dated_again(on_workers):
    @on_workers
    async def _(one, other):
        other.before("add_merge", once(lambda: one.erase("ann")))
        await other.merge("u1", "ann")
        (merge,) = await all_merges(one.store)
        assert merge.time > one.mirror.erased_until("ann")

        early = Merge("bob", "u2", now())
        one.before("fence", once(lambda: other.store.add_merge(early, 2**53)))
        await one.erase("bob")
        assert await other.history("u2") == []


@pytest.mark.parametrize("step", ["fence", "rewrite", "drop", "drop_merges"])
def test_an_erasure_that_stops_halfway_leaks_nothing_and_a_retry_ends_it(
    on_workers, step, store, tmp_path
):
    async def die():
        raise StoreError

    @on_workers
    async def _(one, other):
        await one.click("u1", *(f"i{k}" for k in range(300)))
        await one.merge("u1", "u2")
        await one.merge("u2", "ann")
        one.before(step, die)
        with pytest.raises(StoreError):
            await one.erase("ann")
        await other.merge("ann", "bob")
        assert [await other.history(user) for user in ("u1", "u2", "ann", "bob")] == [[]] * 4
        assert await asyncio.to_thread(archived, store, tmp_path / "events.csv") == []
        await other.erase("ann")
        assert await other.stored() == {"ann", "bob"}, "only their later merge"
        assert len(other.mirror.erasures["ann"].times) == 2
