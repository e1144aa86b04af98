"""Choose columns by their names, and check each against what it holds."""

import re
from collections.abc import Sequence

from nextpick.errors import NextpickError
from nextpick_training.ingest import names
from nextpick_training.ingest.columns.roles import Columns
from nextpick_training.ingest.names import plain
from nextpick_training.ingest.shapes import (
    DATE,
    EPOCH,
    HOUR,
    NUMBER,
    ZEROS,
    are_days,
    are_flags,
    is_event_type,
    most,
)

QUALIFIED = ("user", "visitor", "item", "order", "value", "title")
"""The roles that a qualified name may have. A `supplier_price` is not the item's price."""

_SMALL = re.compile(r"\d{1,4}([.,]\d+)?")
_FOR_OR_NEITHER, _AGAINST = ZEROS | {"1", "+1", "1.0"}, re.compile(r"-1(\.0)?")


def choose_by_name(columns: Columns, roles: Sequence[str]) -> None:
    """Fill those of `roles` that the table has."""
    everything = Columns(columns.table)
    export = next((e for e in names.EXPORTS if all(map(everything.find, e.signs.split("|")))), None)
    columns.shop = bool(export and export.shop)
    for role in roles:
        special = export.names.get(role) if export else None
        found = columns.find(special or "")
        found = [place for place in found if role == "item" or _fits(columns, role, place)]
        if export and found:
            columns.take(role, found[0], f"{export.maker} export")
        elif special != "" and role != "visitor":
            _take_usual(columns, role)
    if "time" in roles:
        _find_dates(columns)
    if "type" in roles and "type" not in columns:
        _find_types(columns)
    if "value" in roles or "value" in columns:
        _find_clicks(columns)
    if "value" in roles and "value" not in columns:
        _find_votes(columns)
    if "user" in roles or "user" in columns:
        _find_visitors(columns)


def _take_usual(columns: Columns, role: str) -> None:
    found = _named(columns, role, names.LOG[role])
    if role == "item":
        found = found or _named(columns, role, names.ITEM_NAMES)
    if role in ("user", "item"):
        found = _only(columns, role, found)
    if found:
        columns.take(role, found[0], "by its name")


def _named(columns: Columns, role: str, wanted: str) -> list[int]:
    """The fitting columns with the best of the `wanted` names. Whole names beat qualified ones."""
    header = columns.table.header
    tiers = [columns.find(tier) for tier in wanted.split("|")]
    if role in QUALIFIED:
        ends = {
            p: names.endings(header[p])
            for p in sorted(columns.free(), key=lambda p: len(header[p]))
            if not names.is_about_another(header[p])
        }
        tiers += [
            list(dict.fromkeys(p for name in tier.split() for p in ends if name in ends[p]))
            for tier in wanted.replace(names.VAGUE_VALUES, "").split("|")
        ]
    fitting = ([p for p in tier if _fits(columns, role, p)] for tier in tiers)
    return next(filter(None, fitting), [])


def _fits(columns: Columns, role: str, place: int) -> bool:
    """Whether a column holds what its name promises. An empty one does not."""
    table = columns.table
    if not table.sample or role == "cancelled":
        return True
    cells = table.first_cells(place)
    if role in ("user", "visitor", "item", "order"):
        is_flag = are_flags(cells) and not most(cells, NUMBER)
        return bool(cells) and not is_flag and not most(cells, DATE)
    if role != "value" or not cells:
        return bool(cells)
    if columns.find("weight label", [place]) and "order" in columns:
        return False  # In a shop's export these two describe the product.
    if names.endings(table.header[place]) and not most(cells, NUMBER):
        return False
    if columns.find(names.VAGUE_VALUES, [place]):
        return columns.holds_amounts(place) or (are_flags(cells) and not ZEROS.issuperset(cells))
    return bool(columns.find(names.QUANTITIES, [place]) or table.first_cells(place, ZEROS))


def _only(columns: Columns, role: str, found: list[int]) -> list[int]:
    """The one column of several that is the user or the item, or else a question."""
    table = columns.table
    found = [p for p in found if not columns.find(plain(table.header[p]) + "id", found)]
    if role == "user":
        lesser = columns.find(names.LOG["visitor"])
    else:
        lesser = [p for p in found if len(table.column_sample(p)) < 0.9 * len(table.sample)]
    found = [p for p in found if p not in lesser] or found
    if len(found) > 1:
        listed = " and ".join(f"{table.header[p]!r} (column {p + 1})" for p in sorted(found))
        raise NextpickError(
            f"{table.file.name}: {listed} could each be the {role}. Say which with --{role}-col."
        )
    return found


