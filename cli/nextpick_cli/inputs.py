"""All that a training reads: what the command names, and what the shop remembers for the rest."""

import math
import os
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from nextpick.bundle.format import read_manifest
from nextpick.bundle.repository import ModelRepository
from nextpick.data.events import parse_weight
from nextpick.data.owners import Owners
from nextpick.data.tables import column_names
from nextpick.disk import scratch_folder
from nextpick.errors import BundleError, NextpickError
from nextpick.remote.url import Source, Url
from nextpick_cli.commands.items import sync_items
from nextpick_cli.flags import POSITIONAL, as_flags
from nextpick_cli.remote import LOGS, SourceOptions, fetched
from nextpick_cli.sources import NONE, ShopMemory, Training, without_password
from nextpick_service.jobs.archive import COLUMNS, snapshot
from nextpick_training.data.interactions import Interactions
from nextpick_training.ingest import Reading, ReadOptions, Stored, read_log

SNAPSHOT = "store.parquet"


class InputOptions(SourceOptions):
    logs: Annotated[tuple[Source, ...], POSITIONAL] = Field(
        default=(), description=f"{LOGS} Default: those of the last time."
    )
    store: str | None = Field(
        default=None,
        repr=False,
        description="The store whose events, merges and erasures count: a Redis URL, an SQLite "
        "file or 'none'. Default: NEXTPICK_STORE, or else the one that `serve` uses.",
    )
    archive: tuple[Path, ...] = Field(
        default=(),
        description="An archive of `nextpick events` to read in place of the remembered ones, or "
        "'none'. Repeat it for several.",
    )
    fresh: bool = Field(
        default=False, description="Forget the remembered files, flags, archives and store."
    )


