"""CSV and Parquet files of our own: written whole or not at all, and read, in bounded memory."""

import csv
import glob
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import batched
from pathlib import Path
from typing import Any

from nextpick.disk import flush, scratch_folder
from nextpick.errors import NextpickError

type Rows = Iterable[Sequence[Any]]

_FORMULA = re.compile(r"'*[-=+@\t\r]")
"""Text that starts like this gains an apostrophe in CSV, so that a spreadsheet does not run it."""
_SQL_TYPES = {str: "VARCHAR", int: "BIGINT", float: "DOUBLE", datetime: "TIMESTAMP"}


def write_table(path: Path, columns: Mapping[str, type], rows: Rows) -> int:
    """Write `rows` to `path` and return their number. The file is on disk when this returns.

    `columns` maps each name to `str`, `int`, `float` or `datetime`. Any cell may be None.
    """
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise NextpickError(f"Cannot write {path}. Give a name that ends in .csv or .parquet.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(path.parent) as folder:
        draft = folder / "table.csv"
        count = _write_csv(draft, columns, rows, guarded=suffix == ".csv")
        if suffix == ".parquet":
            draft = _to_parquet(draft, columns)
        flush(draft)
        draft.replace(path)
    flush(path.parent)
    return count


def read_table(path: Path) -> Iterator[Sequence[Any]]:
    """The header, then the rows, of a file of `write_table`'s. Any other may raise ValueError."""
    if path.suffix.lower() == ".parquet":
        with _duckdb(ValueError, "it is not a Parquet file") as db:
            table = db.execute(f"FROM {parquet_source(path)}")
            yield [column[0] for column in table.description]
            while rows := table.fetchmany(1000):
                yield from rows
    else:
        with path.open(encoding="utf-8", newline="") as file:
            yield from ([unguarded(cell) or None for cell in row] for row in csv.reader(file))


def unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running text as a formula."""
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def sql_text(text: str) -> str:
    """A string literal for DuckDB."""
    return "'" + text.replace("'", "''") + "'"


def sql_path(path: Path) -> str:
    """A literal for exactly this file. DuckDB takes a path for a glob pattern."""
    return sql_text(glob.escape(str(path.resolve())))


def parquet_source(path: Path) -> str:
    """SQL that reads a Parquet file. A folder named like `shop=acme` adds no column."""
    return f"read_parquet({sql_path(path)}, hive_partitioning = false)"


def column_names(path: Path) -> list[str]:
    """Of a file that `write_table` may have written. Empty if it is no such file."""
    if path.suffix.lower() != ".parquet":
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.readline(1000).strip().split(",")
    with suppress(ValueError):
        return list(next(read_table(path)))
    return []


def _write_csv(path: Path, columns: Mapping[str, type], rows: Rows, *, guarded: bool) -> int:
    count = 0
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for batch in batched(rows, 1000):
            writer.writerows(_guard(batch, columns) if guarded else batch)
            count += len(batch)
    return count


def _guard(batch: Rows, columns: Mapping[str, type]) -> Iterator[Sequence[Any]]:
    starts_formula = _FORMULA.match
    cells = list(zip(*batch, strict=True))
    for place, kind in enumerate(columns.values()):
        if kind is str and any(map(starts_formula, filter(None, set(cells[place])))):
            cells[place] = tuple(f"'{c}" if c and starts_formula(c) else c for c in cells[place])
    return zip(*cells, strict=True)


def _to_parquet(source: Path, columns: Mapping[str, type]) -> Path:
    target = source.with_suffix(".parquet")
    types = {name: _SQL_TYPES[kind] for name, kind in columns.items()}
    with _duckdb(NextpickError, "Cannot write the Parquet file") as db:
        db.execute(
            f"""COPY (FROM read_csv({sql_path(source)}, columns = $types, auto_detect = false,
                header = true, quote = '"', escape = '"', hive_partitioning = false)) TO $target""",
            {"types": types, "target": str(target)},
        )
    return target


@contextmanager
def _duckdb(failure: type[Exception], why: str) -> Iterator[Any]:
    """A connection with one thread, since each further one takes about 100 MB."""
    import duckdb  # Slow to import, and the service never needs it.

    try:
        with duckdb.connect(config={"threads": 1, "temp_directory": ""}) as db:
            yield db.execute("SET enable_progress_bar = false")
    except duckdb.Error as error:
        raise failure(f"{why} ({str(error).splitlines()[0]})") from None
