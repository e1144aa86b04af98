"""How a log was read. The service shows this publicly, so it holds no paths and no users."""

from collections.abc import Container
from datetime import UTC, datetime, timedelta
from itertools import compress
from typing import Any, SupportsFloat

import numpy as np
from pydantic import BaseModel
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nextpick_training.data.interactions import Clock, Interactions

NOT_PRODUCTS_SHOWN = 30


class Choice(BaseModel):
    column: str
    why: str


class FileReading(BaseModel):
    name: str
    rows: int
    encoding: str | None = None
    """Of a text file."""
    columns: dict[str, Choice]
    """By role: user, item, time and so on."""
    unused_columns: list[str] = []
    private_columns: list[str] = []
    """An item file's columns that were left out because they are not known to be public."""
    title_lines: int = 0
    """Lines above the header, which are not among `rows`."""
    rejected: dict[str, list[int]] = {}
    """The first few lines that could not be read, by reason."""


class EventType(BaseModel):
    events: int
    weight: float
    """Before any amount. 0 is no liking."""


class NotProduct(BaseModel):
    """Postage, a fee, a discount or an adjustment."""

    item: str
    title: str | None
    rows: int
    why: str


class Reading(BaseModel):
    """Every row of `files` is one of `events` or is counted in `skipped`."""

    events: int
    users: int
    """Identified ones."""
    items: int
    """Those with an event."""
    orders: int
    guest_events: int
    unliked_events: int = 0
    """Those with no liking: impressions, rejections, refunds, and the likings that they undid."""
    types: dict[str, EventType] = {}
    """The commonest event types, as the files write them."""
    local_time: bool = False
    """Whether the log's times may be ahead of UTC."""
    clock: Clock
    first: str | None
    last: str | None
    skipped: dict[str, int]
    files: list[FileReading]
    item_file: FileReading | None = None
    titled_items: int = 0
    items_without_events: int = 0
    closed_catalogue: bool = False
    """Whether only the catalogue's items can be listed."""
    unlisted_items: int = 0
    """Those that the catalogue lacks: they are learned from, but never listed."""
    unlisted_events: int = 0
    not_products: list[NotProduct] = []
    """What was set aside, commonest first."""

    def public(self) -> dict[str, Any]:
        """For the model card, which the service shows."""
        return self.model_dump(mode="json", exclude={"item_file": {"private_columns"}})


def summarise(
    log: Interactions,
    skipped: dict[str, int],
    files: list[FileReading],
    item_file: FileReading | None,
    items_without_events: int,
    unlisted: Container[str],
    not_products: list[NotProduct],
) -> Reading:
    dated = log.clock == "dates"
    products = [item.get("is_product", True) for item in log.catalogue]
    is_unlisted = np.array([item in unlisted for item in log.item_ids]) & products
    return Reading(
        events=len(log),
        users=log.n_users,
        items=sum(products) - items_without_events,
        orders=int(log.order.max()) + 1,
        guest_events=int((log.user < 0).sum()),
        unliked_events=int((~(log.weight > 0)).sum()),
        clock=log.clock,
        first=_iso(log.time.min()) if dated else None,
        last=_iso(log.time.max()) if dated else None,
        skipped=skipped,
        files=files,
        item_file=item_file,
        titled_items=sum("title" in item for item in compress(log.catalogue, products)),
        items_without_events=items_without_events,
        unlisted_items=int(is_unlisted.sum()),
        unlisted_events=int(np.count_nonzero(is_unlisted[log.item])) if unlisted else 0,
        not_products=not_products,
    )


def _iso(seconds: SupportsFloat) -> str:
    return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=float(seconds))).isoformat()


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
    unliked = reading.unliked_events
    disliked = f"; {unliked:,} are no liking" if unliked else ""
    unused = reading.items_without_events
    items = f"{reading.items:,}" + (f", and {unused:,} with no events" if unused else "")
    types = [f"{t.events:,} {name}, weight {t.weight:g}" for name, t in reading.types.items()]
    span = {"sequence": "order only, no dates", "none": "none"}.get(reading.clock)
    lines += [
        ("Events", f"{reading.events:,}{guests}{disliked}"),
        ("Types", "\n".join(types)),
        ("Users", f"{reading.users:,}"),
        ("Items", f"{items}; {reading.titled_items:,} have a title"),
        ("Orders", f"{reading.orders:,}"),
        ("Time", span or f"{reading.first} to {reading.last}"),
    ]
    if reading.unlisted_items:
        share = (
            f"{reading.unlisted_events:,} events ({reading.unlisted_events / reading.events:.1%})"
        )
        lines.append(
            ("Unlisted", f"{reading.unlisted_items:,} items not in the item file: {share}")
        )
    if reading.not_products:
        lines.append(("Set aside", "\n".join(_not_products(reading.not_products))))
    skipped = [f"{count:,} {reason}" for reason, count in reading.skipped.items()]
    return [*lines, ("Skipped", "\n".join(skipped) or "nothing")]


def _not_products(found: list[NotProduct]) -> list[str]:
    lines = [
        f"{fee.item}{f' ({fee.title})' if fee.title else ''}, {fee.rows:,} rows: {fee.why}"
        for fee in found[:NOT_PRODUCTS_SHOWN]
    ]
    if more := len(found) - len(lines):
        lines.append(f"and {more:,} more, which `inspect --json` lists")
    return [*lines, "These are no products. Overrule that with --product ID or --not-product ID."]


def _file_lines(label: str, file: FileReading) -> list[tuple[str, str]]:
    title = f", below {file.title_lines} of title" if file.title_lines else ""
    encoding = f", in {file.encoding}" if file.encoding else ""
    lines = [(label, f"{file.name}, {file.rows:,} rows{title}{encoding}")]
    lines += [(f"  {role}", f"{c.column} ({c.why})") for role, c in file.columns.items()]
    if file.private_columns:
        lines.append(("  not public", f"{', '.join(file.private_columns)} (see --attributes)"))
    if file.unused_columns:
        lines.append(("  not used", ", ".join(file.unused_columns)))
    for reason, numbers in file.rejected.items():
        lines.append(("  rejected", f"{reason}: line {', '.join(map(str, numbers))}"))
    return lines
