"""`nextpick train`."""

import os
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from pydantic import Field

from nextpick_cli.flags import POSITIONAL
from nextpick_training.data.interactions import Interactions
from nextpick_training.ingest import Reading, ReadOptions, read_log
from nextpick_training.settings import Settings

DEFAULT_OUT = Path("models")


class Options(Settings, ReadOptions):
    """Read a log, fit a model, evaluate it, and publish it as the version to serve."""

    logs: Annotated[tuple[Path, ...], POSITIONAL] = Field(
        default=(), description="Log files, or folders of them."
    )
    out: Path = Field(default=DEFAULT_OUT, description="The models folder.")
    store: str | None = Field(
        default=None,
        repr=False,
        description="Learn from this store's events too, and leave out its erased users: "
        "a Redis URL or an SQLite file. Default: NEXTPICK_STORE, if it is set.",
    )
    force: bool = Field(
        default=False,
        description="Publish even a model that is worse than trending, or whose log has halved.",
    )


def run(options: Options) -> None:
    from nextpick_training.pipeline import TrainingData, train

    settings = Settings(**options.model_dump(include=set(Settings.model_fields)))
    if version := train(
        lambda: TrainingData(*_read(options)), options.out, settings, force=options.force
    ):
        where = "" if options.out == DEFAULT_OUT else f" --models {shlex.quote(str(options.out))}"
        print(f"\nPublished version {version}. Serve it with: nextpick serve{where}")


def _read(options: Options) -> tuple[Interactions, Reading]:
    if not (store := options.store or os.environ.get("NEXTPICK_STORE")):
        return read_log(options.logs, options)
    from nextpick_service.jobs.archive import archive_events

    with TemporaryDirectory(prefix="nextpick-") as scratch:
        path = Path(scratch) / "store.parquet"
        archived = archive_events(store, path)
        events = path if archived.events else None
        return read_log(options.logs, options, events=events, erased=archived.erased)
