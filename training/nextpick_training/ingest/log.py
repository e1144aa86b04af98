"""Read logs, the store's events and an item file into one table, and say how."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

import duckdb
import numpy as np

from nextpick.arrays import Mask
from nextpick.disk import scratch_folder
from nextpick.errors import NextpickError
from nextpick_training.data.interactions import Clock, Interactions
from nextpick_training.ingest import names
from nextpick_training.ingest.arrange import in_order, number_baskets, outranked, renumber
from nextpick_training.ingest.columns import choose_columns
from nextpick_training.ingest.files.formats import explained, list_files, open_tables
from nextpick_training.ingest.files.table import File
from nextpick_training.ingest.items.descriptions import Votes, check_match, describe_items
from nextpick_training.ingest.options import ReadOptions
from nextpick_training.ingest.report import FileReading, Reading, summarise
from nextpick_training.ingest.rows import Codebook, Events, RowReader
from nextpick_training.ingest.tally import Tally
from nextpick_training.ingest.times import date_orders

DEFAULTS = ReadOptions()
COPY = "copy of a stored event"


def read_log(
    paths: Sequence[Path],
    options: ReadOptions = DEFAULTS,
    *,
    events: Path | None = None,
    erased: Mapping[str, float] = MappingProxyType({}),
) -> tuple[Interactions, Reading]:
    """Read files and folders, and the store's `events` as `nextpick events` writes them.

    `erased` gives the time at which a user was erased. Only their later store events are kept.
    """
    log, reading = _read(paths, options, events, erased)
    return in_order(log), reading


def inspect_log(paths: Sequence[Path], options: ReadOptions = DEFAULTS) -> Reading:
    """How `read_log` reads these files, without the time that sorting them takes."""
    return _read(paths, options, None, {})[1]


def _read(
    paths: Sequence[Path], options: ReadOptions, events: Path | None, erased: Mapping[str, float]
) -> tuple[Interactions, Reading]:
    files = list_files([*map(Path, paths), *([events] if events else [])], options.items)
    if not files:
        raise NextpickError("There is no log to read. Name a file or a folder.")
    with scratch_folder() as scratch, _connect(str(scratch)) as db:
        reader = _LogReader(db, scratch, options)
        return reader.finish(reader.read_events(files, erased))


def _connect(scratch: str) -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"temp_directory": scratch, "autoinstall_known_extensions": False})
    return db.execute(
        "SET TimeZone = UTC; SET Calendar = gregorian; SET enable_progress_bar = false"
    )


class _LogReader:
    def __init__(self, db: duckdb.DuckDBPyConnection, scratch: Path, options: ReadOptions) -> None:
        self.db, self.scratch, self.options = db, scratch, options
        self.book, self.votes = Codebook(), Votes()
        self.skipped: Counter[str] = Counter()
        self.files: list[FileReading] = []
        self.clocks: dict[Clock, str] = {}
        """The clocks of the logs other than the store's, each with a file that has it."""

    def read_events(self, paths: Sequence[Path], erased: Mapping[str, float]) -> Events:
        tallies = [tally for path in paths for tally in self._load(path)]
        timed = [tally.table for tally in tallies if "time" in tally.columns]
        orders = date_orders(timed, self.options.date_order)
        parts = []
        for tally in tallies:
            table, columns = tally.table, tally.columns
            with explained(table.file.name):
                reader = RowReader(columns, tally, self.book, self.options)
                part, clock = reader.read(orders.get(table.loaded, ""))
                self.files.append(tally.report(self.options.max_rejected))
                self.votes.add(columns, self.options)
            self.db.execute(f"DROP TABLE {table.loaded}")
            self.skipped += tally.skipped
            if len(part.item) and not columns.ours:
                self.clocks[clock] = table.file.name
            parts.append(part)
        if self.options.value_kind and not any("value" in tally.columns for tally in tallies):
            raise NextpickError("--value-kind needs a value column. Name it with --value-col.")
        if len(self.clocks) > 1:
            kinds = ", ".join(f"{name} has {clock}" for clock, name in self.clocks.items())
            raise NextpickError(
                f"The files tell time differently: {kinds}. Give them the same kind of time "
                "column, or pass --time-col none."
            )
        return self._join(parts, erased)

    def _load(self, path: Path) -> list[Tally]:
        flags = self.options.column_flags()
        known = names.vocabulary(names.LOG, *(export.names for export in names.EXPORTS))
        known |= {names.plain(name) for name in flags.values() if not name.isdecimal()} - {"none"}
        with explained(path.name):
            tables = open_tables(File(path.name, path, self.db, self.scratch, known), self.options)
            chosen = [choose_columns(table, flags) for table in tables]
            return [Tally(columns, columns.load()) for columns in chosen]

    def _join(self, parts: list[Events], erased: Mapping[str, float]) -> Events:
        """All files' events, without erased users or further copies of the store's events."""
        events = Events(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]
        if (stored := events.key >= 0).any():
            # A sign-in gives an event another user in later files; a retry gives it another time.
            file = np.repeat(np.arange(len(parts)), [len(part.key) for part in parts])
            moved = outranked(stored, file, events.key, events.item, events.time)
            events = self._keep(events, ~moved, COPY)
        if erased:
            users = self.book.ids.get("user", {})
            until = np.full(len(users) + 1, np.nan)
            for user in erased.keys() & users.keys():
                until[users[user]] = erased[user]
            until = until[events.user]
            later = (events.key >= 0) & (events.time > until)
            events = self._keep(events, np.isnan(until) | later, "erased user")
        if (stored := events.key >= 0).any():
            retried = outranked(
                stored, -np.arange(len(stored)), events.key, events.item, events.user
            )
            events = self._keep(events, ~retried, COPY)
        return events

    def _keep(self, events: Events, keep: Mask, reason: str) -> Events:
        self.skipped[reason] += len(keep) - int(np.count_nonzero(keep))
        return events.where(keep)

    def finish(self, events: Events) -> tuple[Interactions, Reading]:
        skipped = dict((+self.skipped).most_common())
        if not len(events.item):
            causes = "".join(f"; skipped {count:,}: {reason}" for reason, count in skipped.items())
            raise NextpickError(
                f"{self.files[0].name} holds no events{causes}. A log needs rows with an item and "
                "a user or an order."
            )
        user, user_ids = renumber(events.user, list(self.book.ids.get("user", ())))
        item, item_ids = renumber(events.item, list(self.book.ids["item"]))
        described = describe_items(item_ids, self.votes, self.options, self.db, self.scratch)
        unlogged = sorted(described.catalogue.difference(item_ids))
        weights, ratings, top = self.book.weigh(events.signal, events.key < 0)
        log = Interactions(
            user=user,
            item=item,
            time=events.time,
            order=number_baskets(events.order, user),
            weight=weights[events.signal],
            clock=next(iter(self.clocks), "dates"),
            user_ids=user_ids,
            item_ids=item_ids + unlogged,
            catalogue=[described.fields.get(i, {}) for i in item_ids + unlogged],
            rating=ratings[events.signal] if top else None,
            top_rating=top,
        )
        reading = summarise(
            log, skipped, self.files, described.item_file, len(unlogged), described.unlisted
        )
        check_match(reading, self.options)
        return log, reading
