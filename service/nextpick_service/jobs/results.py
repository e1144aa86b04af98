"""What placements leave in the store, for other programs: raw records, and the models they name."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import orjson
from filelock import FileLock

from nextpick.data.owners import Owners
from nextpick.data.tables import read_table, write_table
from nextpick.errors import NextpickError
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.storage import open_store
from nextpick_service.storage.base import INBOX, LISTS, OUTCOMES, Store
from nextpick_service.storage.outcomes import Outcome, Served, versions_named

type Row = Sequence[Any]


class Table(NamedTuple):
    """A row is a user, a time, then the `columns`, of which the first `identity` tell it apart."""

    name: str
    columns: Mapping[str, type]
    identity: int


def _text(names: str) -> dict[str, type]:
    return dict.fromkeys(names.split(), str)


LISTED = Table("lists", _text("list_id placement experiment arm model items"), 1)
CLICKS = Table("clicks", _text("id item list_id placement"), 2)
ORDERS = Table("orders", _text("id item kind order") | {"quantity": float, "price": float}, 3)


class Exported(NamedTuple):
    """`gap` is true if the store no longer had anything that the file held."""

    path: Path
    rows: int
    gap: bool


def named_versions(store: str) -> set[str]:
    """The model versions that placements and running experiments need, so must not be pruned."""

    async def run() -> set[str]:
        async with open_store(store) as opened:
            mirror = Mirror(opened)
            await mirror.refresh()
            return versions_named(mirror.values)

    return asyncio.run(run())


def export_results(store: str, folder: Path) -> list[Exported]:
    """Add the store's lists, clicks and order lines to a Parquet file each, every one once.

    Rows are written under their present owners, and those of erased users are left out.
    """

    async def read() -> tuple[dict[str, list[Row]], Owners]:
        async with open_store(store) as opened:
            rows, mirror = await _rows(opened), Mirror(opened)
            merges = [merge async for merge in opened.merges()]
            await mirror.refresh()
            return rows, Owners(mirror.erasure_times(mirror.erasures), merges)

    rows, owners = asyncio.run(read())
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".results.lock"):
        return [_add(folder, table, rows[table.name], owners) for table in (LISTED, CLICKS, ORDERS)]


async def _rows(store: Store) -> dict[str, list[Row]]:
    """The inbox is read first, since its records move on to the outcomes."""
    rows: dict[str, list[Row]] = {table.name: [] for table in (LISTED, CLICKS, ORDERS)}
    for stream in (INBOX, OUTCOMES, LISTS):
        async for page in store.log(stream):
            for record in page:
                fields = orjson.loads(record.value)
                who = record.user, fields[1]
                if stream == LISTS:
                    served = Served(*fields)
                    items = orjson.dumps(served.items).decode()
                    rows[LISTED.name].append((*who, served.list_id, *served[2:-1], items))
                elif fields[0] == "click":
                    rows[CLICKS.name].append((*who, *Outcome(*fields)[2:6]))
                elif fields[0] in ("purchase", "refund"):
                    line = Outcome(*fields)
                    rows[ORDERS.name].append((*who, line.id, line.item, line.kind, *line[-3:]))
    return rows


def _add(folder: Path, table: Table, stored: list[Row], owners: Owners) -> Exported:
    path, columns = (
        folder / f"{table.name}.parquet",
        {"user": str, "time": datetime, **table.columns},
    )
    new = {_key(table, row): row for row in _owned(reversed(stored), owners)}
    overlaps = set[bool]()

    def rows() -> Iterator[Row]:
        for row in _owned(_read(path, list(columns)), owners):
            overlaps.add(new.pop(_key(table, row), None) is not None)
            yield row
        yield from sorted(new.values(), key=lambda row: row[1])

    dated = ((u, datetime.fromtimestamp(t, UTC).replace(tzinfo=None), *r) for u, t, *r in rows())
    count = write_table(path, columns, dated)
    return Exported(path, count, overlaps == {False} and bool(new))


def _key(table: Table, row: Row) -> tuple[Any, ...]:
    return row[0], *row[2 : 2 + table.identity]


def _owned(rows: Iterable[Row], owners: Owners) -> Iterator[Row]:
    for user, time, *rest in rows:
        if user not in owners:
            yield user or None, time, *rest
        elif owner := owners.recorded_as(user, time):
            yield owner, time, *rest


def _read(path: Path, header: list[str]) -> Iterator[Row]:
    """The rows of an earlier export, if there is one."""
    try:
        rows: Iterator[Row] = read_table(path) if path.exists() else iter([header])
        if list(next(rows)) != header:
            raise ValueError("its columns are not an export's")
        for user, time, *rest in rows:
            yield user, time.replace(tzinfo=UTC).timestamp(), *rest
    except ValueError as error:
        raise NextpickError(
            f"{path} exists and cannot be added to: {error}. It is unchanged. Give another folder."
        ) from None
