"""The wrapper that lets Segment's libraries call as they do: they need only another host and key.

The newer ones send the key as the body's `writeKey`, and some gzip the body.
"""

import zlib
from contextlib import suppress

import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextpick_service.errors import Refusal
from nextpick_service.http.limits import MAX_BODY, reading_body


def as_segment_sends(app: ASGIApp) -> ASGIApp:
    """`app` gets a plain body, and the key in `X-API-Key`."""

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        headers, body = dict(scope["headers"]), scope["body"]
        if headers.get(b"content-encoding", b"").lower() == b"gzip":
            body = _unpacked(body)
        if headers.keys().isdisjoint((b"authorization", b"x-api-key")):
            with suppress(ValueError, TypeError, KeyError):
                key = str(orjson.loads(body)["writeKey"]).encode()
                scope["headers"] = [*scope["headers"], (b"x-api-key", key)]

        async def receive_again() -> Message:
            return {"type": "http.request", "body": body, "more_body": False}

        await app(scope, receive_again, send)

    return reading_body(wrapped)


def _unpacked(body: bytes) -> bytes:
    """One byte more than a body may have is enough to have it refused."""
    try:
        return zlib.decompressobj(wbits=31).decompress(body, MAX_BODY + 1)
    except zlib.error:
        raise Refusal(400, "The body is not gzip, as Content-Encoding says it is.") from None
