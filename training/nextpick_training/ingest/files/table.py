"""A file of any format, seen as columns of text in DuckDB."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self
from uuid import uuid4

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation
from numpy.typing import ArrayLike, NDArray

from nextpick.arrays import Ints, Mask, distinct
from nextpick.data.events import MISSING
from nextpick.data.tables import sql_path, sql_text
from nextpick_training.ingest.names import endings, spellings

SAMPLE_ROWS = 200

type Grid = list[list[str]]


class Coded(NamedTuple):
    """A column as its distinct cells, so that Python looks at each only once."""

    codes: Ints
    """[rows] places in `labels`."""
    labels: list[str]

    def where(self, test: Callable[[str], object]) -> Mask:
        return rows_with(self.codes, [bool(test(label)) for label in self.labels])


class Quick(NamedTuple):
    """SQL that turns a column's ordinary cells into numbers, and that tells which those are."""

    number: str
    check: str = "true"
    """The number is called NAME_number here."""


@dataclass(frozen=True)
class File:
    """A user's file, or a copy of it on the way to being read."""

    name: str
    path: Path
    db: DuckDBPyConnection
    scratch: Path
    known: frozenset[str]
    """The names that mark a header."""
    encoding: str | None = None
    """Of the user's file, if that is text."""

    @property
    def pattern(self) -> str:
        """SQL for the path, which DuckDB takes for a pattern."""
        return sql_path(self.path)

    def start(self) -> bytes:
        with self.path.open("rb") as data:
            return data.read(1 << 16)

    def starts_with(self, *starts: bytes) -> bool:
        return self.start().lstrip().startswith(starts)

    def count_known(self, row: Sequence[str]) -> int:
        """How many known names a row has. With a space, a qualified name may well be a title."""
        found = (spellings(c) | (set() if " " in c else endings(c)) for c in row if len(c) < 80)
        return len({min(known) for forms in found if (known := forms & self.known)})

    def blank_copy(self) -> Self:
        return replace(self, path=self.scratch / uuid4().hex)

    def rewritten(self, encoding: str = "utf-8-sig", *, squeeze: bool = False) -> Self:
        """A copy in UTF-8 with one kind of line end, and with `squeeze`, single spaces."""
        copy = self.blank_copy()
        with (
            self.path.open(encoding=encoding) as text,
            copy.path.open("w", encoding="utf-8") as out,
        ):
            out.writelines((" ".join(line.split()) + "\n" for line in text) if squeeze else text)
        return copy


