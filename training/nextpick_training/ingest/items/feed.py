"""Read an item file on its own, with no log, in bounded memory."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

import duckdb

from nextpick.disk import scratch_folder
from nextpick.errors import NextpickError
from nextpick_training.ingest.files.formats import JsonLinesTable
from nextpick_training.ingest.items.item_file import ItemFile
from nextpick_training.ingest.items.rows import Descriptions
from nextpick_training.ingest.options import ReadOptions
from nextpick_training.ingest.report import FileReading

DUCKDB: dict[str, str | bool | int | float | list[str]] = {
    "memory_limit": "128MB",
    "threads": 2,
    "autoinstall_known_extensions": False,
}


class FeedFile:
    """A product feed. It is refused if it is cut short, or changes while it is read."""

    reading: FileReading
    fields: Collection[str]
    """Those that it has columns for. Both are known once a part has been read."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.name, self._path, self._options = path.name, path, options

    def parts(self, known: Collection[str]) -> Iterator[Descriptions]:
        """Items' fields by id. Ids come from the column that has most of those `known`."""
        before = _stamp(self._path)
        with (
            scratch_folder() as scratch,
            duckdb.connect(config=DUCKDB | {"temp_directory": str(scratch)}) as db,
        ):
            db.execute("SET enable_progress_bar = false")
            file = ItemFile(self._path, known, self._options, db, scratch)
            if _stamp(self._path) != before or _is_cut_short(file):
                raise NextpickError(
                    f"{self.name} is only half written. Try again when it is whole. To be safe, "
                    "write a feed under another name, and then rename it."
                )
            self.reading, self.fields = file.reading, file.sources.keys()
            yield from file.parts()


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None


def _is_cut_short(file: ItemFile) -> bool:
    """Whether the last line is unreadable, and has no end."""
    table = file.table
    if isinstance(table, JsonLinesTable):
        broken = file.ids[-1:] == [""]
    else:
        broken = max(table.malformed, default=-1) >= file.reading.rows + table.named
    if not broken:
        return False
    with table.file.path.open("rb") as data:
        data.seek(-1, os.SEEK_END)
        return data.read() not in b"\r\n"
