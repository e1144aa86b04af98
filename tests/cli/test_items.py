"""`nextpick items`: the newest word on an item wins, and a doubtful feed changes nothing."""

import asyncio
import os
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from nextpick.arrays import part
from nextpick.data.catalogue import Catalogue
from nextpick.data.items import REMOVAL, ItemChange
from nextpick.errors import NextpickError
from nextpick_cli.commands.items import sync_items
from nextpick_cli.inputs import InputOptions, Inputs
from nextpick_service.jobs import feed
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.storage.base import Change
from nextpick_training.ingest import ReadOptions
from tests.support.bundles import planted_bundle, publish_planted
from tests.support.processes import PATIENCE, RedisServer, Service, environment
from tests.support.stores import opened

PRICES = {f"i{k}": k for k in range(10)}


def write_feed(path, prices):
    """A price of None is out of stock."""
    rows = (f"{i},{p or 0},{'out_of' if p is None else 'in'}_stock\n" for i, p in prices.items())
    path.write_text("item,price,availability\n" + "".join(rows))
    return path


class Shop:
    """A store, and the catalogue of a worker that follows it."""

    def __init__(self, folder, models, run, store):
        self.file, self.address = folder / "feed.csv", str(folder / "store.db")
        self.models, self.run, self.store = models, run, store
        self.mirror, self.catalogue = Mirror(store), self.trained()

    def trained(self):
        return Catalogue(part("catalogue", planted_bundle(items=10, clicks=1).arrays))

    def sync(self, prices, other_items=None, **options):
        if prices is not None:
            write_feed(self.file, prices)
        reading = ReadOptions(other_items=other_items)
        return sync_items(self.file, self.address, self.models, reading, **options)

    def edit(self, item, change):
        self.run(self.mirror.change_items([(item, change)]))

    def revision(self):
        self.run(self.mirror.refresh())
        return self.mirror.revision

    def prices(self):
        """Of what is on offer. A worker that starts now must agree."""
        found = []
        for mirror, catalogue in (
            (self.mirror, self.catalogue),
            (Mirror(self.store), self.trained()),
        ):
            self.run(mirror.refresh())
            catalogue.update(dict(mirror.items_since(0)), mirror.feed)
            rows = catalogue.available.nonzero()[0].tolist()
            found.append({catalogue.id(row): catalogue.describe(row).get("price") for row in rows})
        assert found[0] == found[1]
        return found[0]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    publish_planted(folder := tmp_path_factory.mktemp("models"), items=10, clicks=1)
    return folder


@pytest.fixture
def shop(tmp_path, models):
    with opened(tmp_path / "store.db") as (run, store):
        yield Shop(tmp_path, models, run, store)


def without(prices, *items):
    return {item: price for item, price in prices.items() if item not in items}


def test_a_feed_adds_changes_and_withdraws(shop):
    shop.sync(PRICES)
    later, revision = without(PRICES, "i1") | {"i2": 20, "new": 5}, shop.revision()
    dry = shop.sync(later, dry_run=True)
    assert shop.revision() == revision
    assert str(shop.sync(later)) == str(dry)
    assert str(dry).splitlines()[0] == "The feed has 10 items: 1 added, 1 changed, 1 withdrawn."
    assert dry.examples == {"added": ["new"], "changed": ["i2 (price)"], "withdrawn": ["i1"]}
    assert shop.prices() == later
    catalogue = shop.catalogue
    assert (catalogue.title(1), catalogue.title(2)) == ("Teacup model 1", "Lamp model 2")
    assert catalogue.first_offered[catalogue.row("new")] == pytest.approx(time.time(), abs=600)


def test_an_unchanged_feed_writes_nothing(shop):
    shop.sync(PRICES)
    shop.edit("i2", ItemChange({"available": False, "badge": "gold"}))
    revision = shop.revision()
    assert shop.sync(dict(reversed(PRICES.items()))).counts == {"still withdrawn by hand": 1}
    assert shop.revision() == revision


def test_the_same_feed_is_a_newer_word_if_it_is_sent_anew(shop):
    shop.sync(PRICES)
    shop.edit("i3", ItemChange({"price": 30}))
    shop.sync(PRICES, anew=False)
    assert shop.prices() == PRICES | {"i3": 30}
    assert shop.sync(None).examples == {"API changes overruled": ["i3"]}
    assert shop.prices() == PRICES


def test_the_newest_word_wins_but_a_withdrawal_stands(shop):
    shop.sync(PRICES)
    shop.edit("i1", ItemChange({"price": 10, "badge": "gold"}))
    shop.edit("i2", ItemChange({"available": False}))
    shop.edit("i3", REMOVAL)
    shop.edit("put", ItemChange({"title": "Gift card"}, replace=True))
    assert shop.prices() == without(PRICES, "i2", "i3") | {"i1": 10, "put": None}
    shop.sync(PRICES | {"i2": 22})
    assert shop.prices() == without(PRICES, "i2", "i3")
    assert (shop.catalogue.describe(1)["badge"], shop.catalogue.row("i3")) == ("gold", -1)
    shop.sync(without(PRICES, "i3") | {"i2": None})
    shop.sync(PRICES | {"put": 1})
    assert shop.prices() == PRICES | {"put": 1}


def test_an_old_file_undoes_nothing_newer(shop):
    os.utime(write_feed(shop.file, PRICES | {"i2": 20}), (1, time.time() - 60))
    shop.edit("i1", ItemChange({"price": 10}))
    assert shop.sync(None, if_newer=True)
    assert shop.prices() == PRICES | {"i1": 10, "i2": 20}
    assert shop.sync(None, if_newer=True) is None


