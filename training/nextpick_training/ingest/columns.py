"""Choose a log's columns: by flag, by name, or in a file without a header, by place."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from nextpick.data.events import usual_weight
from nextpick.errors import NextpickError
from nextpick_training.ingest import names
from nextpick_training.ingest.files.table import Table, quick_whole_number
from nextpick_training.ingest.names import plain
from nextpick_training.ingest.report import Choice
from nextpick_training.ingest.times import quick_time

EVENT_EXPORT = ("user", "item", "time", "type", "order", "value", "id")
_EXPORT_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}(Z|\+00:00)")
MAX_UNNAMED_COLUMNS = 5
LAYOUT_HINT = "If a line holds many items, pass --layout baskets or --layout users."

_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d\d(\d\d)?([ T,].*)?")
_EPOCH = re.compile(r"\d{9,19}([.,]\d+)?")
_WORDED_DATE = re.compile(r"(\d\d?[- ][A-Z][a-z]{2,8}[- ]|[A-Z][a-z]{2,8} \d\d?, )\d{4}( .*)?")
_SMALL = re.compile(r"\d{1,4}([.,]\d+)?")
_WHOLE = re.compile(r"0|[1-9]\d{0,8}")
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_HOUR = re.compile(r"(1899\S+ )?\d\d?:\d\d.*")


@dataclass
class Columns:
    table: Table
    places: dict[str, int] = field(default_factory=dict)
    choices: dict[str, Choice] = field(default_factory=dict)
    ours: bool = False
    """Whether the file is from `nextpick events`, whose cells are taken exactly."""
    shop: bool = False

    def __contains__(self, role: str) -> bool:
        return role in self.places

    def take(self, role: str, place: int, why: str) -> None:
        self.places[role] = place
        self.choices[role] = Choice(column=self.table.header[place], why=why)

    def free(self) -> list[int]:
        return [p for p in range(len(self.table.header)) if p not in self.places.values()]

    def find(self, wanted: str, among: Sequence[int] | None = None) -> list[int]:
        """The free columns that have one of the `wanted` names, best first."""
        header = {p: plain(self.table.header[p]) for p in among or self.free()}
        return [place for name in wanted.split() for place in header if header[place] == name]

    def is_named(self, role: str, wanted: str) -> bool:
        return role in self and bool(self.find(wanted, [self.places[role]]))

    def load(self) -> int:
        """Load a column for each role. Returns the number of rows."""
        quick = {}
        for role, place in self.places.items():
            if role in ("user", "item", "order", "value") and _holds(self.table, place, _WHOLE):
                quick[role] = quick_whole_number(role)
            elif role == "time" and (sql := quick_time(self.table.column_sample(place))):
                quick[role] = sql
        return self.table.load(self._cells(), quick)

    def _cells(self) -> dict[str, str]:
        cells = {role: f"c{place}" for role, place in self.places.items()}
        if self.shop and "title" in cells:
            cells["item"] = f"coalesce(nullif(trim({cells['item']}), ''), {cells['title']})"
        if hour := cells.pop("hour", None):
            day = f"replace(trim({cells['time']}), ' 00:00:00', '')"
            cells["time"] = rf"{day} || ' ' || regexp_replace(trim({hour}), '^1899\S+ ', '')"
        if self.ours:
            cells["id"] = "coalesce(nullif(c6, ''), concat_ws(' ', c1, c2, c3, c4))"
        return cells


def choose_columns(table: Table, flags: Mapping[str, str]) -> Columns:
    columns = Columns(table)
    if not table.header:
        raise NextpickError(f"{table.file.name} is empty. Export it again.")
    if tuple(table.header) == EVENT_EXPORT and (not table.sample or _holds(table, 2, _EXPORT_TIME)):
        for place, role in enumerate(EVENT_EXPORT):
            columns.take(role, place, "nextpick's event log")
        columns.ours = True
        return columns
    for role, wanted in flags.items():
        if wanted.lower() != "none":
            columns.take(role, _flagged(table, role, wanted), f"--{role}-col")
    roles = [role for role in names.LOG if role not in flags]
    (_choose_by_name if table.named else _choose_by_place)(columns, roles)
    if "item" not in columns:
        raise _missing(table, "item")
    if "user" not in columns and "order" not in columns:
        raise _missing(table, "user")
    if "user" not in columns and "user" not in flags and not columns.shop:
        for place in columns.free():
            if names.USER_LIKE.fullmatch(plain(table.header[place])):
                raise NextpickError(
                    f"{table.file.name}: is {table.header[place]!r} the user? If so, pass "
                    f"--user-col {place + 1}. If every order is a guest's, pass --user-col none."
                )
    return columns


def _flagged(table: Table, role: str, wanted: str) -> int:
    if wanted in table.header:
        return table.header.index(wanted)
    if wanted.isdecimal() and 1 <= int(wanted) <= len(table.header):
        return int(wanted) - 1
    if found := Columns(table).find(plain(wanted)):
        return found[0]
    raise _missing(table, role, f"column {wanted!r}")


def _choose_by_name(columns: Columns, roles: Sequence[str]) -> None:
    everything = Columns(columns.table)
    export = next((e for e in names.EXPORTS if all(map(everything.find, e.signs.split("|")))), None)
    columns.shop = bool(export and export.shop)
    for role in roles:
        special = export.names.get(role) if export else None
        if export and special and (found := columns.find(special)):
            columns.take(role, found[0], f"{export.maker} export")
        elif special != "" and (found := _usual(columns, role)):
            columns.take(role, found[0], "by its name")
    if "time" in roles:
        _find_dates(columns)


def _find_dates(columns: Columns) -> None:
    """Look for dates when no name gave a time, or gave only a time of day or a duration."""
    table = columns.table
    dates = columns.find(names.LOG["time"])[:1]
    if "time" in columns:
        place = columns.places["time"]
        if _holds(table, place, _HOUR):
            columns.take("hour", place, "it holds times of day")
        elif not (dates and _holds(table, place, _SMALL) and _is_dated(table, dates[0])):
            return
    dates = dates or [place for place in columns.free() if _is_dated(table, place)]
    if len(dates) == 1:
        columns.take("time", dates[0], "it holds dates")
    elif dates or "hour" in columns:
        raise _missing(table, "time", "column that is clearly the events' date")


def _is_dated(table: Table, place: int) -> bool:
    """Whether a column may say when events happened. A long number needs a fitting name too."""
    name = plain(table.header[place])
    epochs = bool(names.TIME_LIKE.search(name)) and _holds(table, place, _EPOCH)
    dates = epochs or _holds(table, place, _DATE) or _holds(table, place, _WORDED_DATE)
    return dates and not names.OTHER_DATES.search(name)


def _usual(columns: Columns, role: str) -> list[int]:
    """The columns with the role's best names. A second user or item column is a question."""
    header = columns.table.header
    found = next(filter(None, map(columns.find, names.LOG[role].split("|"))), [])
    if role == "value":  # In a shop's export these two describe the product.
        vague = columns.find("weight label", found)
        fits = "order" not in columns
        return [p for p in found if p not in vague or (fits and _holds(columns.table, p, _NUMBER))]
    if role in ("user", "item"):
        found = [p for p in found if not columns.find(plain(header[p]) + "id", found)]
        if len(found) > 1:
            listed = " and ".join(f"{header[p]!r} (column {p + 1})" for p in sorted(found))
            raise NextpickError(
                f"{columns.table.file.name}: {listed} could each be the {role}. "
                f"Say which with --{role}-col."
            )
    return found


