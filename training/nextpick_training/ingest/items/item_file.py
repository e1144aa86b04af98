"""Read an item file: choose its columns, join its rows to the log's ids, and describe each item."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
from duckdb import DuckDBPyConnection

from nextpick.errors import NextpickError
from nextpick.options import MAX_ID_LENGTH
from nextpick_training.ingest.cells import ROUNDED_ID, clean_ids
from nextpick_training.ingest.columns import Columns
from nextpick_training.ingest.files.formats import explained, open_tables
from nextpick_training.ingest.files.table import Coded, File
from nextpick_training.ingest.items.exports import WOOCOMMERCE
from nextpick_training.ingest.items.fields import EXPORT_NAMES, GROUPS, ITEM_FILE, SKUS, TAXONOMIES
from nextpick_training.ingest.items.rows import OPTIONS, U_ITEM_WIDTH, Descriptions, describe_rows
from nextpick_training.ingest.items.sheet import OPTION, Sheet, attribute_name, by_row
from nextpick_training.ingest.names import plain, vocabulary
from nextpick_training.ingest.options import ReadOptions
from nextpick_training.ingest.report import Choice, FileReading
from nextpick_training.ingest.tally import Tally

PART_ROWS = 25_000
TOTALS = ("total", "totals", "grand total")
_MONEY = re.compile(r"\D?\d+[.,]\d\d?")


class ItemFile:
    """An item file whose columns are chosen. Its ids are to be those that are `logged`."""

    def __init__(
        self,
        path: Path,
        logged: Collection[str],
        options: ReadOptions,
        db: DuckDBPyConnection,
        scratch: Path,
    ) -> None:
        self.logged, self.options = logged, options
        self.sources: dict[str, list[int]] = {}
        """The columns that each field is read from."""
        self.private: list[str] = []
        file = File(path.name, path, db, scratch, vocabulary(ITEM_FILE, EXPORT_NAMES))
        with explained(path.name):
            self.table = open_tables(file, ReadOptions(encoding=options.encoding))[0]
            if not self.table.header:
                raise NextpickError(f"{path.name} is empty. Export it again.")
            self.sheet, self.columns = Sheet.load(self.table), Columns(self.table)
            self.ids, self.shared = self._choose_ids()
            """Each row's id, and how many of them are logged."""
            if self.table.named:
                self._choose_by_name()
                self._choose_attributes()
            else:
                self._choose_by_place()
            self._kept = (tally := self._tally(self.ids)).kept
            self.reading = self._report(tally)

    def parts(self) -> Iterator[Descriptions]:
        """Every item's fields, some at a time. A part is read with all of its products' rows."""
        products, hashes = self.sheet.products, np.fromiter(map(hash, self.ids), np.int64)
        _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
        numbers = np.where(self._kept, firsts[places] // PART_ROWS, -1)
        for number in np.unique(numbers[self._kept]):
            wanted = numbers == number
            rows = np.flatnonzero(np.isin(products, products[wanted]))
            with explained(self.table.file.name):
                sheet, ids = self.sheet.part(rows), by_row(rows, self.ids)
                yield describe_rows(sheet, ids, wanted[rows], self.sources, self.options)

    def _report(self, tally: Tally) -> FileReading:
        reading = tally.report(self.options.max_rejected)
        used = {place for places in self.sources.values() for place in places}
        unused = [self.table.header[place] for place in self.columns.free() if place not in used]
        reading.unused_columns = [name for name in unused if name and name not in self.private]
        reading.private_columns = self.private
        return reading

    def _wanted(self, role: str) -> str:
        return f"{ITEM_FILE[role]} {EXPORT_NAMES.get(role, '') if self.sheet.export else ''}"

    def _take(self, field: str, places: list[int], why: str) -> None:
        self.sources[field] = places
        self.columns.places[field] = places[0]
        column = ", ".join(self.table.header[place] for place in places)
        self.columns.choices[field] = Choice(column=column, why=why)

    def _choose_ids(self) -> tuple[list[str], int]:
        """Each row's id, from the column that shares most with the log, or else its name."""
        best, most = list[str](), -1
        for place, ids in self._candidates():
            if (shared := len({*filter(self.logged.__contains__, ids)})) > most:
                best, most = ids, shared
                why = f"it has {shared:,} of the log's items" if self.logged else "by its name"
                self.columns.take("item", place, why)
            if any(ids) and most == len(self.logged):
                break
        return best, most

    def _candidates(self) -> Iterator[tuple[int, list[str]]]:
        sheet = self.sheet
        places = (
            (sheet.find(self._wanted("item")) or self.columns.free()) if self.table.named else [0]
        )
        yield from ((place, self._ids(place)) for place in places)
        if sheet.export and sheet.export.sells_by_name:
            yield from ((place, self._names) for place in sheet.find(self._wanted("title"))[:1])

    @cached_property
    def _names(self) -> list[str]:
        return self.sheet.order_names(self.sheet.texts(self._wanted("title")))

    def _ids(self, place: int) -> list[str]:
        """A row with no id goes by its name, if the log does or the shop's orders would."""
        sheet = self.sheet
        codes, labels = sheet.own(place)
        ids = by_row(codes, _as_logged(labels, self.logged))
        by_name = sheet.export and sheet.export.sells_by_name and place in sheet.find(SKUS)

        def name(row: int) -> str:
            under_parents_sku = sheet.export is WOOCOMMERCE and ids[sheet.products[row]]
            known = self._names[row] in self.logged or (by_name and not under_parents_sku)
            return self._names[row] if known else ""

        return [i or name(row) for row, i in enumerate(ids)]

    def _choose_by_place(self) -> None:
        """A column of money is no title or category: it could be costs."""
        own = self.sheet.own
        roles = ("title",) if len(self.table.header) == U_ITEM_WIDTH else ("title", "categories")
        free = (p for p in self.columns.free() if own(p).where(_MONEY.fullmatch).mean() <= 0.5)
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
        if found := self.sheet.find(GROUPS):
            self._take("item_group_id", found[:1], "by its name")

    def _choose_attributes(self) -> None:
        """Spare columns of short text: in an export, only those that are known to be public."""
        sheet, export, allowed = self.sheet, self.sheet.export, self._allowed()
        read = {*self.sources.get("available", ()), *self.sources.get("image", ())}
        options = [p for p in self.columns.free() if export and OPTION.fullmatch(sheet.names[p])]
        if options:
            self._take(OPTIONS, options, "each an attribute")
        for place in self.columns.free():
            column = self.table.header[place]
            name = attribute_name(column)
            if name in self.columns or re.fullmatch(r"|index|unnamed_\d+", name):
                continue
            if export and place not in allowed and not export.is_public(column):
                if place not in read and place not in options:
                    self.private.append(column)
            elif sheet.is_short_text(place):
                why = f"public in a {export.maker} export" if export else "an attribute"
                self._take(name, [place], "--attributes" if place in allowed else why)
        if "categories" not in self.sources and (found := sheet.find(TAXONOMIES)):
            self.sources["categories"] = found
            names = ", ".join(self.table.header[place] for place in found)
            self.columns.choices["categories"] = Choice(column=names, why="by its name")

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
        tally.skip(column.where(lambda i: i.lower() in TOTALS and i not in self.logged), "total")
        tally.skip(column.where(lambda i: not i), "no item")
        tally.reject(column.where(ROUNDED_ID.fullmatch), "an id rounded by a spreadsheet")
        tally.reject(column.where(lambda i: len(i) > MAX_ID_LENGTH), "too long an id")
        return tally


def _as_logged(cells: list[str], logged: Collection[str]) -> list[str]:
    """A column's ids, with the leading zeros that they have in the log and a spreadsheet drops."""
    ids = clean_ids(cells)
    if not (padded := {i for i in logged if i[:1] == "0" and i.isdecimal()}.difference(ids)):
        return ids
    shortened = Counter(i.lstrip("0") for i in padded)
    whole = {i.lstrip("0"): i for i in padded if shortened[i.lstrip("0")] == 1}
    return [whole.get(i, i) if i and i not in logged else i for i in ids]
