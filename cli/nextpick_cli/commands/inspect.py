"""`nextpick inspect`."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from nextpick_cli.flags import POSITIONAL
from nextpick_training.ingest import ReadOptions, inspect_log, print_reading


class Options(ReadOptions):
    """Say how a log is read: the columns chosen, the counts, and the rows skipped by reason."""

    logs: Annotated[list[Path], POSITIONAL] = Field(description="Log files, or folders of them.")
    as_json: bool = Field(default=False, alias="json", description="Print JSON.")


def run(options: Options) -> None:
    reading = inspect_log(options.logs, options)
    if options.as_json:
        print(reading.model_dump_json(indent=2))
    else:
        print_reading(reading)
