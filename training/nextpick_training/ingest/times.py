"""A time column as epoch seconds, or as positions. A date without an offset is taken as UTC."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from nextpick.arrays import Floats
from nextpick.data.events import EPOCH_UNITS, MISSING
from nextpick.data.tables import sql_text
from nextpick.errors import NextpickError
from nextpick_training.data.interactions import Clock
from nextpick_training.ingest.files.table import SAMPLE_ROWS, Quick, Table

EARLIEST, LATEST = -2.2e9, 7.2e9
"""About the years 1900 and 2200."""

_CLEAR_DATES = "%Y-%m-%d|%Y/%m/%d|%Y.%m.%d|%d-%b-%y|%d-%b-%Y|%d %b %Y|%d %B %Y|%b %d, %Y|%B %d, %Y"
_HOURS = " %H:%M:%S| %H:%M|| %I:%M %p| %I:%M:%S %p|, %H:%M:%S|, %I:%M:%S %p| %H:%M:%S.%f|T%H:%M:%S"
_ZONED = (
    "%Y-%m-%d %H:%M:%S %z",
    "%Y-%m-%d %H:%M:%S.%n %z",
    "%a, %d %b %Y %H:%M:%S %z",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%a %b %d %Y %H:%M:%S GMT%z",
    "%a %b %d %H:%M:%S %z %Y",
    "%d/%b/%Y:%H:%M:%S %z",
)
"""Kept apart: in a list with one of these, DuckDB lets any format pass 30 February."""
_WITHOUT_ZONE_NAME = r"regexp_replace(trim(time), '([+-]\d{4}) ([A-Z(+-].*)', '\1')"
"""Go and JavaScript name the zone after its offset: +0100 CET."""
_ISO = "if(time[5] = '-', epoch(try_cast(time AS TIMESTAMPTZ)), NULL)"
_DAY_AND_MONTH = re.compile(r"\s*(\d\d?)[-/.](\d\d?)[-/.]")
_NUMBER = "coalesce(try_cast(time AS DOUBLE), try_cast(replace(time, ',', '.') AS DOUBLE))"
_NUMBER_AS_DATE = f"""CASE
    {" ".join(f"WHEN {_NUMBER} BETWEEN {a} AND {b} THEN {_NUMBER}/{c}" for a, b, c in EPOCH_UNITS)}
    WHEN {_NUMBER} BETWEEN 2e4 AND 8e4 THEN round(({_NUMBER} - 25569) * 86400)
    WHEN {_NUMBER} > 19700000 AND strlen(trim(time)) IN (8, 12, 14)
        THEN epoch(try_strptime(rpad(trim(time), 14, '0'), '%Y%m%d%H%M%S')) END"""
"""An epoch, a spreadsheet's day number, or digits such as 20240131."""


