"""A follower that ran all along and a new one count alike, on every kind of store."""

import random
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from nextpick.crowd.picks import NO_PICKS, Picks, key
from nextpick.data.events import NewEvent, Weights
from nextpick.data.owners import Merge
from nextpick.recommender import Recommender
from nextpick_service.jobs.archive import archive_events
from nextpick_service.runtime.follower import Follower
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.shop.ledger.accountant import Accountant
from nextpick_service.shop.users.erasure import erase
from nextpick_service.storage import records, tail
from nextpick_service.storage.base import MERGES, TRIMMED
from tests.service.storage.conftest import address, servers  # noqa: F401
from tests.support.bundles import LOG_END, planted_bundle
from tests.support.stores import opened, whole_log


class Site:
    """A store, and a clock that moves a second with everything that is done to it."""

    def __init__(self, run, store, where, folder):
        self.run, self.store, self.mirror, self.time = run, store, Mirror(store), LOG_END
        self.trim = lambda: archive_events(where, folder / "events.csv", trim=True)

    def worker(self, window=NO_PICKS):
        """Gives a function that catches up, and returns some lists."""
        model, mirror = Recommender(planted_bundle(window=window)), Mirror(self.store)
        follower = Follower(model, self.store, mirror)

        def lists(**options):
            self.run(mirror.refresh())
            self.run(follower.catch_up(**options))
            found = model.recommend(), model.recommend(history=["i7"]), model.bought_together("i7")
            return [ranking.items for ranking in found]

        return lists

    def send(self, users, *items, **fields):
        self.time += 1
        events = [NewEvent(user=user, item=item, **fields) for user in users for item in items]
        appends = records.event_appends(events, self.time, Weights())
        self.run(self.store.exchange([], appends, 2**53))

    def merge(self, visitor, user):
        self.time += 1
        self.run(self.store.add_merge(merge := Merge(user, visitor, self.time), 2**53))
        self.run(tail.note_merge(self.store, merge))

    def erase(self, user):
        self.time += 1
        accountant = Accountant(self.store, self.mirror, max_raw=100)
        self.run(erase(self.store, self.mirror, accountant, Weights(), user, self.time))


@pytest.fixture
def site(address, tmp_path):  # noqa: F811
    with opened(address) as (run, store):
        yield Site(run, store, address, tmp_path)


def people(count, name="v"):
    return [f"{name}{k}" for k in range(count)]


def best(lists):
    return lists[0][0]["item"]


def trained(rows):
    return Picks.of(rows)._replace(live=np.zeros(len(rows), bool))


@pytest.mark.parametrize("seed", range(3))
def test_a_new_worker_counts_as_one_that_ran_all_along(site, seed):
    draw, items = random.Random(seed), ["i7", "i90", "i91", "i92", "i93"]
    visitors, accounts = people(30), people(6, "a")
    window = trained([(key(user), 94, LOG_END - 1, 0, True) for user in visitors])
    old = site.worker(window)
    untouched = old()
    for step in range(80):
        match draw.choice(["send"] * 5 + ["merge", "merge", "erase"]):
            case "send":
                kind = draw.choice([None, None, "purchase", "dislike", "impression"])
                site.send(draw.sample(visitors + accounts, 4), *draw.sample(items, 3), type=kind)
            case "merge":
                site.merge(draw.choice(visitors), draw.choice(accounts))
            case "erase":
                site.erase(draw.choice(visitors + accounts))
        if step % 30 == 29:
            site.trim()
        if draw.random() < 0.4:
            old()
    assert site.worker(window)() == old() != untouched


def test_what_is_trimmed_before_a_worker_has_read_it_counts(site):
    old = site.worker()
    old()
    site.send(people(1500), "i7", "i98")
    site.trim()
    assert old()[1][0]["item"] == "i98"
    assert site.worker()() == old()


