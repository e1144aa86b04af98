"""A table whose rows are Segment's or GA4's nested events, as a table with a row for each product.

The nested fields are cells of JSON, whether the table came from JSON, Parquet, CSV or a database.
"""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import orjson

from nextpick.data import trackers
from nextpick.data.trackers import Line, Message
from nextpick_training.ingest import names
from nextpick_training.ingest.files.table import SAMPLE_ROWS, Table


class Tracker(NamedTuple):
    name: str
    signs: tuple[str, ...]
    """A table is of this format if it has all the columns of one of these."""
    flat: str
    nested: str
    """The fields that are read: those that hold text, and those that hold JSON."""
    ids: Sequence[str]
    lines: Callable[[Message, Sequence[str]], Iterable[Line]]
    header: str
    """What it calls each field of a `Line`."""


TRACKERS = (
    Tracker(
        "Segment",
        ("properties userid", "properties anonymousid", "type messageid", "batch"),
        "type event messageId userId anonymousId timestamp originalTimestamp receivedAt sentAt",
        "properties batch",
        trackers.SEGMENT_IDS,
        trackers.segment_lines,
        "userId anonymousId product_id timestamp event order_id quantity name category price",
    ),
    Tracker(
        "GA4",
        ("eventname items", "eventname eventparams"),
        "event_name event_timestamp user_id user_pseudo_id",
        "items ecommerce",
        trackers.GA4_IDS,
        trackers.ga4_lines,
        "user_id user_pseudo_id item_id event_timestamp event_name transaction_id quantity "
        "item_name item_category price",
    ),
)
_ITEM_NAMES = names.vocabulary({"item": f"{names.LOG['item']} {names.ITEM_NAMES}"})
_ENVELOPE = {"batch", "context", "integrations", "sentat", "writekey", "messageid", "timestamp"}
"""What a batch call has. Beside anything else, a column `batch` may mean a lot of goods."""
_BLANK = Line(*[""] * len(Line._fields))


@dataclass(kw_only=True)
class NestedTable(Table):
    tracker: Tracker
    events: Table
    """The table that this one was made from."""

    def lines(self, rows: Sequence[int]) -> list[int]:
        origins = self.file.db.sql(f"SELECT origin FROM {self.source}").fetchnumpy()["origin"]
        return self.events.lines(origins[list(rows)].tolist())

    def record_lines(self, records: Sequence[int]) -> list[int]:
        return self.events.record_lines(records)


def unnested(events: Table, item_field: str | None) -> Table:
    """Any other table is returned as it is. `item_field` is the product's field with its id."""
    if not (tracker := _recognise(events, item_field)):
        return events
    header, left_out = tracker.header.split(), Counter[str]()
    ids = [item_field.rpartition(".")[2]] if item_field else tracker.ids
    header[Line._fields.index("item")] = item_field or ids[0]
    copy, sample = events.file.blank_copy(), list[list[str]]()
    with copy.path.open("w", encoding="utf-8", newline="") as text:
        write = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow
        for origin, line in _lines(events, tracker, ids, left_out):
            write((origin, *line))
            if len(sample) < SAMPLE_ROWS:
                sample.append(list(line))
    columns = ", ".join(f"c{place}: 'TEXT'" for place in range(len(header)))
    source = f"""read_csv({copy.pattern}, auto_detect = false, header = false, quote = '"',
        escape = '"', allow_quoted_nulls = false, columns = {{origin: 'BIGINT', {columns}}})"""
    table = NestedTable(events.file, header, sample, source, tracker=tracker, events=events)
    return replace(table, malformed=events.malformed, left_out=left_out)


def _recognise(table: Table, item_field: str | None) -> Tracker | None:
    """A table that has a column of items is a flat one, whatever else it has."""
    present = set(map(names.plain, table.header))
    flat = _ITEM_NAMES | {names.plain(item_field or "item")}
    if any(flat & (names.spellings(name) | names.endings(name)) for name in table.header):
        return None
    if item_field and item_field.isdecimal():
        return None
    if "batch" in present and not present <= _ENVELOPE:
        present.remove("batch")
    found = (t for t in TRACKERS for sign in t.signs if present.issuperset(sign.split()))
    return next(found, None)


def _lines(
    events: Table, tracker: Tracker, ids: Sequence[str], left_out: Counter[str]
) -> Iterator[tuple[int, Line]]:
    """Each line, with the row that it is from. A row that cannot be read gives a blank line."""
    seen = set[int]()
    for origin, row in enumerate(_rows(events, tracker)):
        if not row:
            yield origin, _BLANK
            continue
        for message in trackers.segment_messages(row):
            if not (lines := list(tracker.lines(message, ids))):
                left_out["about no item"] += 1
            elif (name := trackers.text(message, "messageId")) and hash(name) in seen:
                left_out["repeated messageId"] += 1
            else:
                seen.add(hash(name))
                yield from ((origin, line) for line in lines)


def _rows(events: Table, tracker: Tracker) -> Iterator[dict[str, Any] | None]:
    """The filled fields of each row, or None if its JSON is broken."""
    places = {names.plain(name): place for place, name in enumerate(events.header)}
    nested = tracker.nested.split()
    fields = [name for name in (*tracker.flat.split(), *nested) if names.plain(name) in places]
    events.load({name: f"c{places[names.plain(name)]}" for name in fields}, {})
    loaded = events.file.db.execute(f"FROM {events.loaded}")
    while batch := loaded.fetchmany(1000):
        for cells in batch:
            row = None
            with suppress(orjson.JSONDecodeError):
                filled = ((name, cell) for name, cell in zip(fields, cells, strict=True) if cell)
                row = {name: orjson.loads(c) if name in nested else c for name, c in filled}
            yield row
    events.file.db.execute(f"DROP TABLE {events.loaded}")
