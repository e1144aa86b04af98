"""Logs and item files in a real PostgreSQL."""

import sys
from urllib.parse import quote_plus

import pytest

from nextpick_cli.inputs import InputOptions, Inputs
from nextpick_cli.remote import SourceOptions, fetched
from nextpick_training.ingest import read_log
from tests.support import servers

SHOP = """
CREATE SCHEMA "Sales";
CREATE TABLE "Sales".orders AS SELECT n / 3 AS order_id, 'c' || n / 30 AS customer_id,
    lpad((n % 7)::text, 3, '0') AS sku, 1 + n % 2 AS quantity,
    timestamptz '2024-02-01 12:00+01' + n / 3 * interval '1 minute' AS created_at
    FROM generate_series(0, 2999) n;
CREATE TABLE products (sku text, title text, categories text[], price numeric, available bool);
INSERT INTO products VALUES ('001', E'Crème, "fraîche"', '{Food,"Milk, cream"}', 2.5, false);
CREATE SEQUENCE counter;
ALTER DATABASE postgres SET DateStyle = 'SQL, DMY';
ALTER DATABASE postgres SET TimeZone = 'Asia/Kolkata';
ALTER DATABASE postgres SET client_encoding = LATIN1;
"""
ORDERS = 'table="Sales".orders'


@pytest.fixture(scope="module")
def port():
    with servers.postgres() as db:
        db.execute(SHOP)
        yield db.info.port


def url(port, what=ORDERS, login=f"shop:{servers.ESCAPED}"):
    return f"postgresql://{login}@127.0.0.1:{port}/postgres?{what}"


def test_a_table_is_read_as_a_file_is_whatever_the_servers_settings(port):
    options = SourceOptions(items=url(port, "table=products"), other_items="list")
    with fetched([SourceOptions(items=url(port)).items], options) as files:
        log, reading = read_log(*files)
    assert (reading.events, reading.users, reading.orders) == (3000, 100, 1000)
    assert (reading.first, reading.files[0].name) == ("2024-02-01T11:00:00+00:00", "Sales.orders")
    assert log.catalogue[log.item_ids.index("001")] == {
        "title": 'Crème, "fraîche"',
        "categories": ["Food", "Milk, cream"],
        "price": 2.5,
        "available": False,
    }


@pytest.mark.parametrize("written", [str, quote_plus])
def test_a_query(port, inspect, written):
    sql = """SELECT *, sku FROM "Sales".orders WHERE customer_id LIKE 'c1%' AND order_id & 1 = 0;"""
    reading = inspect(url(port, f"query={written(sql)}"), "--item-col", 3)
    assert (reading["events"], reading["users"], reading["files"][0]["name"]) == (165, 11, "query")


def test_the_next_training_has_the_url_but_not_its_password(port, tmp_path, monkeypatch, capsys):
    def train(*logs, **flags):
        inputs = Inputs(InputOptions(logs=logs, store="none", **flags), tmp_path)
        reading = inputs.read()[1]
        inputs.remember()
        return reading

    first = train(url(port), items=url(port, "table=products"), other_items="list")
    kept = (tmp_path / "sources.json").read_text()
    assert "hunter2" not in f"{kept} {first.public()} {capsys.readouterr()}"
    monkeypatch.setenv("PGPASSWORD", servers.PASSWORD)
    assert train() == first


def test_the_usual_credentials(port, inspect, monkeypatch, tmp_path):
    monkeypatch.setenv("PGPASSFILE", str(tmp_path / "none"))
    monkeypatch.delenv("PGPASSWORD", raising=False)
    assert "PGPASSWORD" in inspect(url(port, login="shop"))
    monkeypatch.setenv("PGPASSWORD", servers.PASSWORD)
    assert inspect(url(port, login="shop"))["events"] == 3000
    assert "authentication failed" in inspect(url(port, login="shop:hunter2%zz"))


@pytest.mark.parametrize(
    ("what", "said"),
    [
        ("sslmode=disable", "?table=NAME"),
        ("table=nothing", '"nothing" does not exist'),
        ("table=products;DROP TABLE products", "invalid name"),
        ("query=SELECT nextval('counter') AS item", "read-only transaction"),
        ("query=SELECT 1 / (2000 - n) AS item FROM generate_series(1, 3000) n", "division by zero"),
        ("table=products&colour=red", "colour"),
    ],
)
def test_mistakes_are_named(port, inspect, what, said):
    assert said in inspect(url(port, what))


def test_a_broken_connection_is_no_smaller_log(port, inspect):
    with servers.Relay(port, limit=50_000) as relay:
        assert "Cannot read postgresql://shop@" in inspect(url(relay.port))


def test_a_missing_driver_names_its_extra(inspect, monkeypatch):
    monkeypatch.delitem(sys.modules, "nextpick.remote.postgres", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert 'pip install ".[postgres]"' in inspect(url(1))
