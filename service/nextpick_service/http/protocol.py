"""HTTP/1.1: uvicorn's protocol, with less work for the usual request."""

import asyncio
from urllib.parse import unquote

from httptools import parse_url
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from nextpick_service.http.cycle import Cycle


class Protocol(HttpToolsProtocol):
    """It has none of uvicorn's options: no root path, access log, or limit on age or load."""

    def on_headers_complete(self) -> None:
        """Whatever is pipelined, an upgrade, invalid or a connection's last is left to uvicorn."""
        parser, scope = self.parser, self.scope
        if (
            (self.cycle and not self.cycle.response_complete)
            or parser.get_http_version() != "1.1"
            or parser.should_upgrade()
            or not parser.should_keep_alive()
            or self.server_state.lame_duck
            or [name for name, _ in self.headers].count(b"host") != 1
        ):
            super().on_headers_complete()
            return
        url = parse_url(self.url)
        scope["method"] = parser.get_method().decode()
        scope["path"] = unquote(url.path.decode("ascii"))
        scope["raw_path"], scope["query_string"] = url.path, url.query or b""
        self.cycle = Cycle(
            scope,
            self.transport,
            self.flow,
            self.logger,
            self.access_logger,
            False,
            self.server_state.default_headers,
            asyncio.Event(),
            self.expect_100_continue,
            True,
            self.on_response_complete,
        )
        self._start_asgi_task(self.cycle, self.app)

    def on_response_complete(self) -> None:
        """uvicorn would set an idle timer after each answer. A `Connection` has one for all."""
        if self.pipeline:
            super().on_response_complete()
        else:
            self.flow.resume_reading()
