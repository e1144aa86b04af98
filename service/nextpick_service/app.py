"""The ASGI application: one worker's shop, from start to stop, behind the API's routes."""

import asyncio
import gc
import logging
import signal
from collections.abc import Awaitable
from contextlib import AsyncExitStack

from starlette.types import Receive, Scope, Send

from nextpick.errors import NextpickError
from nextpick_service.http.router import Router
from nextpick_service.http.routes import ROUTERS
from nextpick_service.settings import Settings
from nextpick_service.shop.shop import Shop
from nextpick_service.storage import open_store
from nextpick_service.storage.base import TIMEOUT, Limits, StoreError

log = logging.getLogger("nextpick")


class Application:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._router = Router(settings, ROUTERS)

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        return (self._router if scope["type"] == "http" else self._lifespan)(scope, receive, send)

    async def _lifespan(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The server hands the lifespan's `state`, and so the shop, to every request."""
        await receive()
        gc.freeze()  # All that is loaded by now stays, so collections need not visit it.
        gc.set_threshold(20_000)  # More than the requests in flight hold, which free themselves.
        drain = signal.signal(signal.SIGTERM, signal.SIG_DFL)  # There is nothing to drain yet.
        try:
            scope["state"]["shop"], running = await self._open_shop()
        except NextpickError as error:
            return await send({"type": "lifespan.startup.failed", "message": str(error)})
        signal.signal(signal.SIGTERM, drain)
        async with running:
            await send({"type": "lifespan.startup.complete"})
            await receive()
        return await send({"type": "lifespan.shutdown.complete"})

    async def _open_shop(self) -> tuple[Shop, AsyncExitStack]:
        """Only the store knows what is withdrawn or erased, so a worker waits for it."""
        settings = self._settings
        limits = Limits(settings.max_log_events, settings.idle_days * 86400)
        while True:
            try:
                async with AsyncExitStack() as stack:
                    opening = open_store(settings.store, limits, timeout=TIMEOUT)
                    store = await stack.enter_async_context(opening)
                    shop = Shop(settings, store)
                    await stack.enter_async_context(shop.running())
                    return shop, stack.pop_all()
            except StoreError as error:
                log.error("This worker waits for the store. %s", error)
                await asyncio.sleep(1)
