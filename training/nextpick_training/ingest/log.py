"""Read logs, the store's events and an item file into one table, and say how."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import duckdb
import numpy as np

from nextpick.data.items import Item
from nextpick.data.owners import CLOCK_LEAD, Owners
from nextpick.disk import scratch_folder
from nextpick.errors import NextpickError
from nextpick_training import HeldBack
from nextpick_training.data.interactions import Clock, Interactions
from nextpick_training.ingest import names
from nextpick_training.ingest.arrange import in_order, number_baskets, renumber
from nextpick_training.ingest.columns import Columns, choose_columns
from nextpick_training.ingest.fees import find_fees
from nextpick_training.ingest.files.formats import explained, list_files, open_tables
from nextpick_training.ingest.files.table import File
from nextpick_training.ingest.items.descriptions import (
    Described,
    LoggedFields,
    check_match,
    describe_items,
)
from nextpick_training.ingest.joining import Joined
from nextpick_training.ingest.options import ReadOptions
from nextpick_training.ingest.report import FileReading, NotProduct, Reading, summarise
from nextpick_training.ingest.rows import Codebook, Events, RowReader
from nextpick_training.ingest.signals import Signals, Weighed
from nextpick_training.ingest.tally import Tally
from nextpick_training.ingest.times import date_orders

DEFAULTS = ReadOptions()
CLOCK_SLACK = 1800.0
"""A row that is this many seconds later than its file's saving shows a clock ahead of UTC."""
_EXACT_TIME = re.compile(r"[\d.]{9,}|.*:\d\d(\.\d+)? ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?).*")


class Stored(NamedTuple):
    """What the service's store adds to a shop's files."""

    events: Path | None = None
    """Its log, as `nextpick events` writes it."""
    owners: Owners = Owners({})
    items: Mapping[str, Item] = MappingProxyType({})
    """Those that were added over HTTP."""


NO_STORE = Stored()


def read_log(
    paths: Sequence[Path], options: ReadOptions = DEFAULTS, stored: Stored = NO_STORE
) -> tuple[Interactions, Reading]:
    """Read files and folders, and the store, for training. Impressions are left out."""
    log, reading = _read(paths, options, stored, training=True)
    if (shown := np.isnan(log.weight)).all():
        raise HeldBack("Every event is an impression. A log needs what users then picked.")
    return in_order(log.where(~shown) if shown.any() else log), reading


def inspect_log(paths: Sequence[Path], options: ReadOptions = DEFAULTS) -> Reading:
    """How `read_log` reads these files, without the time that sorting them takes."""
    return _read(paths, options, NO_STORE, training=False)[1]


def _read(
    paths: Sequence[Path], options: ReadOptions, stored: Stored, *, training: bool
) -> tuple[Interactions, Reading]:
    files = list_files([*map(Path, paths), *filter(None, [stored.events])], options.items)
    if not files:
        raise HeldBack("There is no log to read. Name a file or a folder.")
    with scratch_folder() as scratch, _connect(str(scratch)) as db:
        reader = _LogReader(db, scratch, options)
        return reader.finish(reader.read_events(files, stored.owners), stored.items, training)


def _connect(scratch: str) -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"temp_directory": scratch, "autoinstall_known_extensions": False})
    return db.execute(
        "SET TimeZone = UTC; SET Calendar = gregorian; SET enable_progress_bar = false"
    )