def _find_visitors(columns: Columns) -> None:
    """An anonymous id stands in where a row has no user, and is the user where the log has none."""
    table, wanted = columns.table, names.LOG["visitor"]
    if "order" in columns and "type" not in columns:  # In a log of sales, a device is a till.
        wanted = wanted.replace("deviceid", "")
    if found := _named(columns, "visitor", wanted):
        columns.take("visitor" if "user" in columns else "user", found[0], "by its name")
    if "user" in columns or "order" not in columns or columns.shop:
        return
    for place in columns.free():
        if names.USER_LIKE.fullmatch(plain(table.header[place])) and table.first_cells(place):
            raise NextpickError(
                f"{table.file.name}: is {table.header[place]!r} the user? If so, pass "
                f"--user-col {place + 1}. If every order is a guest's, pass --user-col none."
            )


def _find_clicks(columns: Columns) -> None:
    """A yes or no for whether the user responded. What was bought or rated had a response."""
    table = columns.table
    if columns.is_named("value", "label") and columns.choices["value"].why == "by its name":
        place = columns.places["value"]
        if are_flags(table.first_cells(place, ZEROS)):
            del columns.places["value"], columns.choices["value"]
    says_more = any(role in columns for role in ("type", "order", "value"))
    for place in columns.find(names.CLICKED if says_more else f"{names.CLICKED} {names.LIKED}"):
        if are_flags(table.first_cells(place, ZEROS)):
            columns.take("clicked", place, "by its name")
            return


def _find_votes(columns: Columns) -> None:
    """A name such as `score` is not enough, but one that holds only 1, 0 and -1 is a vote."""
    for place in columns.find(names.VOTES):
        if most(columns.table.first_cells(place, _FOR_OR_NEITHER), _AGAINST):
            columns.take("value", place, "it holds votes")
            return


def _find_types(columns: Columns) -> None:
    """A name such as `activity_type` is not enough, as `device_type` shows."""
    table = columns.table
    for place in columns.free():
        cells = table.column_sample(place)
        if names.TYPE_LIKE.search(plain(table.header[place])) and most(cells, is_event_type):
            columns.take("type", place, "it holds event types")
            return


def _find_dates(columns: Columns) -> None:
    """Look for dates when no name gave a time, or gave only a time of day or a duration."""
    table = columns.table
    dates = [place for place in columns.find(names.LOG["time"]) if _is_dated(columns, place)][:1]
    if "time" in columns:
        place = columns.places["time"]
        if most(table.column_sample(place), HOUR):
            columns.take("hour", place, "it holds times of day")
        elif not (dates and most(table.column_sample(place), _SMALL)):
            _find_hours(columns)
            return
    dates = dates or [place for place in columns.free() if _is_dated(columns, place)]
    dates = [p for p in dates if _is_the_events(table.header[p])] or dates
    if len(dates) == 1:
        columns.take("time", dates[0], "it holds dates")
        _find_hours(columns)
    elif dates or "hour" in columns:
        raise columns.missing("time", "column that is clearly the events' date")


def _find_hours(columns: Columns) -> None:
    """The `Sale Time` that goes with a `Sale Date`."""
    table, day = columns.table, columns.places["time"]
    for place in columns.find(plain(table.header[day]).replace("date", "time")):
        if are_days(table.column_sample(day)) and most(table.column_sample(place), HOUR):
            columns.take("hour", place, "it holds times of day")


def _is_dated(columns: Columns, place: int) -> bool:
    """Whether a column may say when events happened. A long number needs a fitting name too."""
    name, cells = plain(columns.table.header[place]), columns.table.column_sample(place)
    dates = most(cells, DATE) or (bool(names.TIME_LIKE.search(name)) and most(cells, EPOCH))
    return dates and not names.OTHER_DATES.search(name)


def _is_the_events(name: str) -> bool:
    """`Sale Date` is, while `Date Paid` and `order_delivered_at` are not."""
    others = [word for word in names.words(name) if not names.EVENT_WORD.fullmatch(word)]
    return others != names.words(name) and all(
        names.TIME_LIKE.search(word) or word in ("at", "on", "of") for word in others
    )
