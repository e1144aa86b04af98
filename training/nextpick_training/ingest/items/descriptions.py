"""Titles, categories, prices and other attributes, from the log and from the item file."""

import json
import math
import re
from ast import literal_eval
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection

from nextpick.arrays import Ints
from nextpick.data.items import Item
from nextpick.errors import NextpickError
from nextpick.options import MAX_ID_LENGTH
from nextpick_training.ingest import names
from nextpick_training.ingest.arrange import inherit
from nextpick_training.ingest.cells import ROUNDED_ID, clean_ids, clean_text, number_parser
from nextpick_training.ingest.columns import Columns
from nextpick_training.ingest.files.formats import explained, open_tables
from nextpick_training.ingest.files.table import Coded, File, Table
from nextpick_training.ingest.items.fields import ITEM_FILE, MOVIELENS_GENRES
from nextpick_training.ingest.options import ReadOptions
from nextpick_training.ingest.report import FileReading, Reading
from nextpick_training.ingest.tally import Tally

Descriptions = dict[str, dict[str, Any]]

IN_LOGS = ("title", "categories", "price")
LEAST_LISTED = 0.1
"""A catalogue with a smaller share of the log's items may be the wrong file."""
TOTALS = ("total", "totals", "grand total")
GENRES = MOVIELENS_GENRES.split()
U_ITEM_WIDTH = 5 + len(GENRES)
UNAVAILABLE = re.compile(
    "0+|f|false|n|no|non|nein|outofstock|soldout|unavailable|discontinued|archived|draft|inactive"
)


class Votes:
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
            values = _values(columns, role, {cell for _, cell, _ in found}, options)
            for item, (_, cell, count) in zip(items, found, strict=True):
                if values[cell]:
                    self._counts[item, role, values[cell]] += count

    def winners(self) -> Descriptions:
        described: Descriptions = defaultdict(dict)
        for item, role, value in sorted(self._counts, key=lambda key: (self._counts[key], key)):
            described[item][role] = _plain_json(value)
        return described


class Described(NamedTuple):
    """What is known of the items."""

    fields: Descriptions
    catalogue: frozenset[str]
    """The ids of the item file, and those added over HTTP."""
    unlisted: frozenset[str]
    """The log's ids that are unavailable because the catalogue lacks them."""
    item_file: FileReading | None


def describe_items(
    logged: Collection[str],
    votes: Votes,
    options: ReadOptions,
    db: DuckDBPyConnection,
    scratch: Path,
    added: Mapping[str, Item] = MappingProxyType({}),
) -> Described:
    """The item file wins over the logs, and items `added` over HTTP replace what either says."""
    fields, catalogue, reading = votes.winners(), frozenset(added), None
    if path := options.items:
        file = File(path.name, path, db, scratch, names.vocabulary(ITEM_FILE))
        with explained(path.name):
            table = open_tables(file, ReadOptions(encoding=options.encoding))[0]
            filed, reading = read_item_table(table, set(logged), options)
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


def read_item_table(
    table: Table, logged: Collection[str], options: ReadOptions
) -> tuple[Descriptions, FileReading]:
    """Describe the items of an item file. Of two rows for one item, the later wins."""
    if not table.header:
        raise NextpickError(f"{table.file.name} is empty. Export it again, or leave out --items.")
    count = table.load({f"c{place}": f"c{place}" for place in range(len(table.header))}, {})
    cells = [table.coded(f"c{place}") for place in range(len(table.header))]
    columns = _choose(table, cells, logged)
    ids = cells[columns.places["item"]]
    ids = Coded(ids.codes, _as_logged(ids.labels, logged))
    tally = Tally(columns, count)
    tally.skip(~np.any([column.where(clean_text) for column in cells], axis=0), "blank row")
    tally.skip(ids.where(lambda i: i.lower() in TOTALS and i not in logged), "total")
    tally.skip(ids.where(lambda i: not i), "no item")
    tally.reject(ids.where(ROUNDED_ID.fullmatch), "an id rounded by a spreadsheet")
    tally.reject(ids.where(lambda i: len(i) > MAX_ID_LENGTH), "too long an id")
    items = [ids.labels[code] for code in ids.codes[tally.kept].tolist()]
    described: Descriptions = {item: {} for item in items}
    products = _products(table, cells)
    for role, place in columns.places.items():
        if role != "item":
            values = _values(columns, role, cells[place].labels, options)
            codes = cells[place].codes.copy()
            if products is not None:
                inherit(codes, ~cells[place].where(clean_text), products)
            for item, code in zip(items, codes[tally.kept].tolist(), strict=True):
                if (value := values[cells[place].labels[code]]) not in (None, "", ()):
                    described[item][role] = _plain_json(value)
    if not table.named and len(cells) == U_ITEM_WIDTH:
        flags = np.stack([column.where("1".__eq__) for column in cells[-len(GENRES) :]], axis=1)
        for item, row in zip(items, flags[tally.kept], strict=True):
            described[item]["categories"] = [GENRES[place] for place in row.nonzero()[0]]
    return described, tally.report(options.max_rejected)


