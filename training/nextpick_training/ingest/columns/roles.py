"""The role of each chosen column, and loading those columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from nextpick.errors import NextpickError
from nextpick_training.ingest import names
from nextpick_training.ingest.files.table import Table, quick_whole_number
from nextpick_training.ingest.report import Choice
from nextpick_training.ingest.shapes import DATE, EPOCH, NUMBER, ZEROS, are_codes, most
from nextpick_training.ingest.times import quick_time

LAYOUT_HINT = "If a line holds many items, pass --layout baskets or --layout users."

_WHOLE = re.compile(r"0|[1-9]\d{0,8}")
_OFTEN_WHOLE = ("user", "visitor", "item", "order", "value")


@dataclass
class Columns:
    """The columns of a table that have a role, such as "user" or "time"."""

    table: Table
    places: dict[str, int] = field(default_factory=dict)
    choices: dict[str, Choice] = field(default_factory=dict)
    ours: bool = False
    """Whether the file is from `nextpick events`, whose cells are taken exactly."""
    shop: bool = False
    """Whether a product without an id goes by its title, and customer 0 is a guest."""

    def __contains__(self, role: str) -> bool:
        return role in self.places

    def take(self, role: str, place: int, why: str) -> None:
        self.places[role] = place
        self.choices[role] = Choice(column=self.table.header[place], why=why)

    def free(self) -> list[int]:
        return [p for p in range(len(self.table.header)) if p not in self.places.values()]

    def find(self, wanted: str, among: Sequence[int] | None = None) -> list[int]:
        """The free columns whose whole name is one of the `wanted`, best first."""
        header = {p: names.spellings(self.table.header[p]) for p in among or self.free()}
        found = (place for name in wanted.split() for place in header if name in header[place])
        return list(dict.fromkeys(found))

    def is_named(self, role: str, wanted: str) -> bool:
        """Whether the role's column has one of the `wanted` names, however qualified."""
        name = self.choices[role].column if role in self else ""
        return not (names.spellings(name) | names.endings(name)).isdisjoint(wanted.split())

    def holds_amounts(self, place: int) -> bool:
        """Whether a column's numbers can be ratings or counts, and not just zeros or ids."""
        cells = self.table.first_cells(place, ZEROS)
        return most(cells, NUMBER) and not are_codes(cells)

    def missing(self, role: str, what: str = "", advice: str = "") -> NextpickError:
        """The error for a role that no column clearly has."""
        table = self.table
        found = f"It has {len(table.header)} columns and no header."
        if table.named:
            found = f"Its columns are {', '.join(name[:40] for name in table.header[:30])}."
            if empty := self.find(names.LOG[role]) if not what else []:
                found += f" {table.header[empty[0]]!r} is empty."
        advice = advice or f"Name or number the column with --{role}-col."
        return NextpickError(
            f"{table.file.name} has no {what or role + ' column that nextpick knows'}. {found} "
            + " ".join([advice, *self._hints()])
        )

    def _hints(self) -> list[str]:
        """The other flags that could be the answer. Known names or times rule them out."""
        table = self.table
        if not table.separator or (table.named and table.file.count_known(table.header) > 1):
            return []
        columns = list(map(table.column_sample, range(len(table.header))))
        hints = []
        if table.named and not any(most(c, NUMBER) or most(c, DATE) for c in columns):
            hints.append("If that line is data, pass --no-header.")
        if not any(most(cells, DATE) or most(cells, EPOCH) for cells in columns[1:]):
            hints.append(LAYOUT_HINT)
        return hints

    def load(self) -> int:
        """Load a column for each role. Returns the number of rows."""
        quick = {}
        for role, place in self.places.items():
            cells = self.table.column_sample(place)
            if role in _OFTEN_WHOLE and most(cells, _WHOLE):
                quick[role] = quick_whole_number(role)
            elif role == "time" and (sql := quick_time(cells)):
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
