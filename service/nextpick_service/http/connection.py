"""A client's connection: uvicorn's, with bounds on the time and memory that a client may take.

When a worker runs short of connections or of memory for requests, those that have kept it waiting
longest are closed. Refusing the newest would let stalled clients shut everybody else out.
"""

import asyncio
import resource
from operator import attrgetter
from time import monotonic
from typing import ClassVar

import orjson
from uvicorn.protocols.http.httptools_impl import STATUS_LINE

from nextpick_service.errors import Refusal, overloaded
from nextpick_service.http.protocol import Protocol

REQUEST_SECONDS = 20
"""How long a request may take to arrive, and a new connection to begin one."""
IDLE_SECONDS = 75
"""How long a connection is kept between requests. It outlasts the usual proxies' 60."""
MAX_HEAD = 64 << 10
MAX_HEADERS = 200
MAX_PIPELINED = 256
MAX_ARRIVING = 32 << 20
"""The bytes of unfinished requests that a worker holds, over all of its connections."""
STEP = 16 << 10
"""The parser is fed this many bytes at a time, and the bounds are checked between steps."""


class Connection(Protocol):
    _arriving: ClassVar[dict[Connection, int]] = {}
    """The bytes held for each unfinished request, oldest request first."""
    _arriving_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._received = 0
        """Bytes of the unfinished request, if there is one."""
        self._since = monotonic()
        """When the connection, the unfinished request or the last request began."""
        self._timer = self.loop.call_later(REQUEST_SECONDS, self._check_time)
        open_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if len(self.connections) > open_files * 3 // 4:  # The rest are for models and the store.
            self._shed_connections()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._timer.cancel()
        self._release()

    def data_received(self, data: bytes | memoryview) -> None:
        for start in range(0, len(data), STEP):
            if not self._received:
                self._since = monotonic()
            step = data[start : start + STEP]
            self._received += len(step)
            super().data_received(step)
            if self._received or self.pipeline:
                self._check_size()
            if self.transport.is_closing():
                return

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._received = 0
        if self._arriving:
            self._release()

    def _check_size(self) -> None:
        if len(self.pipeline) > MAX_PIPELINED:
            self.transport.abort()
        elif len(self.headers or ()) > MAX_HEADERS or (
            self._received > MAX_HEAD and not self._in_body()
        ):
            why = (
                f"A request may have {MAX_HEADERS} headers, and {MAX_HEAD:,} bytes before its body."
            )
            self._close(Refusal(431, why))
        elif self._received and not self._answered_early():  # Such a body is thrown away.
            Connection._arriving_bytes += self._received - self._arriving.get(self, 0)
            self._arriving[self] = self._received
            while Connection._arriving_bytes > MAX_ARRIVING:
                next(iter(self._arriving))._close(overloaded())

    def _check_time(self) -> None:
        allowed = IDLE_SECONDS if self.cycle and not self._received else REQUEST_SECONDS
        left = self._since + allowed - monotonic()
        if left <= 0 and self._waits_for_client():
            self._close(Refusal(408, f"Send a request whole within {REQUEST_SECONDS} seconds."))
        else:
            self._timer = self.loop.call_later(min(max(left, 1), REQUEST_SECONDS), self._check_time)

    def _shed_connections(self) -> None:
        """Close an eighth of those that wait, so that they are not sorted for each new one."""
        waiting = [
            c for c in self.connections if isinstance(c, Connection) and c._waits_for_client()
        ]
        for connection in sorted(waiting, key=attrgetter("_since"))[: len(waiting) // 8 + 1]:
            connection._close(overloaded())

    def _in_body(self) -> bool:
        return bool(self.cycle) and self.cycle.scope is self.scope and self.cycle.more_body

    def _answered_early(self) -> bool:
        return self._in_body() and self.cycle.response_complete

    def _waits_for_client(self) -> bool:
        cycle = self.cycle
        return not cycle or cycle.more_body or cycle.response_complete or self.flow.write_paused

    def _release(self) -> None:
        Connection._arriving_bytes -= self._arriving.pop(self, 0)

    def _close(self, refusal: Refusal) -> None:
        """Close at once. An unfinished request that has no answer yet gets the refusal."""
        if self._received and not (self._answered_early() or self.transport.is_closing()):
            body = orjson.dumps({"detail": refusal.detail})
            head = b"content-type: application/json\r\ncontent-length: %d\r\n" % len(body)
            head += b"".join(b"%s: %s\r\n" % header for header in refusal.headers)
            self.transport.write(
                STATUS_LINE[refusal.status] + head + b"connection: close\r\n\r\n" + body
            )
        self.transport.abort()
        self.connections.discard(self)
        self._release()
