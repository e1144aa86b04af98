"""Writing the store's log to a file that `train` reads, a page at a time."""

import asyncio
import csv
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from hashlib import blake2b
from itertools import batched, chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
from filelock import FileLock

from nextpick.data.events import Weights
from nextpick.data.items import Item
from nextpick.data.owners import Owners
from nextpick.data.tables import Rows, read_table, write_table
from nextpick.disk import scratch_folder
from nextpick.errors import NextpickError
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.storage import open_store, records, tail
from nextpick_service.storage.base import EVENT, LOG, PAGE, TRIMMED, Record, Store, StoreError
from nextpick_service.storage.records import EventRecord

COLUMNS = dict.fromkeys(EventRecord._fields, str) | {"value": float}
DIGEST = np.dtype("S12")
"""All that stays in memory of an event of the log."""

log = logging.getLogger("nextpick")


class Archived(NamedTuple):
    """How many events the file now holds, and how many were removed from the store."""

    events: int
    trimmed: int


class Snapshot(NamedTuple):
    """What a training needs to know of the store, beside the events of its log."""

    events: int
    """How many were written."""
    owners: Owners
    """Every erasure and merge."""
    revision: int
    """Every erasure up to this revision is in `owners`."""
    feed_time: float
    described: Callable[[bool], Mapping[str, Item]]
    """The items of the API and, if given True, of the feed."""
    archives: Mapping[str, int]
    """The absolute path of each file that events were moved to, and the revision of that move."""


def snapshot(store: str, path: Path) -> Snapshot:
    """Write the store's log to a new Parquet file, as an archive. The store is left as it is."""

    async def run(scratch: Path) -> Snapshot:
        async with open_store(store) as opened:
            mirror, owners = await _read_state(opened)
            count = await _write(opened, owners, (), path, scratch)
        items = mirror.feed.time, mirror.described
        return Snapshot(count, owners, mirror.revision, *items, mirror.archives())

    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(path.parent) as scratch:
        return asyncio.run(run(scratch))


def archive_events(
    store: str,
    path: Path,
    *,
    trim: bool = False,
    weights: Weights | None = None,
    fresh: bool = False,
) -> Archived:
    """Add the log to the CSV or Parquet file at `path`, each event once.

    The file keeps what it held, except the events of erased users. With `trim`, what is then
    on disk is removed from the store, which first notes where it went, and sets aside the latest
    events that count by the served model's `weights`. A missing file that events were moved to
    is an error, unless it is to start `fresh`.
    """
    return asyncio.run(_archive(store, path.resolve(), trim, weights or Weights(), fresh))


def missing_archive(path: Path) -> NextpickError:
    return NextpickError(
        f"The archive {path} is missing, and a new one would lack its events. Put it back, or "
        "name its new place. If it is gone for good, start it again with --fresh."
    )


async def _archive(address: str, path: Path, trim: bool, weights: Weights, fresh: bool) -> Archived:
    async with open_store(address) as store:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")), scratch_folder(path.parent) as scratch:
            mirror, owners = await _read_state(store)
            if str(path) in mirror.archives() and not (fresh or path.exists()):
                raise missing_archive(path)
            count, trimmed = await _write(store, owners, _read(path), path, scratch), 0
            for places in _load(scratch / "places") if trim else ():
                if not trimmed:
                    await mirror.note_archive(str(path))
                    await _set_aside(store, weights, scratch)
                await store.drop(places)
                trimmed += len(places)
            if trimmed:  # An erasure may have passed before its events were set aside.
                await tail.purge(store, TRIMMED, (await _read_state(store))[1])
        return Archived(count, trimmed)


async def _set_aside(store: Store, weights: Weights, scratch: Path) -> None:
    """Copy the log's tail, oldest first, to where a new worker finds it after the trim."""
    files: list[Path] = []
    async for page in tail.Tail(store, weights).pages(LOG, {}, await store.ends([LOG])):
        if page.rows:
            files.append(scratch / f"page{len(files)}")
            files[-1].write_bytes(orjson.dumps([(user, r.decode()) for user, r in page.rows]))
    try:
        for rows in chain(*map(_load, reversed(files))):
            kept = [Record(EVENT, user, value.encode()) for user, value in rows]
            await store.push(TRIMMED, kept, tail.MOST_TAKEN)
    except StoreError as error:  # A full store is what a trim is for.
        log.warning("A restart before the next training will count less of the crowd. %s", error)


async def _read_state(store: Store) -> tuple[Mirror, Owners]:
    mirror = Mirror(store)
    await mirror.refresh()
    merges = [merge async for merge in store.merges()]
    return mirror, Owners(mirror.erasure_times(mirror.erasures), merges)


async def _write(
    store: Store, owners: Owners, archived: Iterable[EventRecord], path: Path, scratch: Path
) -> int:
    """Write the archived events and the log's to `path`, and the log's places to `scratch`."""
    digests = bytearray(b"\xff" * DIGEST.itemsize)  # So that every search lands on one.
    with (scratch / "rows").open("wb") as rows_file, (scratch / "places").open("wb") as places_file:
        async for page in store.log():
            if page := [record for record in page if record.kind == EVENT]:
                rows = list(_rows((records.decode_event(r.user, r.value) for r in page), owners))
                digests += _digests(rows)
                rows_file.write(orjson.dumps(rows) + b"\n")
                places_file.write(orjson.dumps([record.place for record in page]) + b"\n")
    pages = chain(batched(_rows(archived, owners), PAGE), _load(scratch / "rows"))
    return write_table(path, COLUMNS, _each_once(pages, digests))


def _rows(events: Iterable[EventRecord], owners: Owners) -> Iterator[Sequence[Any]]:
    """The events that are not erased, under their present owners. A guest's line has no user."""
    for user, item, time, *rest in events:
        if user not in owners:
            yield user or None, item, records.iso(time), *rest
        elif owner := owners.recorded_as(user, time):
            yield owner, item, records.iso(time), *rest


def _each_once(pages: Iterable[Sequence[Sequence[Any]]], digests: bytearray) -> Rows:
    """Leave out all but the first row of each event that has one of the `digests`."""
    logged = np.frombuffer(digests, DIGEST)
    logged.sort()
    written = bytearray(len(logged))
    for rows in pages:
        wanted = np.frombuffer(_digests(rows), DIGEST)
        places = logged.searchsorted(wanted)
        places[logged[places] != wanted] = -1
        for row, place in zip(rows, places.tolist(), strict=True):
            if place < 0 or not written[place]:
                written[place] = True
                yield row


def _digests(rows: Rows) -> bytes:
    """An event is known by its user, item and id."""
    names = (orjson.dumps((row[0], row[1], row[-1])) for row in rows)
    return b"".join(blake2b(name, digest_size=DIGEST.itemsize).digest() for name in names)


def _load(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        yield from map(orjson.loads, file)


def _read(path: Path) -> Iterator[EventRecord]:
    """The events of an earlier archive, if there is one."""
    if not path.exists():
        return
    rows = read_table(path)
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
