"""`nextpick items`."""

import asyncio
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from nextpick.arrays import part
from nextpick.bundle.format import Bundle
from nextpick.bundle.repository import bundle_folder
from nextpick.data.catalogue import Catalogue
from nextpick.disk import scratch_folder
from nextpick.errors import BundleError, NextpickError
from nextpick.remote.fetch import fetch_file
from nextpick.remote.url import Source, Url
from nextpick_cli.flags import POSITIONAL
from nextpick_cli.sources import ITEM_FLAGS, ShopMemory, Training, shop_store
from nextpick_service.jobs.feed import FeedSync, Overtaken, Synced
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.settings import StoreSettings
from nextpick_service.storage import open_store
from nextpick_service.storage.changes import MODELS
from nextpick_training.ingest import ReadOptions
from nextpick_training.ingest.items.feed import FeedFile

GIVE_WAY = 2
"""Seconds until a sync starts again if another came between, as when replicas follow one file."""


def _as_in_training(name: str) -> Any:
    return ReadOptions.model_fields[name]


class Options(StoreSettings):
    """Make the catalogue match a product feed: add, change and withdraw items, with no training.

    The reading flags of the last training apply, unless they are given here.
    """

    file: Annotated[Source, POSITIONAL] = Field(
        description="An item file, a product export or a Google Merchant feed: a path or a URL."
    )
    dry_run: bool = Field(default=False, description="Only say what would change.")
    force: bool = Field(default=False, description="Obey a feed that lacks much of the catalogue.")
    if_newer: bool = Field(
        default=False,
        description="Go by when the file was modified: do nothing if a feed has been read since, "
        "and keep what the API has changed since.",
    )
    other_items: Literal["hide", "list"] | None = Field(
        default=None,
        description="With 'list', the items that no feed has had stay on offer.",
    )
    attributes: tuple[str, ...] = _as_in_training("attributes")
    decimal: Literal["point", "comma"] | None = _as_in_training("decimal")
    encoding: str | None = _as_in_training("encoding")
    max_rejected: float = _as_in_training("max_rejected")


def run(options: Options) -> None:
    flags = (ShopMemory(options.models).load().training or Training()).item_flags
    try:
        reading = ReadOptions(**flags | options.model_dump(include=ITEM_FLAGS, exclude_unset=True))
    except ValueError:
        raise NextpickError(f"--encoding: there is no encoding {options.encoding!r}.") from None
    if not (store := shop_store(options)) and options.store == "none":
        raise NextpickError("The catalogue is kept in a store. Name one with --store.")
    synced = sync_items(
        options.file,
        store or options.store,
        options.models,
        reading,
        if_newer=options.if_newer,
        anew=not (options.if_newer and isinstance(options.file, Url)),
        force=options.force,
        dry_run=options.dry_run,
    )
    print(synced or f"{options.file} is no newer than the last feed.")
    if options.dry_run:
        print("This was a dry run: nothing was written.")


def sync_items(
    file: Source,
    store: str,
    models: Path,
    options: ReadOptions,
    *,
    if_newer: bool = False,
    anew: bool = True,
    force: bool = False,
    dry_run: bool = False,
) -> Synced | None:
    """Make the store's catalogue match a feed. With `if_newer`, an old file gives None.

    It is not sent `anew` if it is only read again, as by a training or in polling a URL.
    """
    is_new = "://" not in store and not Path(store).exists()

    async def sync(scratch: Path) -> Synced | None:
        source = FeedFile(path := fetch_file(file, scratch), options)
        modified = path.stat().st_mtime
        said = min(time.time(), modified) if if_newer else time.time()
        address = str(scratch / "store.db") if is_new and dry_run else store
        if is_new and not dry_run:
            print(f"There is no store at {store}, so a new one is made.", file=sys.stderr)
        async with open_store(address, create=True) as opened:
            await (mirror := Mirror(opened)).refresh()
            if said <= mirror.feed.time and if_newer:
                return None
            with (scratch / "spool").open("w+b") as spool:
                feed = FeedSync(mirror, spool, said, closed=options.other_items != "list")
                feed.compare(_trained(models, mirror, force=force), source, force=force, anew=anew)
                if not dry_run:
                    await feed.write()
        for reason, lines in source.reading.rejected.items():
            for line in lines:
                feed.result.note("unreadable", f"line {line} ({reason})")
        return feed.result

    with scratch_folder() as scratch:
        while True:
            with suppress(Overtaken):
                return asyncio.run(sync(scratch))
            time.sleep(GIVE_WAY)


def _trained(models: Path, mirror: Mirror, *, force: bool) -> Catalogue:
    """The current model's catalogue, from the folder that is given or that was last served."""
    served = Path(mirror.values(MODELS).get("", models))
    for folder in (models, served):
        with suppress(BundleError):
            return Catalogue(part("catalogue", Bundle.open(bundle_folder(folder)).arrays))
    if served != models and not (served.exists() or mirror.feed.pages or force):
        raise NextpickError(
            f"The service's models are in {served}, which is not here, so a first feed cannot be "
            "checked against them. Name the folder with --models, or pass --force."
        )
    return Catalogue.of({})
