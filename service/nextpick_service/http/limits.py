"""The wrappers that bound a request's body, and how many requests a worker takes on."""

from starlette.types import ASGIApp, Receive, Scope, Send

from nextpick_service.errors import Refusal, overloaded

MAX_BODY = 1 << 20


def reading_body(app: ASGIApp) -> ASGIApp:
    """The whole body is put in `scope["body"]`, unless it is too large."""

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        scope["body"] = await _read_body(scope, receive)
        await app(scope, receive, send)

    return wrapped


class Admission:
    """One count of pending requests, for all the routes that it wraps."""

    def __init__(self, max_pending: int) -> None:
        self._room = max_pending

    def wrap(self, app: ASGIApp) -> ASGIApp:
        async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
            if not self._room:
                raise overloaded()
            self._room -= 1
            try:
                await app(scope, receive, send)
            finally:
                self._room += 1

        return wrapped


async def _read_body(scope: Scope, receive: Receive) -> bytes:
    body = b""
    size = int(dict(scope["headers"]).get(b"content-length", 0))
    while size <= MAX_BODY:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Refusal(400, "The connection closed before the body ended.")
        body += bytes(message.pop("body"))
        size = len(body)
        if not message["more_body"] and size <= MAX_BODY:
            return body
    raise Refusal(413, f"A body may have {MAX_BODY:,} bytes at most. Send it in parts.")