class Inputs:
    """`read` once, then `remember` if a model is published."""

    def __init__(self, options: InputOptions, models: Path) -> None:
        self._options, self._memory = options, ShopMemory(models)
        self._store: str | None = None
        self._used = Training()
        self._other_items = False
        """Whether the item file is another than last time, or is read otherwise."""

    def read(self) -> tuple[Interactions, Reading, Owners, int]:
        """The log, how it was read, the store's merges and erasures, and the store's revision."""
        options = self._options
        given = options.store or os.environ.get("NEXTPICK_STORE")
        self._store = self._memory.find_store(given, fresh=options.fresh)
        with scratch_folder() as scratch:
            # The store comes first: what a trim takes from it meanwhile is then in an archive.
            live = snapshot(self._store, scratch / SNAPSHOT) if self._store else None
            used = self._used = self._choose(live.archives if live else {})
            stored, items = Stored(), used.items
            if live:
                outdated = live.feed_time < _modified(items)
                if outdated and live.feed_time and not (self._other_items or self._sync(dry=True)):
                    items, outdated = None, False
                described = live.described(not outdated)
                stored = Stored(scratch / SNAPSHOT if live.events else None, live.owners, described)
            self._announce()
            reading_options = SourceOptions(items=items, **used.flags)
            with fetched([*used.logs, *used.archives], reading_options) as files:
                log, reading = read_log(*files, stored)
        if reading.local_time:
            used.flags["local_time"] = True
        return log, reading, stored.owners, live.revision if live else 0

    @property
    def logs(self) -> list[Source]:
        """The files that were read, other than the store's events and their archives."""
        return self._used.logs

    def remember(self) -> None:
        self._memory.remember_training(self._used, self._store, fresh=self._options.fresh)

    def sync_catalogue(self) -> None:
        """Tell the store of the item file too, or its feed and its changes would hide that."""
        if self._used.items and self._store:
            self._sync(dry=False)

    def _sync(self, *, dry: bool) -> bool:
        """Whether the item file is accepted. If not, the store's last feed stands in for it."""
        assert self._used.items and self._store
        where = self._used.items, self._store, self._memory.models, ReadOptions(**self._used.flags)
        try:
            synced = sync_items(*where, if_newer=not self._other_items, anew=False, dry_run=dry)
        except NextpickError as error:
            print(f"warning: The live catalogue stays as it was. {error}", file=sys.stderr)
            return False
        if synced and synced.counts and not dry:
            print(synced)
        return True

    def _choose(self, store_archives: Mapping[str, int]) -> Training:
        options, memory = self._options, self._memory
        last = Training() if options.fresh else memory.load().training or self._from_card()

        def remembered[T: Path | Url](source: T, name: str) -> Path | T:
            found = memory.located(source)
            return memory.require(found, name) if isinstance(found, Path) else found

        named = [log for log in options.logs if isinstance(log, Path) and _is_archive(log)]
        logs = [log for log in options.logs if log not in named]
        archives = [path for path in options.archive if str(path) != NONE]
        if not (options.archive or options.fresh):
            known = last.known_archives
            newer = [Path(p) for p, rev in store_archives.items() if known.get(p) != rev]
            # One that is gone, but is named in another folder, has moved there.
            moved = {path.name for path in named}
            archives = [
                remembered(path, "archive")
                for path in (*last.archives, *newer)
                if memory.located(path).exists() or path.name not in moved
            ]
        items = options.items or (last.items and remembered(last.items, "items"))
        used = Training(
            logs=logs if options.logs else [remembered(log, "log") for log in last.logs],
            items=None if str(items) == NONE else items,
            archives=list({path.resolve(): path for path in (*archives, *named)}.values()),
            flags=_joined_flags(last.flags, options),
            known_archives=dict(store_archives) if self._store else last.known_archives,
        )
        if used.items and last.items:
            same_file = not options.items or str(last.items) == str(memory.kept(options.items))
            self._other_items = not same_file or used.item_flags != last.item_flags
        return used

    def _from_card(self) -> Training:
        """A folder from before `sources.json`. Its model card has the files' names, at least."""
        with suppress(BundleError):
            card = read_manifest(ModelRepository(self._memory.models).current_folder()).card
            if card.reading and not card.synthetic:
                return _recalled(Reading.model_validate(card.reading))
        return Training()

    def _announce(self) -> None:
        used, options = self._used, self._options
        words = [*map(str, used.logs), *as_flags({"items": used.items} | used.flags)]
        words += as_flags({"archive": used.archives})
        words += as_flags({"store": self._store and without_password(self._store)})
        afresh = (
            "" if options.fresh else " The next training remembers these, unless given --fresh."
        )
        print(f"Training from: {shlex.join(words)}.{afresh}", flush=True)


def _modified(file: Source | None) -> float:
    if isinstance(file, Url):
        return math.inf
    return file.stat().st_mtime if file and file.exists() else 0


def _is_archive(path: Path) -> bool:
    return path.is_file() and column_names(path) == list(COLUMNS)


def _joined_flags(last: Mapping[str, Any], options: ReadOptions) -> dict[str, Any]:
    """A flag overrides its remembered value, and a `--weight` only that of its own type."""
    names = set(ReadOptions.model_fields) - {"items"}
    flags = {**last, **options.model_dump(mode="json", include=names, exclude_unset=True)}
    if rules := [*last.get("weight", ()), *options.weight]:
        flags["weight"] = list({parse_weight(rule)[0]: rule for rule in rules}.values())
    for name, opposite in (("product", options.not_product), ("not_product", options.product)):
        if items := [*last.get(name, ()), *getattr(options, name)]:
            flags[name] = [item for item in dict.fromkeys(items) if item not in opposite]
    return flags


def _recalled(reading: Reading) -> Training:
    training = Training()
    if reading.item_file:
        training.items = Path(reading.item_file.name.partition(", sheet ")[0])
    for file in reading.files:
        for role, choice in file.columns.items():
            if choice.why.startswith(f"--{role}-col"):
                training.flags[f"{role}_col"] = choice.column.removeprefix("column ")
        if "id" in file.columns and file.name != SNAPSHOT:
            training.archives.append(Path(file.name))
    return training
