"""A request's cycle: uvicorn's, with a usual answer's head and body sent in one write."""

import re
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, RequestResponseCycle

PLAIN_HEADERS = re.compile(rb"(?:(?!connection|transfer-)[a-z-]++: [ -~]*+\r\n)++")
"""Lines that are valid, and that ask nothing of the server."""


class Cycle(RequestResponseCycle):
    """All that is unusual is left to uvicorn: HEAD, streams, a last answer or a slow reader."""

    _start: Any = None
    """The message with the status and the headers, while it waits for the body."""

    async def send(self, message: Any) -> None:
        if message["type"] == "http.response.start" and not self.response_started:
            self._start = message
            return
        start, self._start = self._start, None
        if start and not message.get("more_body") and self._write(start, message.get("body", b"")):
            return
        if start:
            await super().send(start)
        await super().send(message)

    def _write(self, start: Any, body: bytes) -> bool:
        """Send a whole answer, if it is a usual one."""
        headers = [*self.default_headers, *start.get("headers", ())]
        lines = b"\r\n".join(map(b": ".join, headers)) + b"\r\n"
        if (
            self.disconnected
            or self.flow.write_paused
            or not self.keep_alive
            or self.scope["method"] == "HEAD"
            or (b"content-length", b"%d" % len(body)) not in headers
            or lines.count(b"\n") != len(headers)
            or not PLAIN_HEADERS.fullmatch(lines)
        ):
            return False
        self.response_started = self.response_complete = True
        self.waiting_for_100_continue = False
        self.transport.write(b"%b%b\r\n%b" % (STATUS_LINE[start["status"]], lines, body))
        self.message_event.set()
        self.on_response()
        return True
