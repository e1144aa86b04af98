"""Delimited text: find its separator and header in the first lines, and let DuckDB read it."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import duckdb

from nextpick.data.tables import sql_text
from nextpick.errors import NextpickError
from nextpick_training.ingest.files.table import SAMPLE_ROWS, File, Grid, Quick, Table, pick
from nextpick_training.ingest.names import plain

SEPARATORS = ("::", "\t", ";", ",", "|", " ")
MAX_LINE_BYTES = 2_000_000
MAX_TITLE_LINES = 30

_REJECTS = """SELECT line AS record,
    bool_or(error_type = 'UNQUOTED VALUE' AND '\n' IN trim(csv_line, '\r\n')) AS spans_lines,
    bool_or(trim(csv_line, ' \t\r\n,;|') <> '') AS filled,
    bool_or(error_type = 'UNQUOTED VALUE') AS stray_quote
    FROM reject_errors GROUP BY record ORDER BY record"""


@dataclass
class DelimitedTable(Table):
    skip: int = 0
    """Records above the first row of data."""
    quoted: bool = True
    passed_over: frozenset[int] = frozenset()

    def load(self, cells: Mapping[str, str], quick: Mapping[str, Quick]) -> int:
        try:
            count = self._load(cells, quick)
        except duckdb.InvalidInputException:  # DuckDB wants one kind of line end.
            self.file = self.file.rewritten()
            count = self._load(cells, quick)
        errors = self.file.db.sql(_REJECTS).fetchall()
        if self.quoted and self.separator in "\t|" and any(stray for *_, stray in errors):
            self.quoted = False  # Many programs write such files with no quoting at all.
            return self.load(cells, quick)
        if unclosed := [record for record, spans_lines, *_ in errors if spans_lines]:
            raise NextpickError(
                f"{self.file.name}, line {self.record_lines(unclosed[:1])[0]}: a quote opens and "
                "is not closed, which hides the rows below it. Close it or remove it."
            )
        self.passed_over = frozenset(record for record, *_ in errors)
        self.malformed = [record for record, _, filled, _ in errors if filled]
        return count

    def _read_csv(self, on_errors: str) -> str:
        quote = sql_text('"' if self.quoted and self.separator != "::" else "")
        columns = ", ".join(f"c{place}: 'TEXT'" for place in range(len(self.header)))
        return f"""read_csv({self.file.pattern}, auto_detect = false, header = false,
            columns = {{{columns}}}, sep = {sql_text(self.separator)}, skip = {self.skip},
            quote = {quote}, escape = {quote}, max_line_size = {MAX_LINE_BYTES},
            compression = 'none', hive_partitioning = false, {on_errors})"""

    def _readable_rows(self) -> str:
        return self._read_csv("ignore_errors = true, strict_mode = false")

    def _load(self, cells: Mapping[str, str], quick: Mapping[str, Quick]) -> int:
        self.source = self._read_csv("store_rejects = true")
        self.file.db.execute(
            "DROP TABLE IF EXISTS reject_errors; DROP TABLE IF EXISTS reject_scans"
        )
        return super().load(cells, quick)

    def lines(self, rows: Sequence[int]) -> list[int]:
        loaded = (
            line
            for record, (line, cells) in enumerate(self._records(), start=1)
            if cells and record > self.skip and record not in self.passed_over
        )
        return pick(loaded, rows)

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        return records(self.file, self.separator, quoted=self.quoted)

    def record_lines(self, records: Sequence[int]) -> list[int]:
        starts = (line for line, _ in self._records())
        return pick(starts, [record - 1 for record in records])


def open_delimited(file: File, has_header: bool | None) -> Table:
    separator = max(SEPARATORS, key=lambda s: _fit(file, s))
    if separator == " " and re.search(rb"(?m)^ |  ", file.start()):
        file = file.rewritten(squeeze=True)
    grid = head(file, separator)
    start, named = _find_start(grid, file, has_header)
    sample = [row for row in grid[start + named :] if _filled(row)]
    width = _usual_width(sample)
    header = [f"column {place + 1}" for place in range(width)]
    if named:
        header = [cell.strip() for cell in grid[start]]
        while len(header) > max(width, 1) and not header[-1]:
            header.pop()
    titles = sum(bool(_filled(row)) for row in grid[:start])
    return DelimitedTable(file, header, sample, "", named, titles, separator, skip=start + named)


def records(file: File, separator: str, *, quoted: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line number and its cells."""
    csv.field_size_limit(MAX_LINE_BYTES)
    with file.path.open(encoding="utf-8-sig", errors="replace", newline="") as text:
        if separator == "::" or not quoted:
            for line, record in enumerate(text, start=1):
                yield line, record.rstrip("\r\n").split(separator) if record.strip("\r\n") else []
            return
        reader, line = csv.reader(text, delimiter=separator, skipinitialspace=True), 1
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1


def head(file: File, separator: str) -> Grid:
    """The first records."""
    try:
        return [cells for _, cells in islice(records(file, separator), SAMPLE_ROWS)]
    except csv.Error:  # With the wrong separator, one stray quote can swallow the file.
        return []


def _fit(file: File, separator: str) -> tuple[int, bool, int, int]:
    """How well a separator splits the first lines: known names, even rows, then their width."""
    grid = head(file, separator)
    width = _usual_width(grid)
    even = sum(len(row) == width for row in grid) if width > 1 else 0
    if separator == " ":  # Titles and dates hold spaces, so it is the last resort.
        return 0, False, even, width
    names = max((file.count_known(row) for row in grid[:MAX_TITLE_LINES] if row[1:]), default=0)
    return names, width > 1, even, width


def _find_start(grid: Grid, file: File, has_header: bool | None) -> tuple[int, bool]:
    """The first row below any title, and whether it is a header."""
    names = [file.count_known(row) for row in grid[:MAX_TITLE_LINES]]
    if has_header is not False and max(names, default=0) >= 2:
        return names.index(max(names)), True
    filled = [_filled(row) for row in grid]
    if not any(filled):
        return 0, False
    start = next(place for place, count in enumerate(filled) if count >= min(2, max(filled)))
    if has_header is not None:
        return start, has_header
    return start, plain(grid[start][0]) in file.known or _is_header(grid[start], grid[start + 1 :])


def _is_header(first: list[str], below: Grid) -> bool:
    """Whether a row of unknown names is unlike the rows below it."""
    if first == ["", *map(str, range(len(first) - 1))]:  # As pandas names columns.
        return True
    columns = [[row[place] for row in below if row[place:]] for place in range(len(first))]
    if any(cell and cell in column for cell, column in zip(first, columns, strict=True)):
        return False
    above_numbers = any(column and all(map(str.isdecimal, column)) for column in columns)
    digits = r"^\W*\d" if above_numbers else r"\d"
    return not any(re.search(digits, cell) for cell in first)


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _usual_width(grid: Grid) -> int:
    widths = Counter(len(row) for row in grid if _filled(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)
