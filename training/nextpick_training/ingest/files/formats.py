"""Open a file by what it holds: Parquet, a workbook, XML, JSON or delimited text, maybe gzipped."""

import codecs
import csv
import gzip
import re
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import duckdb

from nextpick.data.tables import parquet_source, sql_text
from nextpick.errors import NextpickError
from nextpick_training.ingest.files.delimited import open_delimited
from nextpick_training.ingest.files.encoding import detect_encoding
from nextpick_training.ingest.files.lists import open_lists
from nextpick_training.ingest.files.table import SAMPLE_ROWS, File, Grid, Table, pick
from nextpick_training.ingest.files.xml_feed import XML_START, as_json_lines
from nextpick_training.ingest.options import ReadOptions

WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
JSON_START = re.compile(rb"""(\xef\xbb\xbf)?\s*(\{\s*["'}]|\[\s*(\{\s*["'}]|[]["]))""")
NOT_LOGS = (".", "_", "~$", "readme", "license")


def list_files(paths: Sequence[Path], item_file: Path | None) -> list[Path]:
    """Each file once. A folder stands for its files, but for hidden ones and the item file."""
    files = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        inside = [
            file
            for file in sorted(path.rglob("*"))
            if file.is_file()
            and not any(part.lower().startswith(NOT_LOGS) for part in file.relative_to(path).parts)
            and not (item_file and file.resolve() == item_file.resolve())
        ]
        if not inside:
            raise NextpickError(f"The folder {path} holds no log. Name the log's file.")
        files += inside
    return list({file.resolve(): file for file in files}.values())


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn what the libraries raise for a damaged file into a message."""
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise NextpickError(f"{name} does not fit in memory. Give a part of it.") from None
    except UnicodeError:
        raise NextpickError(
            f"{name} is not text in the expected encoding. Save it as UTF-8, or name its encoding, "
            "as in --encoding cp1251."
        ) from None
    except (duckdb.Error, csv.Error, EOFError, zlib.error, gzip.BadGzipFile) as error:
        cause = str(error).splitlines()[0]
        raise NextpickError(f"Cannot read {name}: {cause}. Export it again.") from None


def open_tables(file: File, options: ReadOptions) -> list[Table]:
    """The tables of a file: one, or a workbook's sheets."""
    if not file.path.is_file():
        raise NextpickError(f"There is no file {file.path}. Check the name.")
    if file.starts_with(b"\x1f\x8b"):
        packed, file = file.path, file.blank_copy()
        with gzip.open(packed) as source, file.path.open("wb") as target:
            shutil.copyfileobj(source, target)
    if file.starts_with(b"PAR1"):
        return [_open_parquet(file)]
    if file.starts_with(*WORKBOOK_STARTS):
        return _open_workbook(file, options)
    if XML_START.match(file.start()):
        return [_open_json(as_json_lines(file))]
    encoding = options.encoding or detect_encoding(file)
    file = replace(file, encoding=encoding)
    if encoding not in ("ascii", "utf-8"):
        file = file.rewritten(encoding)
    return [_open_json(file) if JSON_START.match(file.start()) else _open_text(file, options)]


def _open_text(file: File, options: ReadOptions) -> Table:
    if options.layout == "events":
        return open_delimited(file, options.header)
    return open_lists(file, options)


def _open_workbook(file: File, options: ReadOptions) -> list[Table]:
    """The sheets whose headers have the most known names."""
    import fastexcel

    tables = []
    try:
        book = fastexcel.read_excel(file.path.read_bytes())
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.width:
                copy = replace(file.blank_copy(), name=f"{file.name}, sheet {name}")
                file.db.from_arrow(sheet).write_csv(str(copy.path), header=False)
                tables.append(_open_text(copy, options))
    except fastexcel.FastExcelError:
        raise NextpickError(
            f"{file.name} is not a readable workbook. Unpack it if it is a zip, or save it as CSV."
        ) from None
    if not tables:
        raise NextpickError(f"{file.name} is empty. Export it again.")
    most = max(file.count_known(table.header) for table in tables)
    return [table for table in tables if file.count_known(table.header) == most]


def _open_parquet(file: File) -> Table:
    source = parquet_source(file.path)
    columns = file.db.sql(f"FROM {source}")
    cells = [
        f"to_json(#{number})" if kind.id in ("list", "struct") else f"#{number}"
        for number, kind in enumerate(columns.types, start=1)
    ]
    return Table(file, columns.columns, *_as_text(file, cells, source))


class JsonLinesTable(Table):
    def lines(self, rows: Sequence[int]) -> list[int]:
        with self.file.path.open("rb") as data:
            return pick((n for n, line in enumerate(data, start=1) if line.strip()), rows)


def _open_json(file: File) -> Table:
    """Open an array of objects, or a series of them. A line that is not JSON is an empty row."""
    if file.starts_with(codecs.BOM_UTF8):
        file = file.rewritten()
    by_line = not re.match(rb"\s*(\[|\{\s*\n)", file.start())
    form = "'newline_delimited', ignore_errors = true" if by_line else "'auto'"
    source = f"""read_json_objects({file.pattern}, compression = 'uncompressed',
        hive_partitioning = false, format = {form})"""
    found = file.db.sql(f"SELECT DISTINCT unnest(json_keys(json)) FROM {source} ORDER BY 1")
    keys = [key for (key,) in found.fetchall()]
    if not keys:
        raise NextpickError(f"{file.name} holds no JSON objects. Write one object on each line.")
    pointers = ", ".join(sql_text("/" + k.replace("~", "~0").replace("/", "~1")) for k in keys)
    values = f"(SELECT json_extract_string(json, [{pointers}]) AS cells FROM {source})"
    cells = [f"cells[{place + 1}]" for place in range(len(keys))]
    return (JsonLinesTable if by_line else Table)(file, keys, *_as_text(file, cells, values))


def _as_text(file: File, cells: Sequence[str], source: str) -> tuple[Grid, str]:
    """A sample of rows, and SQL for them all."""
    columns = ", ".join(f"coalesce({sql}::TEXT, '') AS c{n}" for n, sql in enumerate(cells))
    source = f"(SELECT {columns} FROM {source})"
    return list(map(list, file.db.sql(f"FROM {source} LIMIT {SAMPLE_ROWS}").fetchall())), source
