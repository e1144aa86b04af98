"""`nextpick export` writes the lists that the service gives."""

import shutil
from collections import defaultdict
from contextlib import chdir

import duckdb
import pytest

from nextpick.data.tables import write_table
from nextpick.ranking.kinds import KINDS
from nextpick_cli.main import main
from tests.support.bundles import publish_planted
from tests.support.lists import ask
from tests.support.processes import nextpick


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    publish_planted(folder, items=300)
    return folder


@pytest.fixture
def models(planted, tmp_path_factory):
    """A copy for each test, since a models folder remembers the store that served it."""
    return shutil.copytree(planted, tmp_path_factory.mktemp("shop") / "models")


def export(folder, models, *flags, name="lists.csv"):
    """Each user's or item's list, best first."""
    with chdir(folder):
        assert main(["export", name, "--models", str(models), *map(str, flags)]) == 0
    return read(folder / name)


def read(file):
    lists = defaultdict(list)
    for owner, rank, item, *_ in duckdb.sql(f"FROM '{file}'").fetchall():
        lists[owner].append(item)
        assert rank == len(lists[owner])
    return lists


def test_without_a_store(tmp_path, models):
    lists = export(tmp_path, models, "--n", "3", "--category", "lamp", name="lists.parquet")
    assert list(lists) == [f"u{k}" for k in range(20)]
    assert {tuple(int(item[1:]) % 5 for item in items) for items in lists.values()} == {(2, 2, 2)}
    assert [file.name for file in tmp_path.iterdir()] == ["lists.parquet"]


def test_lists_obey_the_store(tmp_path, models, store, serve):
    service = serve("--models", models, "--store", store)
    service.click("u0", "i1", "i6")
    service.click("newcomer", "i2")
    service.json("DELETE", "/users/u1")
    withdrawn = service.items("/recommend/u2")[0]
    service.json("PATCH", f"/items/{withdrawn}", {"available": False})
    service.json("PUT", "/items/fresh", {"title": "Lamp model 7", "categories": ["lamp"]})

    users = export(tmp_path, models, "--store", store)
    assert users.keys() == {f"u{k}" for k in range(20)} - {"u1"} | {"newcomer"}
    assert all(items == service.items(f"/recommend/{user}") for user, items in users.items())
    for kind in ("similar", "bought-together"):
        lists = export(tmp_path, models, "--store", store, "--lists", kind)
        assert len(lists) == 301
        assert not any(withdrawn in items for items in lists.values())
        assert all(lists[i] == service.items(f"/items/{i}/{kind}") for i in ("i7", "i299", "fresh"))


def test_every_kind_for_a_file_of_users(tmp_path, models, serve, capsys, monkeypatch):
    service = serve("--models", models)
    service.click("u0", "i1", "i6", type="purchase")
    service.click("newcomer", "i7")
    service.json("DELETE", "/users/u1")
    (tmp_path / "campaign.csv").write_text("Name;Customer ID\nA;u0\nB;u1\nC;newcomer\nD;stranger\n")
    monkeypatch.chdir(tmp_path)
    for name, kind in KINDS.items():
        flags = ["--item", "i11"] if kind.subject not in ("user", None) else []
        flags += ["--lists", name, "--users", "campaign.csv", "--max-price", "200", "--repeats"]
        assert main(["export", "--models", str(models), *flags]) == 0
        assert "of 4 users were erased" in capsys.readouterr().out
        options = {"max_price": 200, "repeats": True}
        served = {
            u: ask(service, name, u, "i11", **options) for u in ("u0", "newcomer", "stranger")
        }
        expected = {user: [p["item"] for p in found["items"]] for user, found in served.items()}
        assert read(tmp_path / "lists.csv") == {u: items for u, items in expected.items() if items}


def test_lists_without_a_user_and_reasons(tmp_path, models, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ["export", "--models", str(models), "--n", "2"]
    assert main([*command, "--lists", "trending", "--attribute", "colour:blue"]) == 0
    assert read(tmp_path / "lists.csv") == {None: ["i1", "i3"]}
    assert main([*command, "--lists", "similar", "--item", "i3", "--reasons"]) == 0
    assert (
        duckdb.sql("SELECT for_item, reason_item FROM 'lists.csv'").fetchall() == [("i3",) * 2] * 2
    )
    assert main([*command, "--lists", "users"]) == 0
    assert len(read(tmp_path / "lists.csv")) == 20


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--lists rank", "needs --item"),
        ("--item i1", "takes no --item"),
        ("--lists similar --item nothing", "no item 'nothing'"),
        ("--attribute size:M", "No item has an attribute 'size'"),
        ("--users nobody.txt", "nobody.txt: No such file"),
    ],
)
def test_bad_flags_are_refused(tmp_path, models, monkeypatch, capsys, flags, cause):
    monkeypatch.chdir(tmp_path)
    assert main(["export", "--models", str(models), *flags.split()]) == 1
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_an_erased_user_is_left_out_by_default(tmp_path, models, serve):
    serve("--models", models).json("DELETE", "/users/u1")
    assert {f"u{k}" for k in range(20)} - export(tmp_path, models).keys() == {"u1"}


@pytest.mark.parametrize("name", ["mine.csv", "mine.parquet"])
def test_only_an_earlier_export_is_overwritten(tmp_path, models, name):
    write_table(tmp_path / name, {"user": str, "item": str}, [("ann", "mug")])
    before = (tmp_path / name).read_bytes()
    refused = nextpick("export", name, "--models", models, cwd=tmp_path)
    assert "not an earlier export" in refused.stderr
    assert (tmp_path / name).read_bytes() == before
    (tmp_path / name).unlink()
    assert export(tmp_path, models, name=name) == export(tmp_path, models, name=name)


def test_a_misspelt_store_is_refused(tmp_path, models):
    done = nextpick("export", "--models", models, "--store", "typo.db", cwd=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "no store at typo.db" in done.stderr
