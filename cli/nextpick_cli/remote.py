"""Logs and item files that may be URLs. The reader is given local copies."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import Field

from nextpick.disk import scratch_folder
from nextpick.remote.fetch import fetch, fetch_file
from nextpick.remote.url import Source
from nextpick_training.ingest import ReadOptions

LOGS = "Log files, folders of them, or postgresql://, s3:// or https:// URLs."


class SourceOptions(ReadOptions):
    items: Source | None = Field(  # type: ignore[assignment]
        default=None,
        description="A file or URL of items: id, title, categories, price and the like.",
    )


@contextmanager
def fetched(
    logs: Sequence[Source], options: SourceOptions
) -> Iterator[tuple[list[Path], ReadOptions]]:
    """The first two arguments of `read_log`. The copies last as long as the block."""
    with scratch_folder() as scratch:
        items = options.items and fetch_file(options.items, scratch)
        paths = [fetch(log, scratch, but=options.items) for log in dict.fromkeys(logs)]
        yield paths, options.model_copy(update={"items": items})
