"""`nextpick backup`."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from nextpick.errors import NextpickError
from nextpick_cli.flags import POSITIONAL
from nextpick_cli.sources import shop_store
from nextpick_service.settings import StoreSettings


class Options(StoreSettings):
    """Copy an SQLite store, whole, to a new file. The service may be running."""

    file: Annotated[Path, POSITIONAL] = Field(
        default=Path("nextpick-backup.db"), description="The new file."
    )


def run(options: Options) -> None:
    from nextpick_service.storage.sqlite.database import back_up

    store = shop_store(options) or options.store
    if "://" in store:
        raise NextpickError("This is for an SQLite store. Back Redis up with `redis-cli --rdb`.")
    back_up(Path(store), options.file)
    print(f"Copied {store} to {options.file}.")