def test_a_training_goes_by_the_newer_of_its_item_file_and_the_feed(shop, tmp_path):
    (log := tmp_path / "log.csv").write_text("user,item\nann,i1\nbob,i2\n")
    items = write_feed(tmp_path / "items.csv", PRICES)

    def train(age, item="i1"):
        os.utime(items, (1, time.time() - age))
        inputs = Inputs(InputOptions(logs=[log], items=items, store=shop.address), tmp_path / "new")
        read = inputs.read()[0]
        inputs.sync_catalogue()
        return read.catalogue[read.item_ids.index(item)]["price"]

    shop.sync(PRICES | {"i1": 11})
    shop.edit("i2", ItemChange({"price": 22}))
    assert (train(age=60), shop.prices()) == (11, PRICES | {"i1": 11, "i2": 22})
    assert (train(age=0), shop.prices()) == (1, PRICES)
    write_feed(items, {"i1": 111})
    assert (train(age=0), train(age=0, item="i9"), shop.prices()) == (1, 9, PRICES)


def test_a_training_with_other_reading_flags_syncs_the_same_file_again(shop, tmp_path):
    (log := tmp_path / "log.csv").write_text("user,item\nann,i1\nbob,i2\n")
    (items := tmp_path / "items.csv").write_text("item,cost,watts\ni1,1,60\ni2,1,40\n")
    (models := tmp_path / "new").mkdir()
    for flags in ({"items": items}, {"attributes": ["watts"]}):
        inputs = Inputs(InputOptions(logs=[log], store=shop.address, **flags), models)
        inputs.read()
        inputs.remember()
        inputs.sync_catalogue()
    assert shop.prices() and shop.catalogue.describe(1)["watts"] == "60"


def test_changes_in_format_1_yield_to_a_later_feed(shop):
    old = [(b'[{"price":99},false]', "i1"), (b'[{"available":false},false]', "i2")]
    changes = [Change(10**15 + n, "item", item, value) for n, (value, item) in enumerate(old)]
    shop.run(shop.store.change(0, changes))
    assert shop.prices() == without(PRICES, "i2") | {"i1": 99}
    shop.sync(PRICES)
    assert shop.prices() == without(PRICES, "i2")


def test_a_nearly_empty_feed_is_refused(shop):
    for prices, problem in ({"i1": 1}, "lacks 9 of the 10"), ({}, "lists no items"):
        with pytest.raises(NextpickError, match=problem):
            shop.sync(prices)
    assert shop.revision() == 0
    shop.sync({"i1": 11}, other_items="list")
    assert shop.prices() == PRICES | {"i1": 11}
    shop.sync({"i1": 11}, force=True)
    assert shop.prices() == {"i1": 11}


def test_after_any_feeds_the_catalogue_is_the_last_and_the_pages_are_few(shop, monkeypatch):
    monkeypatch.setattr(feed, "PAGE_ITEMS", 6)
    chance, prices = random.Random(0), {f"i{k}": k for k in range(30)}
    for _ in range(10):
        prices |= {i: chance.randrange(1, 99) for i in chance.sample(list(prices), 8)}
        shop.sync(given := dict(chance.sample(list(prices.items()), 27)))
        assert shop.prices() == given
        assert len(shop.mirror.feed.pages) <= 11


def test_an_interrupted_sync_is_finished_by_the_next(shop, monkeypatch):
    shop.edit("i1", ItemChange({"price": 10}))
    store = feed.FeedSync._store

    async def then_die(self, *args):
        await store(self, *args)
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(feed.FeedSync, "_store", then_die)
        shop.sync(without(PRICES, "i2"))
    shop.sync(None)
    assert shop.prices() == without(PRICES, "i2")


def test_a_sync_that_is_overtaken_starts_again(shop, monkeypatch):
    write = feed.FeedSync.write

    async def after_another(self):
        monkeypatch.setattr(feed.FeedSync, "write", write)
        other = write_feed(shop.file.with_name("other.csv"), PRICES | {"i1": 11})
        await asyncio.to_thread(sync_items, other, shop.address, shop.models, ReadOptions())
        await write(self)

    monkeypatch.setattr(feed.FeedSync, "write", after_another)
    monkeypatch.setattr("nextpick_cli.commands.items.GIVE_WAY", 0)
    assert shop.sync(PRICES).examples == {"changed": ["i1 (price)"]}
    assert shop.prices() == PRICES


def test_a_feed_that_the_store_loses_is_written_back(shop):
    shop.sync(later := PRICES | {"new": 5})
    shop.revision()
    with closing(sqlite3.connect(shop.address)) as db, db:
        db.execute("DELETE FROM changes")
    shop.revision()
    shop.run(shop.mirror.restore())
    assert shop.prices() == later


WITHOUT_TRAINING = """
import sys
sys.modules.update(dict.fromkeys(["torch", "scipy", "fastexcel"]))
from nextpick_cli.main import main
sys.exit(main(sys.argv[1:]))
"""


def test_a_running_service_follows_and_no_training_library_is_needed(tmp_path, models):
    file = write_feed(tmp_path / "feed.csv", without(PRICES, "i0") | {"new": 50})
    with (
        RedisServer(tmp_path) as redis,
        Service("--models", models, "--store", redis.url) as service,
    ):
        command = [sys.executable, "-c", WITHOUT_TRAINING, "items", file, "--store", redis.url]
        done = subprocess.run(
            command, env=environment(), cwd=tmp_path, capture_output=True, timeout=PATIENCE
        )
        assert b"1 added" in done.stdout, done.stderr
        assert set(service.items("/recommend/nobody", n=20)) == {*PRICES, "new"} - {"i0"}
