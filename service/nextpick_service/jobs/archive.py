"""Writing the store's log to a file that `train` reads."""

import asyncio
import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from nextpick.data import owners as shared
from nextpick.data.items import ItemChange
from nextpick.data.tables import FORMULA, Rows, parquet_source, write_table
from nextpick.errors import NextpickError
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.storage import open_store, records
from nextpick_service.storage.base import PAGE, Entry
from nextpick_service.storage.records import EventRecord, Merge

COLUMNS = dict.fromkeys(EventRecord._fields, str) | {"value": float}


class Archived(NamedTuple):
    events: int
    """How many the file now holds."""
    trimmed: int
    erased: dict[str, float]
    """Each erased user, and the epoch seconds up to which their events must not be used."""


class Snapshot(NamedTuple):
    """What a training needs to know of the store, beside the events of its log."""

    events: int
    """How many were written."""
    owners: shared.Owners
    """Every erasure and merge."""
    revision: int
    """Every erasure up to this revision is in `owners`."""
    items: Mapping[str, ItemChange]
    archives: Mapping[str, int]
    """The absolute path of each file that events were moved to, and the revision of that move."""


def snapshot(store: str, path: Path) -> Snapshot:
    """Write the store's log to a new Parquet file, as an archive. The store is left as it is."""
    return asyncio.run(_snapshot(store, path))


async def _snapshot(address: str, path: Path) -> Snapshot:
    async with open_store(address) as store:
        start = records.now()
        entries = [entry async for page in store.log() for entry in page]
        changes = Mirror(store)
        await changes.refresh()
    entries, merges = _settled(entries, start)
    count = write_table(path, COLUMNS, _rows(iter(()), entries, Owners(merges, changes)))
    erasures = {user: [time] for user, time in changes.erased.items()}
    owners = shared.Owners(erasures, (shared.Merge(*merge) for merge in merges))
    return Snapshot(count, owners, changes.revision, changes.items, {})


def archive_events(store: str, path: Path, *, trim: bool = False) -> Archived:
    """Add the log to the CSV or Parquet file at `path`, each event once.

    The file keeps what it held, except the events of erased users. With `trim`, what is then
    on disk is removed from the store.
    """
    return asyncio.run(_archive(store, path, trim))


async def _archive(address: str, path: Path, trim: bool) -> Archived:
    async with open_store(address) as store:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            start = records.now()
            entries = [entry async for page in store.log() for entry in page]
            changes = Mirror(store)
            await changes.refresh()
            entries, merges = _settled(entries, start)
            rows = _rows(_read(path), entries, Owners(merges, changes))
            count = write_table(path, COLUMNS, rows)
        if trim:
            for first in range(0, len(entries), PAGE):
                await store.drop(entries[first : first + PAGE])
        return Archived(count, len(entries) if trim else 0, changes.erased)


def _settled(entries: Sequence[Entry], start: float) -> tuple[list[Entry], list[Merge]]:
    """Leave out merges made since `start`: their visitors' events may not all have been read.

    The other merges go last, so that a trim which stops halfway leaves them for the events left.
    """
    events, merges = [], {}
    for entry in entries:
        if isinstance(said := records.decode(entry), EventRecord):
            events.append(entry)
        elif said.time <= start:
            merges[entry] = said
    return [*events, *merges], list(merges.values())


class Owners:
    """Whose an event is, after merges and erasures."""

    def __init__(self, merges: Sequence[Merge], changes: Mirror) -> None:
        self._changes = changes
        self._merges = defaultdict(list)
        for merge in sorted(merges, key=lambda merge: merge.time):
            self._merges[merge.visitor].append(merge)

    def of(self, event: EventRecord) -> str | None:
        user, since, followed = event.user, event.time, []
        while not self._changes.erases(user, event.time):
            later = (m for m in self._merges.get(user, ()) if m.time >= since and m not in followed)
            if not (merge := next(later, None)):
                return user
            user, since = merge.user, merge.time
            followed.append(merge)
        return None


def _rows(old: Iterator[EventRecord], entries: Sequence[Entry], owners: Owners) -> Rows:
    """The archive's events, then those of the log that it lacks."""

    def new() -> Iterator[EventRecord]:
        return (said for said in map(records.decode, entries) if isinstance(said, EventRecord))

    written = {(owners.of(event), event.item, event.id): False for event in new()}
    for event in chain(old, new()):
        key = (user := owners.of(event)), event.item, event.id
        if user and not written.get(key):
            if key in written:
                written[key] = True
            yield user, event.item, records.iso(event.time), *event[3:]


def _read(path: Path) -> Iterator[EventRecord]:
    """The events of an earlier archive, if there is one."""
    if not path.exists():
        return
    rows = _parquet_rows(path) if path.suffix.lower() == ".parquet" else _csv_rows(path)
    try:
        if tuple(next(rows, EventRecord._fields)) != EventRecord._fields:
            raise ValueError("its columns are not an archive's")
        for user, item, time, kind, order, value, name in rows:
            when = datetime.fromisoformat(time).timestamp()
            yield EventRecord(
                user, item, when, kind, order, None if value is None else float(value), name
            )
    except (ValueError, TypeError, csv.Error) as error:
        raise NextpickError(
            f"{path} exists and cannot be added to: {error}. It is unchanged. Give another name."
        ) from None


def _csv_rows(path: Path) -> Iterator[Sequence[Any]]:
    guarded = re.compile("'" + FORMULA).match
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.reader(file):
            yield [cell[1:] if guarded(cell) else cell or None for cell in row]


def _parquet_rows(path: Path) -> Iterator[Sequence[Any]]:
    import duckdb  # Slow to import.

    try:
        with duckdb.connect() as db:
            table = db.execute(f"FROM {parquet_source(path)}")
            yield [column[0] for column in table.description]
            while rows := table.fetchmany(PAGE):
                yield from rows
    except duckdb.Error as error:
        raise ValueError("it is not a Parquet file") from error
