"""Choose the columns of a file with no header, by what they hold and where they stand."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from nextpick.errors import NextpickError
from nextpick_training.ingest.columns.roles import Columns
from nextpick_training.ingest.shapes import (
    DATE,
    EPOCH,
    HOUR,
    NUMBER,
    ZEROS,
    are_days,
    are_flags,
    count_up,
    is_event_type,
    most,
)

MAX_COLUMNS = 5
"""More than these, beside dates and types, are likelier a list of items than one event."""
WHY = "by its place and contents"

_RECENT = re.compile(r"1[0-8]\d{8}(\d{3}){0,3}(\.\d+)?|20[0-3]\d[01]\d[0-3]\d(\d{6})?")
"""An epoch or a date in digits since 2001. An id could look the same."""
_LIKE_AN_ITEM = re.compile(
    r"B0[0-9A-Z]{8}|0\d{8}[\dX]|\d{9}X|97[89]\d{10}|/.*|https?:.*|.*[^\W\d] [^\W\d].*"
    r"|(?i:(i|item|p|prod|product|sku|movie|book|tt)[-_]?\d+)"
)
"""An ASIN, an ISBN, an address, a title, or an id that says so."""
_MEASUREMENT = re.compile(r"-?\d{1,3}\.\d{4,}")
"""Such as a latitude, which is no id, count or position."""
_LIKE_A_USER = re.compile(r"\S+@\S+|A[0-9A-Z]{11,}|(?i:(u|user|cust|customer|visitor)[-_]?\d+)")


def choose_by_place(columns: Columns, roles: Sequence[str]) -> None:
    """Dates, times of day and types may stand anywhere. The rest start with user and item."""
    table = columns.table
    cells = {p: found for p in columns.free() if (found := table.column_sample(p))}

    def take(role: str, place: int) -> None:
        if role in (*roles, "hour") and role not in columns:
            columns.take(role, place, WHY)

    hours = [place for place in cells if most(cells[place], HOUR)]
    rest = []
    for place, found in cells.items():
        if most(found, DATE):
            take("time", place)
        elif most(found, lambda cell: is_event_type(cell) and not re.search(r"\d", cell)):
            take("type", place)
        elif place not in hours:
            rest.append(place)
    if hours and "time" in columns and are_days(table.column_sample(columns.places["time"])):
        take("hour", hours[0])
    needed = ("item",) if "order" in columns else ("user", "item")
    guessed = [role for role in needed if role in roles]
    if len(rest) < len(guessed) or (guessed and len(rest) > MAX_COLUMNS):
        raise _unclear(columns)
    for role in guessed:
        take(role, rest.pop(0))
    for place in rest:
        if free := [r for r in _possible(columns, place) if r in roles and r not in columns]:
            take(free[0], place)
    if guessed:
        _check_guess(columns, [p for p in rest if p in columns.free()])
    if "user" in guessed:
        _check_user(columns)


def _possible(columns: Columns, place: int) -> list[str]:
    """The roles that a further column could have, likeliest first."""
    cells = columns.table.column_sample(place)
    if most(cells, _RECENT) or most(cells, EPOCH) or _numbers_events(columns, place):
        return ["time"]
    if most(cells, _MEASUREMENT):
        return []
    if columns.holds_amounts(place):
        describes = _follows(columns, place, "item", repeats=10) and len(set(cells)) > 1
        return [] if describes else ["value", "time"]
    if most(cells, NUMBER):
        return ["time"] if "value" in columns and not ZEROS.issuperset(cells) else []
    return ["type"] if any(map(is_event_type, cells)) else []


def _check_guess(columns: Columns, spare: list[int]) -> None:
    """Ask unless the user and the item look their parts, and no spare column could be either."""
    table = columns.table
    guessed = {r: columns.places[r] for r in ("user", "item") if r in columns}
    guessed = {role: p for role, p in guessed.items() if columns.choices[role].why == WHY}
    cells = {role: table.column_sample(place) for role, place in guessed.items()}
    if "time" not in columns and any(most(found, _RECENT) for found in cells.values()):
        raise _unclear(columns)
    if most(cells.get("item", []), _MEASUREMENT):
        raise _unclear(columns)
    if len(cells) == 2:
        user, item = cells["user"], cells["item"]
        swapped = most(user, _LIKE_AN_ITEM) > most(item, _LIKE_AN_ITEM) and not most(user, NUMBER)
        swapped |= most(item, _LIKE_A_USER) > most(user, _LIKE_A_USER)
        ragged = sum(len(row) != len(table.header) for row in table.sample) > len(table.sample) / 4
        one_hot = len(item) > 2 and are_flags(user + item) and not spare
        if swapped or (ragged and "time" not in columns) or (one_hot and len(table.header) > 2):
            raise _unclear(columns)
    first = table.column_sample(min(guessed.values()))
    for place in spare:
        found = table.column_sample(place)
        if most(found, NUMBER) and (ZEROS.issuperset(found) or columns.holds_amounts(place)):
            continue
        in_line = len(cells) == 1 or (most(found, NUMBER) and most(first, re.compile(r".*\d.*")))
        if count_up(first) or not in_line or not _follows(columns, place, "item"):
            raise _unclear(columns)


def _check_user(columns: Columns) -> None:
    """An id whose rows all have the same moment may be an order's."""
    moment = columns.places.get("hour", columns.places.get("time"))
    if moment is None or not _follows(columns, moment, "user", repeats=1):
        return
    cells, number = columns.table.column_sample(moment), columns.places["user"] + 1
    if len(set(cells)) > 1 and most(cells, lambda cell: ":" in cell) and "type" not in columns:
        raise NextpickError(
            f"{columns.table.file.name}: is column {number} the user or the order? Each of its ids "
            f"has one time. Pass --user-col {number} or --order-col {number}."
        )


def _follows(columns: Columns, place: int, role: str, repeats: int = 0) -> bool:
    """Whether each user or item has one value in a column, and enough rows repeat one to tell."""
    key, width = columns.places[role], len(columns.table.header)
    rows = [row for row in columns.table.sample if len(row) == width]
    values = defaultdict(set)
    for row in rows:
        values[row[key]].add(row[place])
    varied = sum(len(found) > 1 for found in values.values())
    return len(rows) - len(values) >= max(repeats, 10 * varied) and varied <= len(values) / 50


def _numbers_events(columns: Columns, place: int) -> bool:
    """Whether a file's last column numbers each user's events."""
    user, width = columns.places.get("user", 0), len(columns.table.header)
    rows = [row for row in columns.table.sample if len(row) == width and row[place].isdecimal()]
    steps = {int(b[place]) - int(a[place]) for a, b in pairwise(rows) if a[user] == b[user]}
    return place == width - 1 and steps == {1} and columns.holds_amounts(place)


def _unclear(columns: Columns) -> NextpickError:
    example = ", ".join(cell[:40] for cell in columns.table.sample[0][:10])
    return columns.missing(
        "item",
        "columns that are clearly the user and the item",
        f"Its first row is: {example}. Number them with --item-col, and --user-col or --order-col.",
    )