def test_a_busy_id_and_impressions_leave_room_in_the_tail(site, monkeypatch):
    monkeypatch.setattr(tail, "MOST_TAKEN", 16 * 100)
    monkeypatch.setattr(tail, "MOST_TAKEN_OF_A_USER", 5)
    site.send(people(200), "i98")
    expected = site.worker()()
    site.send(["bot"] * 2500, "i99")
    site.send(people(2500, "w"), "i97", type="impression")
    assert site.worker()() == expected
    site.trim()
    assert site.worker()() == expected
    assert best(expected) == "i98"


def test_what_a_hurried_start_leaves_is_counted_in_the_next_round(site, monkeypatch):
    monkeypatch.setattr("nextpick_service.storage.redis.store.PAGE", 10)
    monkeypatch.setattr("nextpick_service.storage.sqlite.store.PAGE", 10)
    monkeypatch.setattr(tail, "MOST_BYTES_IN_A_HURRY", 30_000)
    site.send(people(600), "i98")
    site.send(people(900, "w"), "i97", type="impression")
    site.send(people(100, "x"), "i99")
    new = site.worker()
    assert best(new(hurried=True)) == "i99"
    assert new() == site.worker()()
    assert best(new()) == "i98"


def test_only_the_tail_is_read_and_kept(site, monkeypatch):
    monkeypatch.setattr("nextpick_service.storage.redis.store.PAGE", 10)
    monkeypatch.setattr("nextpick_service.storage.sqlite.store.PAGE", 10)
    monkeypatch.setattr(tail, "MOST_TAKEN", 160)
    site.send(people(900), "i98")
    site.send(people(600, "w"), "i99")
    for _ in range(2):
        listed = [pick["item"] for pick in site.worker()()[0]]
        assert (listed[0], "i98" in listed) == ("i99", False)
        site.trim()
    assert len(site.run(whole_log(site.store, TRIMMED))) == 160


def test_merged_visitors_are_one_user_even_if_their_events_come_late(site):
    old = site.worker()
    untouched = old()
    site.send(people(20), "i98")
    assert old() != untouched
    for visitor in people(40):
        site.merge(visitor, "ann")
    assert old() == untouched
    site.send(people(40), "i99", time=LOG_END)
    assert old() == site.worker()() == untouched
    site.trim()
    assert old() == site.worker()() == untouched


def test_erased_users_leave_the_counts_and_the_streams_and_may_come_back(site):
    users = people(30)
    in_local_time = trained([(key(user), 97, LOG_END + 3600, 0, True) for user in users])
    old, plain = site.worker(in_local_time), site.worker()
    nobody = plain()
    site.send(users, "i98")
    old()
    assert plain() != nobody
    for visitor in users[:20]:
        site.merge(visitor, "ann")
    site.trim()
    for user in ("ann", *users[20:]):
        site.erase(user)
    assert old() == plain() == site.worker(in_local_time)() == nobody
    assert [site.run(whole_log(site.store, name)) for name in (TRIMMED, MERGES)] == [[], []]
    site.send(users, "i97")
    assert old() == site.worker(in_local_time)() == site.worker()() != nobody


def test_what_a_bundle_holds_is_not_counted_again(site):
    site.send(people(20), "i98")
    rows = [(key(f"a{k}"), 98, site.time, 0, True) for k in range(20)]
    for k in range(20):
        site.merge(f"v{k}", f"a{k}")
        site.send(["guest"], "i7", "i99", order=f"o{k}")
        rows += [(k + 1, item, site.time, k + 1, True) for item in (7, 99)]
    model = Recommender(planted_bundle(window=trained(rows)))
    assert site.worker(trained(rows))()[0] == model.recommend().items


def test_an_older_copy_of_the_store_is_followed_from_its_end(tmp_path):
    path = tmp_path / "store.db"
    with opened(path) as (run, store), closing(sqlite3.connect(":memory:")) as copy:
        site = Site(run, store, str(path), tmp_path)
        old = site.worker()
        with closing(sqlite3.connect(path)) as db:
            db.backup(copy)
            site.send(people(200), *["i98"] * 9)
            assert best(old()) == "i98"
            copy.backup(db)
        site.send(people(900, "w"), "i99")
        assert best(old()) == "i99"
