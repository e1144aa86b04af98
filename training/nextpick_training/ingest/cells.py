"""Ids, numbers and text as people and spreadsheets write them."""

import math
import re
from collections.abc import Callable, Iterable
from unicodedata import normalize

from nextpick.data.events import MISSING
from nextpick.data.tables import unguarded
from nextpick.errors import NextpickError
from nextpick_training.ingest.files.table import Table
from nextpick_training.ingest.options import ReadOptions

ROUNDED_ID = re.compile(r"\d([.,]\d+)?E\+\d\d")
"""What a spreadsheet leaves of a long id, such as 5.01235E+12."""

_UNCLEAN = re.compile(r"[\s\0'.,]")
_DECIMAL_ID = re.compile(r"(\d+)[.,](\d+)")
_DECORATION = re.compile(r"[\s$€£¥₹'\u2019]|^[A-Z]{3}(?![A-Z])|(?<=[\d\s])[A-Z]{3}$")
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-|\u2212(.+)")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


def clean_text(cell: str) -> str:
    """Without stray spaces, and empty if it stands for a missing value."""
    cell = cell.strip("\0").strip()
    return "" if cell in MISSING else unguarded(cell)


def clean_ids(cells: list[str]) -> list[str]:
    """A column's ids. 17850.0 is 17850, unless ids such as 1.5 show that the point is meant."""
    if not _UNCLEAN.search("".join(cells)) and (MISSING - {""}).isdisjoint(cells):
        return cells
    ids = [cell if cell.isdecimal() else clean_text(cell) for cell in cells]
    decimals = [found for i in ids if "." in i or "," in i if (found := _DECIMAL_ID.fullmatch(i))]
    if not decimals or any(found[2].strip("0") for found in decimals):
        return ids
    whole = {found[0]: found[1] for found in decimals if len(found[2]) != 3}
    return [whole.get(i, i) for i in ids]


def number_parser(
    table: Table, cells: Iterable[str], options: ReadOptions
) -> Callable[[str], float | None]:
    """A parser for the column that has these cells. It gives None for no value, NaN for junk."""
    decimal = options.decimal or _decimal_mark(table, map(_bare, cells))
    group, mark = (".", ",") if decimal == "comma" else (",", ".")
    grouping = re.compile(rf"(?<=\d)[{group}](?=\d\d\d\b|\d\d[{group}])")

    def parse(cell: str) -> float | None:
        if not (text := _bare(cell)):
            return None
        try:
            number = float(grouping.sub("", text).replace(mark, "."))
        except ValueError:
            return {"true": 1.0, "false": 0.0}.get(text.lower(), math.nan)
        return number if math.isfinite(number) else math.nan

    return parse


def _bare(cell: str) -> str:
    text = _DECORATION.sub("", normalize("NFKC", clean_text(cell)))
    negative = _NEGATIVE.fullmatch(text)
    return "-" + "".join(negative.groups("")) if negative else text


def _decimal_mark(table: Table, numbers: Iterable[str]) -> str:
    """The mark that the numbers show. 1,200 shows nothing, which matters beside semicolons."""
    votes, unclear = 0, None
    for number in numbers:
        if _GROUPED.fullmatch(number):
            unclear = number
        elif marks := re.findall("[.,]", number):
            votes += 1 if (marks[-1] == ",") == (marks.count(marks[-1]) == 1) else -1
    if not votes and unclear and table.separator == ";":
        raise NextpickError(
            f"{table.file.name}: the mark in {unclear} could be for decimals or for thousands. "
            "Pass --decimal point or --decimal comma."
        )
    return "comma" if votes > 0 else "point"
