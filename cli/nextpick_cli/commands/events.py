"""`nextpick events`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import Field

from nextpick.bundle.format import read_manifest
from nextpick.bundle.repository import bundle_folder
from nextpick.data.events import Weights
from nextpick.errors import NextpickError
from nextpick_cli.flags import POSITIONAL
from nextpick_cli.sources import ShopMemory, shop_store
from nextpick_service.settings import StoreSettings


class Options(StoreSettings):
    """Write the store's event log to a file that `train` reads.

    A file from an earlier run is added to: it keeps its events, except those of erased users.
    """

    file: Annotated[Path, POSITIONAL] = Field(
        default=Path("events.csv"), description="A .csv or .parquet file."
    )
    trim: bool = Field(default=False, description="Then remove from the log what the file holds.")
    fresh: bool = Field(
        default=False, description="If the file is an archive that has been lost, start it again."
    )


def run(options: Options) -> None:
    from nextpick_service.jobs.archive import archive_events, missing_archive

    store, file = shop_store(options) or options.store, options.file
    if not (options.fresh or file.exists()) and ShopMemory(options.models).has_archive(file):
        raise missing_archive(file)
    weights = _weights(options)
    archived = archive_events(store, file, trim=options.trim, weights=weights, fresh=options.fresh)
    print(f"{file} holds {archived.events:,} events.")
    if options.trim:
        print(f"Removed {archived.trimmed:,} entries from the store's log.")


def _weights(options: Options) -> Weights:
    """The current model's. A store can be archived where there is none."""
    with suppress(NextpickError):
        card = read_manifest(bundle_folder(options.models)).card
        return Weights(card.top_rating, card.weights)
    return Weights()
