"""Read an item file: choose its columns, join its rows to the log's ids, and describe each item."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np

from nextpick.errors import NextpickError
from nextpick.options import MAX_ID_LENGTH
from nextpick_training.ingest.cells import ROUNDED_ID, clean_ids, clean_text
from nextpick_training.ingest.columns import Columns
from nextpick_training.ingest.files.table import Coded, Table
from nextpick_training.ingest.items.exports import WOOCOMMERCE
from nextpick_training.ingest.items.fields import EXPORT_NAMES, ITEM_FILE, MOVIELENS_GENRES, SKUS
from nextpick_training.ingest.items.sheet import OPTION, Sheet, attribute_name, by_row
from nextpick_training.ingest.items.values import as_json, read_values
from nextpick_training.ingest.names import plain
from nextpick_training.ingest.options import ReadOptions
from nextpick_training.ingest.report import Choice, FileReading
from nextpick_training.ingest.tally import Tally

type Descriptions = dict[str, dict[str, Any]]

OPTIONS = "(options)"
"""Stands for the columns of options. No attribute can have this name."""
TOTALS = ("total", "totals", "grand total")
GENRES = MOVIELENS_GENRES.split()
U_ITEM_WIDTH = 5 + len(GENRES)
_MONEY = re.compile(r"\D?\d+[.,]\d\d?")


def read_item_table(
    table: Table, logged: Collection[str], options: ReadOptions
) -> tuple[Descriptions, FileReading]:
    """Describe the items of an item file, and say how it was read."""
    if not table.header:
        raise NextpickError(f"{table.file.name} is empty. Export it again, or leave out --items.")
    return _ItemReader(Sheet(table), logged, options).read()


class _ItemReader:
    def __init__(self, sheet: Sheet, logged: Collection[str], options: ReadOptions) -> None:
        self.sheet, self.table, self.logged, self.options = sheet, sheet.table, logged, options
        self.columns = Columns(sheet.table)
        self.sources: dict[str, list[int]] = {}
        """The columns that each field is read from."""
        self.private: list[str] = []

    def read(self) -> tuple[Descriptions, FileReading]:
        ids = self._choose_ids()
        if self.table.named:
            self._choose_by_name()
            self._choose_attributes()
        else:
            self._choose_by_place()
        tally = self._tally(ids)
        described = self._describe(ids, np.flatnonzero(tally.kept).tolist())
        reading = tally.report(self.options.max_rejected)
        used = {place for places in self.sources.values() for place in places}
        unused = [self.table.header[place] for place in self.columns.free() if place not in used]
        reading.unused_columns = [name for name in unused if name and name not in self.private]
        reading.private_columns = self.private
        return described, reading

    def _wanted(self, role: str) -> str:
        return f"{ITEM_FILE[role]} {EXPORT_NAMES.get(role, '') if self.sheet.export else ''}"

    def _take(self, field: str, places: list[int], why: str) -> None:
        self.sources[field] = places
        self.columns.places[field] = places[0]
        column = ", ".join(self.table.header[place] for place in places)
        self.columns.choices[field] = Choice(column=column, why=why)

    def _choose_ids(self) -> list[str]:
        """Each row's id, from the column that shares most with the log, or else its name."""
        sheet, logged = self.sheet, self.logged
        names = sheet.order_names(sheet.texts(self._wanted("title")))
        places = (
            (sheet.find(self._wanted("item")) or self.columns.free()) if self.table.named else [0]
        )
        candidates = [(place, self._ids(place, names)) for place in places]
        if sheet.export and sheet.export.sells_by_name:
            candidates += [(place, names) for place in sheet.find(self._wanted("title"))[:1]]
        shared = [sum(i in logged for i in set(ids)) for _, ids in candidates]
        if logged and not any(shared):
            raise NextpickError(
                f"{self.table.file.name} has none of the log's items, such as {min(logged)!r}. "
                "Give it a column named item that holds the same ids as the log."
            )
        place, ids = candidates[shared.index(max(shared))]
        self.columns.take("item", place, f"it has {max(shared):,} of the log's items")
        return ids

    def _ids(self, place: int, names: list[str]) -> list[str]:
        """A row with no id goes by its name, if the log does or the shop's orders would."""
        sheet = self.sheet
        ids = by_row(sheet.own[place].codes, _as_logged(sheet.own[place].labels, self.logged))
        by_name = sheet.export and sheet.export.sells_by_name and place in sheet.find(SKUS)

        def name(row: int) -> str:
            under_parents_sku = sheet.export is WOOCOMMERCE and ids[sheet.products[row]]
            known = names[row] in self.logged or (by_name and not under_parents_sku)
            return names[row] if known else ""

        return [i or name(row) for row, i in enumerate(ids)]

    def _choose_by_place(self) -> None:
        """A column of money is no title or category: it could be costs."""
        own = self.sheet.own
        roles = ("title",) if len(own) == U_ITEM_WIDTH else ("title", "categories")
        free = [p for p in self.columns.free() if own[p].where(_MONEY.fullmatch).mean() <= 0.5]
        for role, place in zip(roles, free, strict=False):
            self._take(role, [place], "by its place")

    def _choose_by_name(self) -> None:
        """Availability and images may take several columns. Ids that are names are titles too."""
        export = self.sheet.export
        for role in [role for role in ITEM_FILE if role != "item"]:
            by_name = role == "title" and export and export.sells_by_name
            free = self.columns.free()
            if found := [p for p in self.sheet.find(self._wanted(role)) if by_name or p in free]:
                self._take(
                    role, found if role in ("available", "image") else found[:1], "by its name"
                )

    def _choose_attributes(self) -> None:
        """Spare columns of short text: in an export, only those that are known to be public."""
        sheet, export, allowed = self.sheet, self.sheet.export, self._allowed()
        read = {*self.sources.get("available", ()), *self.sources.get("image", ())}
        options = [p for p in self.columns.free() if export and OPTION.fullmatch(sheet.names[p])]
        if options:
            self._take(OPTIONS, options, "each an attribute")
        for place in self.columns.free():
            column, cells = self.table.header[place], sheet.own[place].labels
            name = attribute_name(column)
            if name in self.columns or re.fullmatch(r"|index|unnamed_\d+", name):
                continue
            if export and place not in allowed and not export.is_public(column):
                if place not in read and place not in options:
                    self.private.append(column)
            elif not any(len(c) > MAX_ID_LENGTH or c.startswith(("{", "[{")) for c in cells):
                why = f"public in a {export.maker} export" if export else "an attribute"
                self._take(name, [place], "--attributes" if place in allowed else why)

    def _allowed(self) -> list[int]:
        """The columns that --attributes names. An entry that is none is split at its commas."""
        places = []
        for entry in self.options.attributes:
            for name in [entry] if self.sheet.find(plain(entry)) else entry.split(","):
                if not (found := self.sheet.find(plain(name))):
                    raise NextpickError(
                        f"{self.table.file.name} has no column {name!r} for --attributes. "
                        f"Its columns are {', '.join(self.table.header)}."
                    )
                places += found
        return places

    def _tally(self, ids: list[str]) -> Tally:
        tally, column = Tally(self.columns, len(ids)), Coded(np.arange(len(ids)), ids)
        tally.skip(~np.any([own.where(clean_text) for own in self.sheet.own], axis=0), "blank row")
        tally.skip(column.where(lambda i: i.lower() in TOTALS and i not in self.logged), "total")
        tally.skip(column.where(lambda i: not i), "no item")
        tally.reject(column.where(ROUNDED_ID.fullmatch), "an id rounded by a spreadsheet")
        tally.reject(column.where(lambda i: len(i) > MAX_ID_LENGTH), "too long an id")
        return tally

    def _describe(self, ids: list[str], rows: list[int]) -> Descriptions:
        """Of two rows for one item, the later wins. In an export, a live product's row does."""
        sheet = self.sheet
        fields = {field: self._field(field) for field in self.sources if field != OPTIONS}
        if not self.table.named and len(sheet.own) == U_ITEM_WIDTH:
            flags = np.stack([own.where("1".__eq__) for own in sheet.own[-len(GENRES) :]], axis=1)
            fields["categories"] = [[GENRES[place] for place in row.nonzero()[0]] for row in flags]
        if sheet.export:
            available = fields.get("available") or [None] * sheet.rows
            rows.sort(key=lambda row: (available[row] is not False, sheet.products[row] == row))
        described: Descriptions = {ids[row]: {} for row in rows}
        if OPTIONS in self.sources:
            described |= _gathered(ids, rows, sheet.options())
        for field, values in fields.items():
            for row in rows:
                if values[row] is not None:
                    described[ids[row]][field] = as_json(values[row])
        return described

    def _field(self, field: str) -> list[Any]:
        """Each row's first value. But any column, or the row's parent, can make it unavailable."""
        first, *others = (self._values(place, field) for place in self.sources[field])
        for values in others:
            first = [
                b if a is None or b is False else a for a, b in zip(first, values, strict=True)
            ]
        if field != "available" or self.sheet.by_handle:
            return first
        products = by_row(self.sheet.products, first)
        return [product is not False and own for product, own in zip(products, first, strict=True)]

    def _values(self, place: int, field: str) -> list[Any]:
        codes, cells = self.sheet.column(place)
        if field == "categories" and self.sheet.export is WOOCOMMERCE:
            cells = [re.sub(r"(?<!\\),|$", "|", cell).replace("\\,", ",") for cell in cells]
        values = read_values(self.table, place, field, cells, self.options)
        return by_row(codes, [values[cell] for cell in cells])


def _gathered(ids: list[str], rows: list[int], options: list[dict[str, str]]) -> Descriptions:
    """Each item's options. A product that stands for its variants has all their values."""
    values: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for row in rows:
        for name in options[row].keys() - {"", *ITEM_FILE}:
            values[ids[row]][name].add(options[row][name])
    return {
        item: {name: "|".join(sorted(found[name])) for name in sorted(found)}
        for item, found in values.items()
    }


def _as_logged(cells: list[str], logged: Collection[str]) -> list[str]:
    """A column's ids, with the leading zeros that they have in the log and a spreadsheet drops."""
    ids = clean_ids(cells)
    padded = [i for i in set(logged).difference(ids) if i[0] == "0" and i.isdecimal()]
    shortened = Counter(i.lstrip("0") for i in padded)
    whole = {i.lstrip("0"): i for i in padded if shortened[i.lstrip("0")] == 1}
    return [whole.get(i, i) if i and i not in logged else i for i in ids]
