"""How a log was read. The service shows this publicly, so it holds no paths and no cells."""

from pydantic import BaseModel
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nextpick_training.interactions import Clock


class Choice(BaseModel):
    column: str
    why: str


class FileReading(BaseModel):
    name: str
    rows: int
    columns: dict[str, Choice]
    """By role: user, item, time and so on."""
    rejected: dict[str, list[int]] = {}
    """The first few lines that could not be read, by reason."""


class Reading(BaseModel):
    """Every row of `files` is one of `events` or is counted in `skipped`."""

    events: int
    users: int
    """Identified ones."""
    items: int
    """Those with an event."""
    orders: int
    guest_events: int
    clock: Clock
    first: str | None
    last: str | None
    skipped: dict[str, int]
    files: list[FileReading]
    item_file: FileReading | None = None
    titled_items: int = 0
    items_without_events: int = 0


def print_reading(reading: Reading, console: Console | None = None) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    for label, text in _lines(reading):
        table.add_row(Text(label), Text(text, overflow="fold"))
    (console or Console()).print(table)


def _lines(reading: Reading) -> list[tuple[str, str]]:
    lines = [line for file in reading.files for line in _file_lines("Log", file)]
    if reading.item_file:
        lines += _file_lines("Item file", reading.item_file)
    guests = f", {reading.guest_events:,} of them by guests" if reading.guest_events else ""
    unused = reading.items_without_events
    items = f"{reading.items:,}" + (f", and {unused:,} with no events" if unused else "")
    span = {"sequence": "order only, no dates", "none": "none"}.get(reading.clock)
    lines += [
        ("Events", f"{reading.events:,}{guests}"),
        ("Users", f"{reading.users:,}"),
        ("Items", f"{items}; {reading.titled_items:,} have a title"),
        ("Orders", f"{reading.orders:,}"),
        ("Time", span or f"{reading.first} to {reading.last}"),
    ]
    skipped = [f"{count:,} {reason}" for reason, count in reading.skipped.items()]
    return [*lines, ("Skipped", "\n".join(skipped) or "nothing")]


def _file_lines(label: str, file: FileReading) -> list[tuple[str, str]]:
    lines = [(label, f"{file.name}, {file.rows:,} rows")]
    lines += [(f"  {role}", f"{c.column} ({c.why})") for role, c in file.columns.items()]
    for reason, numbers in file.rejected.items():
        lines.append(("  rejected", f"{reason}: line {', '.join(map(str, numbers))}"))
    return lines