def _as_logged(cells: list[str], logged: Collection[str]) -> list[str]:
    """A column's ids, with the leading zeros that they have in the log and a spreadsheet drops."""
    ids = clean_ids(cells)
    padded = [i for i in set(logged).difference(ids) if i[0] == "0" and i.isdecimal()]
    shortened = Counter(i.lstrip("0") for i in padded)
    whole = {i.lstrip("0"): i for i in padded if shortened[i.lstrip("0")] == 1}
    return [whole.get(i, i) if i and i not in logged else i for i in ids]


def _products(table: Table, cells: list[Coded]) -> Ints | None:
    """Each row's handle, or -1. Shopify describes only the first of the variants that share one."""
    for place in Columns(table).find("handle"):
        return np.where(cells[place].where(clean_text), cells[place].codes, -1)
    return None


def _choose(table: Table, cells: list[Coded], logged: Collection[str]) -> Columns:
    """The id column is the one that shares most with the log. Spare columns are attributes."""
    columns = Columns(table)
    candidates = (columns.find(ITEM_FILE["item"]) or columns.free()) if table.named else [0]
    shared = {p: sum(i in logged for i in _as_logged(cells[p].labels, logged)) for p in candidates}
    place = max(shared, key=shared.__getitem__)
    if not shared[place]:
        raise NextpickError(
            f"{table.file.name} has none of the log's items, such as {min(logged)!r}. "
            "Give it a column named item that holds the same ids as the log."
        )
    columns.take("item", place, f"it has {shared[place]:,} of the log's items")
    if not table.named:
        roles = ("title",) if len(cells) == U_ITEM_WIDTH else ("title", "categories")
        for role, place in zip(roles, columns.free(), strict=False):
            columns.take(role, place, "by its place")
        return columns
    for role, wanted in ITEM_FILE.items():
        if role not in columns and (found := columns.find(wanted)):
            columns.take(role, found[0], "by its name")
    for place in columns.free():
        name = "_".join(re.findall(r"\w+", names.untyped(table.header[place]).casefold()))
        short = max(map(len, cells[place].labels), default=0) <= MAX_ID_LENGTH
        if short and name not in columns and not re.fullmatch(r"|index|unnamed_\d+", name):
            columns.take(name, place, "an attribute")
    return columns


def _values(
    columns: Columns, role: str, cells: Collection[str], options: ReadOptions
) -> dict[str, Any]:
    """What each cell of a column means. Lists are tuples here, so that they can be counted."""
    if role == "price":
        parse = number_parser(columns.table, cells, options)
        prices = {cell: parse(cell) for cell in cells}
        return {cell: None if p is None or math.isnan(p) else p for cell, p in prices.items()}
    texts = {cell: " ".join(clean_text(cell).split()) for cell in cells}
    if role == "available":
        gone = {t for t in texts.values() if t[:1] == "-" or UNAVAILABLE.fullmatch(names.plain(t))}
        return {cell: text not in gone if text else None for cell, text in texts.items()}
    if role == "categories":
        spaced = columns.choices[role].column.lower().endswith("token_seq")
        return {cell: _categories(text, spaced) for cell, text in texts.items()}
    return texts


def _categories(text: str, spaced: bool) -> tuple[str, ...]:
    """A JSON or Python list, or names between bars, semicolons, commas or `>`."""
    parts = text.split() if spaced else re.split("[|;>]" if re.search("[|;>]", text) else ",", text)
    if text.startswith("["):
        for parse in (literal_eval, json.loads):
            with suppress(ValueError, SyntaxError, TypeError):
                parts = [str(part) for part in parse(text) if part is not None]
    found = (part.strip()[:MAX_ID_LENGTH] for part in parts)
    return tuple(dict.fromkeys(part for part in found if part not in ("", "(no genres listed)")))


def _plain_json(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value
