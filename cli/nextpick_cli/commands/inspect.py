"""`nextpick inspect`."""

from typing import Annotated

from pydantic import Field

from nextpick.remote.url import Source
from nextpick_cli.flags import POSITIONAL
from nextpick_cli.remote import LOGS, SourceOptions, fetched
from nextpick_training.ingest import inspect_log, print_reading


class Options(SourceOptions):
    """Say how a log is read: the columns chosen, the counts, and the rows skipped by reason."""

    logs: Annotated[list[Source], POSITIONAL] = Field(description=LOGS)
    as_json: bool = Field(default=False, alias="json", description="Print JSON.")


def run(options: Options) -> None:
    with fetched(options.logs, options) as files:
        reading = inspect_log(*files)
    if options.as_json:
        print(reading.model_dump_json(indent=2))
    else:
        print_reading(reading)