def _choose_by_place(columns: Columns, roles: Sequence[str]) -> None:
    """User and item come first, unless a date does. Further columns go by what they hold."""
    table = columns.table
    free = [place for place in columns.free() if table.column_sample(place)]
    if len(free) > MAX_UNNAMED_COLUMNS:
        return
    for place in free:
        role = next((r for r in _possible(columns, place) if r in roles and r not in columns), None)
        if role:
            columns.take(role, place, "by its place and contents")
        elif "user" in roles and "item" in roles and not _holds(table, place, _NUMBER):
            raise _missing(table, "item", "column that is clearly the item")


def _possible(columns: Columns, place: int) -> list[str]:
    table = columns.table
    if _holds(table, place, _DATE):
        return ["time"]
    if "item" not in columns or not ("user" in columns or "order" in columns):
        return ["item"] if "order" in columns else ["user", "item"]
    if _holds(table, place, _EPOCH):
        return ["time"]
    if _holds(table, place, _NUMBER):
        return ["time"] if _counts_up(columns, place) else ["value", "time"]
    kinds = {plain(cell) for cell in table.column_sample(place)}
    return ["type"] if "click" in kinds or any(map(usual_weight, kinds)) else []


def _counts_up(columns: Columns, place: int) -> bool:
    """Whether a file's last column numbers each user's events."""
    user, width = columns.places.get("user", 0), len(columns.table.header)
    rows = [row for row in columns.table.sample if len(row) == width and row[place].isdecimal()]
    steps = {int(b[place]) - int(a[place]) for a, b in pairwise(rows) if a[user] == b[user]}
    return place == width - 1 and steps == {1}


def _holds(table: Table, place: int, pattern: re.Pattern[str]) -> bool:
    """Whether most of a column's first cells have this form."""
    cells = table.column_sample(place)
    return sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells) / 2


def _missing(table: Table, role: str, what: str = "") -> NextpickError:
    found = f"Its columns are {', '.join(name[:40] for name in table.header[:30])}."
    if table.named:
        found += " If that line is data, pass --no-header."
    else:
        found = f"It has {len(table.header)} columns and no header."
    return NextpickError(
        f"{table.file.name} has no {what or role + ' column that nextpick knows'}. {found} "
        f"Name or number the column with --{role}-col. {LAYOUT_HINT}"
    )
