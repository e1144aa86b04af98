"""Choose a log's columns: by flag, by name, or in a file without a header, by what they hold."""

import re
from collections.abc import Mapping

from nextpick.data.trackers import Line
from nextpick.errors import NextpickError
from nextpick_training.ingest import names
from nextpick_training.ingest.columns.by_name import choose_by_name
from nextpick_training.ingest.columns.by_place import choose_by_place
from nextpick_training.ingest.columns.roles import Columns
from nextpick_training.ingest.files.lists import ListTable
from nextpick_training.ingest.files.nested import NestedTable, unnested
from nextpick_training.ingest.files.table import Table
from nextpick_training.ingest.shapes import most

EVENT_EXPORT = ("user", "item", "time", "type", "order", "value", "id")
_EXPORT_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}(Z|\+00:00)")


def choose_columns(table: Table, flags: Mapping[str, str]) -> Columns:
    """`flags` has the columns that the user named, by role."""
    columns = Columns(table := unnested(table, flags.get("item")))
    if not table.header:
        raise NextpickError(f"{table.file.name} is empty. Export it again.")
    if isinstance(table, ListTable):
        columns.take(table.header[0], 0, table.owners)
        columns.take("item", 1, table.items)
        return columns
    if tuple(table.header) == EVENT_EXPORT and (
        not table.sample or most(table.column_sample(2), _EXPORT_TIME)
    ):
        for place, role in enumerate(EVENT_EXPORT):
            columns.take(role, place, "nextpick's event log")
        columns.ours = True
        return columns
    for role, wanted in flags.items():
        if wanted.lower() != "none":
            columns.take(role, _flagged(table, role, wanted), f"--{role}-col")
    roles = [role for role in names.LOG if role not in flags]
    if isinstance(table, NestedTable):
        for role in filter(roles.__contains__, Line._fields):
            columns.take(role, Line._fields.index(role), f"{table.tracker.name} events")
        return columns
    (choose_by_name if table.named else choose_by_place)(columns, roles)
    if "item" not in columns:
        raise columns.missing("item")
    if "user" not in columns and "order" not in columns:
        raise columns.missing("user")
    return columns


def _flagged(table: Table, role: str, wanted: str) -> int:
    if wanted in table.header:
        return table.header.index(wanted)
    if wanted.isdecimal() and 1 <= int(wanted) <= len(table.header):
        return int(wanted) - 1
    if found := Columns(table).find(names.plain(wanted)):
        return found[0]
    raise Columns(table).missing(role, f"column {wanted!r}")
