"""`nextpick results`."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from nextpick_cli.flags import POSITIONAL
from nextpick_cli.sources import shop_store
from nextpick_service.settings import StoreSettings


class Options(StoreSettings):
    """Write the placements' raw lists, clicks and orders to three Parquet files.

    Files from an earlier run are added to: they keep their rows, except those of erased users.
    """

    folder: Annotated[Path, POSITIONAL] = Field(default=Path("results"), description="Where to.")


def run(options: Options) -> None:
    from nextpick_service.jobs.results import export_results

    for path, rows, gap in export_results(shop_store(options) or options.store, options.folder):
        print(f"{path} holds {rows:,} rows.")
        if gap:
            print("  Some since the last run may be missing. Run this sooner, or raise --max-raw.")
