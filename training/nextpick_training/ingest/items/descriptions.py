"""Titles, categories, prices and other attributes, from the log and from the item file."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from nextpick.data.items import Item
from nextpick.errors import NextpickError
from nextpick_training.ingest.cells import clean_ids
from nextpick_training.ingest.columns import Columns
from nextpick_training.ingest.items.item_file import ItemFile
from nextpick_training.ingest.items.rows import Descriptions
from nextpick_training.ingest.items.values import as_json, read_values
from nextpick_training.ingest.options import ReadOptions
from nextpick_training.ingest.report import FileReading, Reading

IN_LOGS = ("title", "categories", "price")
LEAST_LISTED = 0.1
"""A catalogue with a smaller share of the log's items may be the wrong file."""


class LoggedFields:
    """What the rows of the logs call each item. The commonest value wins."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str, Any]] = Counter()

    def add(self, columns: Columns, options: ReadOptions) -> None:
        for role in filter(columns.__contains__, IN_LOGS):
            table = columns.table
            found = table.select(
                f"{table.text('item')}, {role}, count(*)", "GROUP BY ALL"
            ).fetchall()
            items = clean_ids([item for item, _, _ in found])
            cells = {cell for _, cell, _ in found}
            values = read_values(table, columns.places[role], role, cells, options)
            for item, (_, cell, count) in zip(items, found, strict=True):
                if values[cell]:
                    self._counts[item, role, values[cell]] += count

    def prices(self) -> dict[str, Counter[float]]:
        """How many lines of each item have each price."""
        prices: dict[str, Counter[float]] = defaultdict(Counter)
        for (item, role, value), count in self._counts.items():
            if role == "price":
                prices[item][value] = count
        return prices

    def commonest(self) -> Descriptions:
        described: Descriptions = defaultdict(dict)
        for item, role, value in sorted(self._counts, key=lambda key: (self._counts[key], key)):
            described[item][role] = as_json(value)
        return described


class Described(NamedTuple):
    """What is known of the items."""

    fields: Descriptions
    catalogue: frozenset[str]
    """The ids of the item file, and those that the store has."""
    unlisted: frozenset[str]
    """The log's ids that are unavailable because the catalogue lacks them."""
    item_file: FileReading | None


def describe_items(
    logged: Collection[str],
    in_logs: LoggedFields,
    options: ReadOptions,
    db: DuckDBPyConnection,
    scratch: Path,
    added: Mapping[str, Item] = MappingProxyType({}),
) -> Described:
    """The item file wins over the logs, and the store's items replace what either says."""
    fields, catalogue, reading = in_logs.commonest(), frozenset(added), None
    if path := options.items:
        file = ItemFile(path, set(logged), options, db, scratch)
        if logged and not file.shared:
            raise NextpickError(
                f"{path.name} has none of the log's items, such as {min(logged)!r}. "
                "Give it a column named item that holds the same ids as the log."
            )
        filed, reading = {i: part[i] for part in file.parts() for i in part}, file.reading
        fields |= {item: fields.get(item, {}) | filed[item] for item in filed}
        catalogue = catalogue.union(filed)
    for item, given in added.items():
        fields[item] = {name: value for name, value in given.items() if value is not None}
    hides = reading and options.other_items != "list"
    unlisted = frozenset(logged if hides else ()) - catalogue
    fields |= {item: fields.get(item, {}) | {"available": False} for item in unlisted}
    return Described(fields, catalogue, unlisted, reading)


def check_match(reading: Reading, options: ReadOptions) -> None:
    """Ask before hiding most of the log, unless the catalogue just looks like its current part."""
    if options.other_items or not reading.item_file:
        return
    shared = reading.items - reading.unlisted_items
    current_part = shared >= max(reading.items_without_events, reading.items * LEAST_LISTED)
    if reading.unlisted_events > reading.events / 2 and not current_part:
        raise NextpickError(
            f"{reading.item_file.name} has only {shared:,} of the log's {reading.items:,} items in "
            f"its column {reading.item_file.columns['item'].column!r}, which leaves "
            f"{reading.unlisted_events / reading.events:.0%} of the events on items that cannot be "
            "listed. Do both files write ids alike? If they do, pass --other-items hide to list "
            "only the item file's items, or --other-items list to list the log's too."
        )