def quick_time(sample: Sequence[str]) -> Quick | None:
    """SQL for the cells that are like the sample's middle one, if that is an epoch or ISO date."""
    cell = sorted(sample)[len(sample) // 2] if sample else ""
    if cell[4:5] == "-":
        fits = _first_fit(cell, [*_formats(""), *_ZONED])
        return Quick(_strptime(fits, "time") if fits else _ISO)
    for low, high, unit in EPOCH_UNITS if re.fullmatch(r"\d+(\.\d+)?", cell) else ():
        if low <= float(cell) <= high:
            in_range = f"time_number BETWEEN {low / unit} AND {high / unit}"
            return Quick(f"try_cast(time AS DOUBLE) / {unit}", in_range)
    return None


def date_orders(tables: Sequence[Table], flag: str | None) -> dict[str, str]:
    """The order of day and month, by loaded table. One that does not show it follows the rest."""
    if flag:
        return {table.loaded: flag for table in tables}
    evidence = [_evidence(table) for table in tables]
    shown = {order for found in evidence for order in found} - {"either"}
    orders = {}
    for table, found in zip(tables, evidence, strict=True):
        possible = found.keys() - {"either"} or shown
        if found and len(possible) != 1:
            [(row, cell)] = table.select(
                "rowid, time", f"WHERE time ^@ {sql_text(max(found.values()))} LIMIT 1"
            ).fetchall()
            raise NextpickError(
                f"{table.file.name}, line {table.lines([row])[0]}: the log does not settle whether "
                f"dates such as {cell} have the day or the month first. "
                "Pass --date-order day-first or --date-order month-first."
            )
        orders[table.loaded] = min(possible, default="day-first")
    return orders


def _evidence(table: Table) -> dict[str, str]:
    """The start of a date for each order that the column shows, and for "either"."""
    found = {}
    for (start,) in table.select("DISTINCT left(time, 7)", "WHERE time <> ''").fetchall():
        if match := _DAY_AND_MONTH.match(start):
            first, second = int(match[1]), int(match[2])
            if first != second and min(first, second) <= 12:
                order = "day-first" if first > 12 else "month-first" if second > 12 else "either"
                found[order] = start
    return found


def read_times(table: Table, date_order: str) -> tuple[Floats, Clock] | None:
    """[rows] times, NaN where a cell has none, and their kind. None for an empty column."""
    filled = f"WHERE time <> '' AND trim(time) NOT IN ({', '.join(map(sql_text, MISSING))})"
    first = [cell for (cell,) in table.select("time", f"{filled} LIMIT {SAMPLE_ROWS}").fetchall()]
    seconds = _date_sql(first[0], date_order) if first else "NULL"
    if "time" in table.quick:
        return _fetch(table, f"coalesce(time_quick, {seconds})"), "dates"
    if not first:
        return None
    trial = f"FROM (SELECT unnest($cells) AS time) SELECT count({seconds}), count({_NUMBER})"
    [(dates, numbers)] = table.file.db.execute(trial, {"cells": first}).fetchall()
    if not dates and not numbers:
        raise NextpickError(
            f"{table.file.name}: {first[0][:40]!r} is not a date that nextpick can read. Write "
            "dates as 2024-01-31 14:30:00, or choose another column, or 'none', with --time-col."
        )
    if numbers > len(first) / 2:
        values = table.fetch(f"coalesce({_NUMBER}, 'NaN')")
        if _are_positions(values[~np.isnan(values)]):
            return _fetch(table, _NUMBER), "sequence"
    return _fetch(table, seconds), "dates"


def _date_sql(example: str, date_order: str) -> str:
    """Every way to read a date, starting with that of the example."""
    formats = _formats(date_order)
    parsers = [
        *(_strptime([form], "time") for form in _first_fit(example, formats)),
        _NUMBER_AS_DATE,
        _ISO.replace("time", "trim(time)"),
        _strptime(_ZONED, _WITHOUT_ZONE_NAME),
        _strptime(formats, r"regexp_replace(time, '[\s\x{a0}\x{202f}]+', ' ', 'g')"),
    ]
    return f"CASE WHEN time <> '' THEN coalesce({', '.join(parsers)}) END"


def _are_positions(numbers: Floats) -> bool:
    """Numbers too small for epochs, which are not a spreadsheet's days or written as 20240131."""
    spans = ((2e4, 8e4, 0.95), (19700101, 21000101, 0.95), (1e8, np.inf, 0.5))
    return all(((numbers >= low) & (numbers <= high)).mean() < share for low, high, share in spans)


def _formats(date_order: str) -> list[str]:
    day_and_month = ("%d", "%m") if date_order == "day-first" else ("%m", "%d")
    dates = [mark.join((*day_and_month, year)) for year in ("%y", "%Y") for mark in "/.-"]
    dates += _CLEAR_DATES.split("|")
    return [date + hour for date in dates for hour in _HOURS.split("|")]


def _first_fit(cell: str, formats: Sequence[str]) -> list[str]:
    """The format of one cell, if any. Most of its column will have the same."""
    for form in formats:
        with suppress(ValueError):
            if set(re.sub("%.", "", form)) <= set(cell) and datetime.strptime(cell, form):
                return [form]
    return []


def _strptime(formats: Sequence[str], text: str) -> str:
    return f"epoch(try_strptime({text}, [{', '.join(map(sql_text, formats))}]))"


def _fetch(table: Table, seconds: str) -> Floats:
    """To the millisecond, as the store has them."""
    times = table.fetch(f"coalesce({seconds}, 'NaN'::DOUBLE)")
    times[(times < EARLIEST) | (times > LATEST)] = np.nan
    return times.round(3, out=times)
