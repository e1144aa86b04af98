"""What a models folder remembers, so that no command forgets a part of the shop."""

import shutil
from pathlib import Path

import pytest

from nextpick.bundle.repository import ModelRepository
from nextpick.errors import NextpickError
from nextpick_cli.inputs import InputOptions, Inputs
from nextpick_cli.sources import ShopMemory, without_password
from nextpick_service.jobs.archive import COLUMNS
from tests.support.bundles import planted_bundle, publish_planted
from tests.support.processes import RedisServer, Service, nextpick

FIRST = {"items": "products.csv", "user_col": "wer", "weight": ["quote=2.5"]}


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """A shop's folder, which is the current one."""
    (folder := tmp_path / "shop").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.delenv("NEXTPICK_STORE", raising=False)
    Path("orders.csv").write_text("wer,item\nann,i1\nbob,i2\n")
    Path("products.csv").write_text("item,title\ni1,Mug\ni2,Jug\n")
    publish_planted(Path("models"))
    return folder


def read(*logs, models="models", **flags):
    """What `train` does with its inputs, without the training."""
    inputs = Inputs(InputOptions(logs=logs, **flags), Path(models))
    log = inputs.read()[0]
    inputs.remember()
    return log


def test_a_second_training_starts_from_all_that_the_shop_has(shop, capsys):
    read("orders.csv", **FIRST)
    with Service(cwd=shop) as service:
        service.click("cy", "i1", type="quote")
        assert nextpick("events", "old/events.parquet", "--trim").returncode == 0
        service.click("di", "i2")
        service.json("DELETE", "/users/bob")
    log = read("orders.csv")
    assert (log.user_ids, log.weight.tolist()) == (["ann", "cy", "di"], [1, 2.5, 1])
    assert log.catalogue[0]["title"] == "Mug"
    line = capsys.readouterr().out.splitlines()[-1]
    assert all(
        word in line for word in ("products.csv", "wer", "old/events.parquet", "nextpick.db")
    )

    moved = shop.rename(shop.with_name("moved"))
    assert read(models=moved / "models").user_ids == log.user_ids


def test_a_flag_overrides_and_fresh_forgets(shop):
    read("orders.csv", **FIRST)
    assert read(weight=["ask=2"]).custom_weights == {"quote": 2.5, "ask": 2}
    assert read(items="none").catalogue == read().catalogue == [{}, {}]
    with pytest.raises(NextpickError, match="--user-col"):
        read("orders.csv", fresh=True)
    assert (
        read("orders.csv", fresh=True, user_col="1").custom_weights == read().custom_weights == {}
    )


@pytest.mark.parametrize("name", ["orders.csv", "products.csv", "events.csv", "live.db"])
def test_a_missing_source_stops_the_command_and_is_named(shop, name):
    with Service("--store", "live.db", cwd=shop) as service:
        service.click("cy", "i1")
    assert nextpick("events", "--trim").returncode == 0
    read("orders.csv", **FIRST)
    Path("elsewhere").mkdir()
    moved = Path(name).rename(Path("elsewhere", name))
    with pytest.raises(NextpickError, match=rf"missing: {name}.*--fresh"):
        read()
    flag = {"products.csv": {"items": moved}, "live.db": {"store": str(moved)}}.get(name)
    logs = {"orders.csv": [moved], "events.csv": ["orders.csv", moved]}.get(name, [])
    assert read(*logs, **flag or {}).user_ids == read().user_ids == ["ann", "bob", "cy"]


@pytest.mark.parametrize("known_to", ["the store", "the last training"])
def test_a_lost_archive_is_not_made_again_unasked(shop, known_to):
    with Service(cwd=shop) as service:
        service.click("cy", "i1")
        trim = ["--trim"] if known_to == "the store" else []
        assert nextpick("events", *trim).returncode == 0
        if not trim:
            read("orders.csv", "events.csv", **FIRST)
        service.click("di", "i2")
    Path("events.csv").unlink()
    assert "events.csv is missing" in nextpick("events", "--trim").stderr
    with pytest.raises(NextpickError, match=r"missing: \S*events.csv"):
        read("orders.csv", **FIRST)
    assert nextpick("events", "--trim", "--fresh").returncode == 0
    assert "di" in read("orders.csv", **FIRST).user_ids


def test_other_folders_find_the_same_store(shop, tmp_path):
    with Service("--store", "data/live.db", cwd=shop) as service:
        service.click("cy", "i1")
        service.json("DELETE", "/users/u1")
    models = "--models", shop / "models"
    with Service(*models, cwd=tmp_path) as service:
        assert service.get("/recommend/u1")["source"] == "trending"
    assert "1 event" in nextpick("events", *models, cwd=tmp_path).stdout
    assert nextpick("export", *models, cwd=tmp_path).returncode == 0
    assert "\nu1," not in (tmp_path / "lists.csv").read_text()
    shutil.rmtree("data")
    for command in ("serve", "export", "events"):
        assert "live.db" in nextpick(command, *models, cwd=tmp_path).stderr
    assert not list(tmp_path.rglob("*.db"))


def test_no_password_is_written_down(shop, tmp_path, capsys):
    with RedisServer(tmp_path / "redis", "--requirepass", "secret") as redis:
        url = f"redis://:secret@127.0.0.1:{redis.port}/2"
        with Service(cwd=shop, NEXTPICK_STORE=url):
            read("orders.csv", store=url, **FIRST)
    assert "secret" not in Path("models/sources.json").read_text() + capsys.readouterr().out
    with pytest.raises(NextpickError, match=rf"{redis.port}/2.*NEXTPICK_STORE"):
        ShopMemory(Path("models")).find_store(None)


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("redis://me:p%40ss@host:1/0", "redis://host:1/0"),
        ("redis://:a/b?c@d@host", "redis://host"),
        ("rediss://host?ssl_password=x&db=2", "rediss://host?db=2"),
        ("redis://host?password=a@b", "redis://host"),
        ("unix:///run/redis.sock?db=1", "unix:///run/redis.sock?db=1"),
    ],
)
def test_passwords_in_urls(url, public):
    assert without_password(url) == public


def test_a_folder_from_before_sources_keeps_its_item_file_and_archive(shop):
    Path("old.csv").write_text(f"{','.join(COLUMNS)}\ncy,i1,2024-05-01T00:00:00.000Z,,,,e1\n")
    inputs = Inputs(InputOptions(logs=["orders.csv", "old.csv"], **FIRST), Path("models"))
    bundle = planted_bundle()
    bundle.manifest.card.reading = inputs.read()[1].public()
    ModelRepository(Path("models")).publish(bundle)
    log = read("orders.csv")
    assert (log.catalogue[0]["title"], log.user_ids) == ("Mug", ["ann", "bob", "cy"])


@pytest.mark.parametrize("words", [["train", "a.csv", "--out"], ["events"]])
def test_a_url_is_not_taken_for_a_folder(tmp_path, words):
    done = nextpick(*words, "https://me:secret@127.0.0.1/a.csv", cwd=tmp_path)
    assert "not a https:// URL" in done.stderr
    assert "secret" not in done.stderr
    assert not list(tmp_path.iterdir())
