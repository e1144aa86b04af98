"""The ASGI application. It serves the routes of `routes.py` without FastAPI's per-request work."""

import asyncio
import gc
import logging
import re
import signal
from collections.abc import Mapping
from contextlib import AsyncExitStack
from functools import cache
from itertools import count
from secrets import token_hex
from time import perf_counter
from typing import Any, TypeAlias

import orjson
from fastapi import Response
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from nextpick.errors import NextpickError, UnknownItemError
from nextpick_service.errors import Refusal, overloaded, unavailable
from nextpick_service.http.auth import Access, Guard
from nextpick_service.http.fast_path import Endpoint
from nextpick_service.http.pages import make_pages
from nextpick_service.http.routes import ROUTERS
from nextpick_service.settings import Settings
from nextpick_service.shop.shop import Shop
from nextpick_service.storage import open_store
from nextpick_service.storage.base import Limits, StoreError
from nextpick_service.telemetry import metrics

MAX_BODY = 1 << 20
JSON = (b"content-type", b"application/json")
REQUEST_ID = re.compile(rb"[\w.:-]{1,128}")

Answer: TypeAlias = tuple[int, list[tuple[bytes, bytes]], bytes]

log = logging.getLogger("nextpick")
latency = cache(metrics.REQUEST_SECONDS.labels)


class Gateway:
    shop: Shop

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._guard = Guard(settings)
        self._pages = make_pages()
        self._endpoints = [
            Endpoint(route, router.access)
            for router in ROUTERS
            for route in router.routes
            if isinstance(route, APIRoute)
        ]
        self._request_ids = map((token_hex(4).encode() + b"-%x").__mod__, count())
        self._pending = 0
        self._quiet_until = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._live(receive, send)
        start = perf_counter()
        endpoint, ids = self._find(scope)
        if not endpoint:
            return await self._pages(scope, receive, send)
        headers = dict(scope["headers"])
        request_id = headers.get(b"x-request-id")
        if not (request_id and REQUEST_ID.fullmatch(request_id)):
            request_id = next(self._request_ids)
        failure = None
        try:
            status, extra, body = await self._answer(endpoint, ids, headers, scope, receive)
        except Exception as error:
            status, extra, body = _refusal(failure := error)
        extra += (b"content-length", b"%d" % len(body)), (b"x-request-id", request_id)
        await send({"type": "http.response.start", "status": status, "headers": extra})
        await send({"type": "http.response.body", "body": body})
        seconds = perf_counter() - start
        latency(endpoint.method, endpoint.path, status).observe(seconds)
        if self._settings.access_log or self._worth_logging(status, start):
            _log(endpoint, status, seconds, request_id, failure)
        return None

    def _worth_logging(self, status: int, now: float) -> bool:
        """Every bug is. Of 503s, which come in floods, one a second."""
        if status == 503 and now >= self._quiet_until:
            self._quiet_until = now + 1
            return True
        return status == 500

    def _find(self, scope: Scope) -> tuple[Endpoint | None, dict[str, str]]:
        """Match the raw path, where an id's slashes are still encoded."""
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        path = scope["raw_path"].decode()
        for endpoint in self._endpoints:
            if endpoint.method == method and (match := endpoint.match(path)):
                return endpoint, match.groupdict()
        scope["allowed"] = [e.method for e in self._endpoints if e.match(path)]
        return None, {}

    async def _answer(
        self,
        endpoint: Endpoint,
        ids: dict[str, str],
        headers: Mapping[bytes, bytes],
        scope: Scope,
        receive: Receive,
    ) -> Answer:
        self._guard.check(endpoint.access, headers)
        body = await _read_body(headers, receive) if endpoint.body else b""
        if self._pending >= self._settings.max_pending and endpoint.access is not Access.OPEN:
            raise overloaded()
        arguments = endpoint.arguments(ids, scope["query_string"], body)
        self._pending += 1
        try:
            result = await endpoint.call(self.shop, **arguments)
        finally:
            self._pending -= 1
        if isinstance(result, Response):
            return (
                200,
                [(b"content-type", result.headers["content-type"].encode())],
                bytes(result.body),
            )
        return 200, [JSON], orjson.dumps(result)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        gc.freeze()  # All that is loaded by now stays, so collections need not visit it.
        gc.set_threshold(20_000)  # More than the requests in flight hold, which free themselves.
        drain = signal.signal(signal.SIGTERM, signal.SIG_DFL)  # There is nothing to drain yet.
        try:
            running = await self._start()
        except NextpickError as error:
            return await send({"type": "lifespan.startup.failed", "message": str(error)})
        signal.signal(signal.SIGTERM, drain)
        async with running:
            await send({"type": "lifespan.startup.complete"})
            await receive()
        return await send({"type": "lifespan.shutdown.complete"})

    async def _start(self) -> AsyncExitStack:
        """Only the store knows what is withdrawn or erased, so a worker waits for it."""
        limits = Limits(self._settings.max_log_events, self._settings.idle_days * 86400)
        while True:
            try:
                async with AsyncExitStack() as stack:
                    store = await stack.enter_async_context(
                        open_store(self._settings.store, limits)
                    )
                    self.shop = Shop(self._settings, store)
                    await stack.enter_async_context(self.shop.running())
                    return stack.pop_all()
            except StoreError as error:
                log.error("This worker waits for the store. %s", error)
                await asyncio.sleep(1)


async def _read_body(headers: Mapping[bytes, bytes], receive: Receive) -> bytes:
    body = b""
    size = int(headers.get(b"content-length", 0))
    while size <= MAX_BODY:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Refusal(400, "The connection closed before the body ended.")
        body += bytes(message["body"])
        size = len(body)
        if not message["more_body"] and size <= MAX_BODY:
            return body
    raise Refusal(413, f"A body may have {MAX_BODY:,} bytes at most. Send it in parts.")


def _refusal(error: Exception) -> Answer:
    if isinstance(error, Refusal):
        refusal = error
    elif isinstance(error, UnknownItemError):
        refusal = Refusal(404, str(error))
    elif isinstance(error, StoreError):
        refusal = unavailable(str(error))
    else:
        refusal = Refusal(500, "This is a bug in nextpick. The log has it under the request id.")
    return refusal.status, [JSON, *refusal.headers], orjson.dumps({"detail": refusal.detail})


def _log(
    endpoint: Endpoint, status: int, seconds: float, request_id: bytes, failure: Exception | None
) -> None:
    """The route is logged, never the path: that holds users' ids."""
    fields: dict[str, Any] = {
        "request_id": request_id.decode(),
        "method": endpoint.method,
        "route": endpoint.path,
        "status": status,
        "ms": round(seconds * 1000, 2),
    }
    log.log(
        logging.ERROR if status >= 500 else logging.INFO,
        "%s",
        failure if status >= 500 else "Answered.",
        exc_info=failure if status == 500 else None,
        extra={"fields": fields},
    )
