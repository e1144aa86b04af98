"""`nextpick run`."""

import asyncio
import logging.config
import signal
import sys
from collections.abc import Callable
from threading import Event

from nextpick.errors import NextpickError
from nextpick_cli.loop.options import RunOptions as Options
from nextpick_cli.loop.runner import looping
from nextpick_cli.sources import ShopMemory, shop_store
from nextpick_service.server import announce, check_store, serve
from nextpick_service.telemetry import logs

__all__ = ["Options", "run"]


def run(options: Options, on_ready: Callable[[str], None] = announce) -> None:
    options.check_files()
    options.models.mkdir(parents=True, exist_ok=True)
    if not (store := shop_store(options)) and "store" in options.model_fields_set:
        raise NextpickError("--store: the loop needs one, a Redis URL or an SQLite file.")
    options.store = store or options.store
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())

    def ready(url: str) -> None:
        ShopMemory(options.models).remember_store(options.store)
        on_ready(url)

    if options.workers:
        return serve(options.serving(), ready, looping(options))
    logging.config.dictConfig(logs.CONFIG)
    asyncio.run(check_store(options))
    with looping(options):
        print("The loop is running, and serves nothing. Press Ctrl+C to stop.", flush=True)
        Event().wait()
    return None