@dataclass
class Table:
    file: File
    header: list[str]
    sample: Grid
    """The first rows below the header."""
    source: str = ""
    """SQL that yields the text columns c0, c1 and so on."""
    named: bool = True
    """Whether the header is the file's own."""
    title_lines: int = 0
    separator: str = ""
    malformed: list[int] = field(default_factory=list)
    """Once loaded, the records that could not be split into the header's cells."""
    left_out: Counter[str] = field(default_factory=Counter)
    """How many of the file's records gave no row, by reason."""
    loaded: str = field(default_factory=lambda: f"cells_{uuid4().hex}")
    """The DuckDB table that `load` makes."""

    quick: Collection[str] = ()
    _searched: dict[tuple[int, frozenset[str]], list[tuple[str]]] = field(default_factory=dict)

    def load(self, cells: Mapping[str, str], quick: Mapping[str, Quick]) -> int:
        """Load named SQL expressions over c0, c1 and so on. Returns the number of rows.

        Text is slow, so what `quick` can read goes to NAME_quick, and only the rest stays as text.
        """
        texts = ", ".join(f'{sql} AS "{name}"' for name, sql in cells.items())
        numbers = "".join(f", {sql.number} AS {name}_number" for name, sql in quick.items())
        checked = "".join(
            f", if({q.check}, {n}_number, NULL) AS {n}_quick" for n, q in quick.items()
        )
        kept = [f"{name}_quick" for name in quick]
        for name in cells:
            ordinary = f"{name}_quick IS NOT NULL" if name in quick else "false"
            kept.append(f"""if({ordinary}, NULL, coalesce("{name}", '')) AS "{name}\"""")
        self.quick = quick.keys()
        [(count,)] = self.file.db.execute(
            f"""CREATE OR REPLACE TABLE {self.loaded} AS SELECT {", ".join(kept)}
            FROM (SELECT *{checked} FROM (SELECT *{numbers}
            FROM (SELECT {texts} FROM {self.source})))"""
        ).fetchall()
        return int(count)

    def fetch(self, sql: str) -> NDArray[Any]:
        """[rows] values of an expression that is never NULL."""
        return np.asarray(self.select(f"{sql} AS value").fetchnumpy()["value"])

    def text(self, name: str) -> str:
        """SQL for the cells of a column of ids."""
        return f'coalesce("{name}", {name}_quick::TEXT)' if name in self.quick else f'"{name}"'

    def select(self, columns: str, rest: str = "") -> DuckDBPyRelation:
        return self.file.db.sql(f"SELECT {columns} FROM {self.loaded} AS cells {rest}")

    def coded(self, name: str) -> Coded:
        db = self.file.db
        db.execute("DROP TABLE IF EXISTS labels")
        self.select(f'DISTINCT "{name}" AS label', "WHERE label IS NOT NULL").to_table("labels")
        labels = db.table("labels").fetchnumpy()["label"].tolist()
        pairs = self.select(
            "cells.rowid::INTEGER AS place, labels.rowid::INTEGER AS code",
            f'JOIN labels ON label = "{name}"',
        ).fetchnumpy()
        if name in self.quick:
            numbers, codes = code_numbers(self.fetch(f"coalesce({name}_quick, -1)"), len(labels))
            labels += map(str, numbers.tolist())
        else:
            codes = np.empty(len(pairs["code"]), np.int32)
        codes[pairs["place"]] = pairs["code"]
        return Coded(codes, labels)

    def lines(self, rows: Sequence[int]) -> list[int]:
        """The line numbers of some loaded rows."""
        return [row + 1 for row in rows]

    def record_lines(self, records: Sequence[int]) -> list[int]:
        """The line numbers of some of `malformed`."""
        return list(records)

    def column_sample(self, place: int) -> list[str]:
        """The filled cells of a column in `sample`."""
        cells = (row[place].strip() for row in self.sample if place < len(row))
        return [cell for cell in cells if cell not in MISSING]

    def first_cells(self, place: int, other_than: frozenset[str] = frozenset()) -> list[str]:
        """A column's first filled cells but for some values, however far down they start."""
        if cells := [cell for cell in self.column_sample(place) if cell not in other_than]:
            return cells
        if (place, other_than) not in self._searched:
            unwanted = ", ".join(map(sql_text, MISSING | other_than))
            self._searched[place, other_than] = self.file.db.sql(
                f"""SELECT trim(c{place}) AS cell FROM {self._readable_rows()}
                WHERE cell NOT IN ({unwanted}) LIMIT {SAMPLE_ROWS}"""
            ).fetchall()
        return [cell for (cell,) in self._searched[place, other_than]]

    def _readable_rows(self) -> str:
        """Like `source`, for a look at the table before it is loaded."""
        return self.source


def rows_with(codes: Ints, chosen: ArrayLike) -> Mask:
    """The rows whose code is among the `chosen`."""
    chosen = np.asarray(chosen, np.bool_)
    return chosen[codes] if chosen.any() else np.zeros(len(codes), np.bool_)


def quick_whole_number(name: str) -> Quick:
    """A cell is its number if writing that number gives the same cell: 7, but not 007 or -7."""
    return Quick(f'try_cast("{name}" AS INTEGER)', f'greatest({name}_number, 0)::TEXT = "{name}"')


def code_numbers(numbers: Ints, first_code: int) -> tuple[Ints, Ints]:
    """The distinct numbers other than -1, and the code of each row."""
    highest = int(numbers.max(initial=0))
    if highest > 4 * len(numbers):
        found = distinct(numbers[numbers >= 0])
        return found, found.searchsorted(numbers).astype(np.int32) + first_code
    present = np.zeros(highest + 2, np.bool_)
    present[numbers] = True
    codes = present.cumsum(dtype=np.int32) + (first_code - 1)
    return present[:-1].nonzero()[0], codes[numbers]


def pick(values: Iterable[int], places: Sequence[int]) -> list[int]:
    """The values at some places, reading no further than the last."""
    wanted = set(places)
    first = islice(values, max(places, default=-1) + 1)
    found = {place: value for place, value in enumerate(first) if place in wanted}
    return [found[place] for place in places if place in found]
