"""The wrapper that gives each request an id, times it, and logs it if it fails."""

import logging
import re
from collections.abc import Awaitable
from functools import cache
from itertools import count
from secrets import token_hex
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextpick_service.telemetry import metrics

REQUEST_ID = re.compile(rb"[\w.:-]{1,128}")

log = logging.getLogger("nextpick")
latency = cache(metrics.REQUEST_SECONDS.labels)


class Telemetry:
    def __init__(self, *, access_log: bool) -> None:
        self._access_log = access_log
        self._request_ids = map((token_hex(4).encode() + b"-%x").__mod__, count())
        self._quiet_until = 0.0

    def wrap(self, app: ASGIApp, *labels: str) -> ASGIApp:
        """`labels` are a route's method and template. With none, a request gets only its id."""

        async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
            start, status = perf_counter(), 500
            request_id = dict(scope["headers"]).get(b"x-request-id")
            if not (request_id and REQUEST_ID.fullmatch(request_id)):
                request_id = next(self._request_ids)

            def send_with_id(message: Message) -> Awaitable[None]:
                nonlocal status
                if "status" in message:
                    status = message["status"]
                    message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
                return send(message)

            await app(scope, receive, send_with_id)
            error = scope.pop("error", None)
            if labels:
                seconds = perf_counter() - start
                latency(*labels, status).observe(seconds)
                if self._access_log or (status >= 500 and self._worth_logging(status, start)):
                    _log(labels, status, seconds, request_id, error)
            if error:  # Its frames refer back to it, so the body would wait for the collector.
                error.__traceback__ = None

        return wrapped

    def _worth_logging(self, status: int, now: float) -> bool:
        """Every bug is. Of 503s, which come in floods, one a second."""
        if status == 503 and now >= self._quiet_until:
            self._quiet_until = now + 1
            return True
        return status != 503


def _log(
    labels: tuple[str, ...], status: int, seconds: float, request_id: bytes, error: Exception | None
) -> None:
    """The route's template is logged, never the path: that holds users' ids."""
    method, route = labels
    fields = {
        "request_id": request_id.decode(),
        "method": method,
        "route": route,
        "status": status,
        "ms": round(seconds * 1000, 2),
    }
    log.log(
        logging.ERROR if status >= 500 else logging.INFO,
        "%s",
        error if status >= 500 else "Answered.",
        exc_info=error if status == 500 else None,
        extra={"fields": fields},
    )