class _LogReader:
    def __init__(self, db: duckdb.DuckDBPyConnection, scratch: Path, options: ReadOptions) -> None:
        self.db, self.scratch, self.options = db, scratch, options
        self.book, self.signals, self.fields = Codebook(), Signals(options), LoggedFields()
        self.skipped: Counter[str] = Counter()
        self.files: list[FileReading] = []
        self.clocks: dict[Clock, str] = {}
        """The clocks of the logs other than the store's, each with a file that has it."""
        self.local_time = bool(options.local_time)

    def read_events(self, paths: Sequence[Path], owners: Owners) -> Joined:
        loaded = [(tally, path) for path in paths for tally in self._load(path)]
        tallies = [tally for tally, _ in loaded]
        timed = [tally.table for tally in tallies if "time" in tally.columns]
        orders = date_orders(timed, self.options.date_order)
        parts = [self._read(tally, path, orders) for tally, path in loaded]
        if self.options.value_kind and not any("value" in tally.columns for tally in tallies):
            raise NextpickError("--value-kind needs a value column. Name it with --value-col.")
        if len(self.clocks) > 1:
            kinds = ", ".join(f"{name} has {clock}" for clock, name in self.clocks.items())
            raise NextpickError(
                f"The files tell time differently: {kinds}. Give them the same kind of time "
                "column, or pass --time-col none."
            )
        joined = Joined(parts, self.book, self.skipped)
        joined.reassign(owners, [self._lead(tally.columns) for tally in tallies])
        return joined

    def _read(self, tally: Tally, path: Path, date_orders: Mapping[str, str]) -> Events:
        table, columns = tally.table, tally.columns
        with explained(table.file.name):
            reader = RowReader(tally, self.book, self.signals)
            part, clock = reader.read(date_orders.get(table.loaded, ""))
            self.files.append(tally.report(self.options.max_rejected))
            self.fields.add(columns, self.options)
        self.db.execute(f"DROP TABLE {table.loaded}")
        self.skipped += tally.skipped
        if len(part.item) and not columns.ours:
            self.clocks[clock] = table.file.name
            if self.options.local_time is None and clock == "dates" and _has_no_offsets(columns):
                self.local_time |= bool(part.time.max() > path.stat().st_mtime + CLOCK_SLACK)
        return part

    def _lead(self, columns: Columns) -> float:
        """How far a table's times may be ahead of UTC, or NaN if they are no dates."""
        if not columns.ours and "dates" not in self.clocks:
            return np.nan
        return CLOCK_LEAD if self.local_time and _has_no_offsets(columns) else 0.0

    def _load(self, path: Path) -> list[Tally]:
        flags = self.options.column_flags()
        known = names.vocabulary(names.LOG, *(export.names for export in names.EXPORTS))
        known |= {names.plain(name) for name in flags.values() if not name.isdecimal()} - {"none"}
        with explained(path.name):
            tables = open_tables(File(path.name, path, self.db, self.scratch, known), self.options)
            chosen = [choose_columns(table, flags) for table in tables]
            return [Tally(columns, columns.load()) for columns in chosen]

    def finish(
        self, joined: Joined, added: Mapping[str, Item], training: bool
    ) -> tuple[Interactions, Reading]:
        self._require_events(joined.events)
        weighed = self.signals.weigh(joined.events.signal)
        joined.drop_copies(weighed)
        with_returns = joined.events
        joined.weigh(weighed)
        logged = renumber(joined.events.item, list(self.book.ids["item"]))[1]
        described = describe_items(logged, self.fields, self.options, self.db, self.scratch, added)
        fees = self._find_fees(with_returns, weighed, described)
        del with_returns
        joined.drop_items([fee.item for fee in fees], "not a product")
        if training:
            joined.drop_unknown_items(described.catalogue)
        self._require_events(events := joined.events)
        user, user_ids = renumber(events.user, list(self.book.ids["user"]))
        item, item_ids = renumber(events.item, list(self.book.ids["item"]))
        set_aside = sorted(fee.item for fee in fees)
        unlogged = sorted(described.catalogue.difference(item_ids, set_aside))
        item_ids += unlogged + set_aside
        log = Interactions(
            user=user,
            item=item,
            time=events.time,
            order=number_baskets(events.order, user),
            weight=joined.weights,
            clock=next(iter(self.clocks), "dates"),
            user_ids=user_ids,
            item_ids=item_ids,
            catalogue=[described.fields.get(i, {}) for i in item_ids],
            rating=weighed.ratings[events.signal] if weighed.top_rating else None,
            top_rating=weighed.top_rating,
            custom_weights=self.options.custom_weights(),
        )
        skipped = dict((+self.skipped).most_common())
        reading = summarise(
            log, skipped, self.files, described.item_file, len(unlogged), described.unlisted, fees
        )
        reading.types = self.signals.types(events.signal, weighed)
        reading.closed_catalogue = bool(described.item_file) and self.options.other_items != "list"
        reading.local_time = self.local_time
        check_match(reading, self.options)
        return log, reading

    def _find_fees(
        self, events: Events, weighed: Weighed, described: Described
    ) -> list[NotProduct]:
        """Find what is no product, and put that and the shop's flags into the items' fields."""
        logged, fields, options = self.book.ids["item"], described.fields, self.options
        ids = [*logged, *sorted(described.catalogue.difference(logged))]

        def mark(items: Iterable[str], is_product: bool) -> None:
            for item in items:
                if item in logged or item in described.catalogue:
                    fields[item] = fields.get(item, {}) | {"is_product": is_product}

        mark(options.product, True)
        mark(options.not_product, False)
        items = [fields.get(item, {}) for item in ids]
        fees = find_fees(events, weighed, ids, items, self.fields.prices())
        mark((fee.item for fee in fees), False)
        return fees

    def _require_events(self, events: Events) -> None:
        if not len(events.item):
            skipped = (+self.skipped).most_common()
            causes = "".join(f"; skipped {count:,}: {reason}" for reason, count in skipped)
            raise NextpickError(
                f"{self.files[0].name} holds no events{causes}. A log needs rows with an item and "
                "a user or an order."
            )


def _has_no_offsets(columns: Columns) -> bool:
    """Whether a table's times are written with nothing to say what their time zone is."""
    cells = columns.table.column_sample(columns.places["time"]) if "time" in columns else []
    return not all(map(_EXACT_TIME.fullmatch, cells))
