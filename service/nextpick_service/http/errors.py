"""The wrapper that turns an exception into an answer, `{"detail": ...}`."""

from typing import Any

import orjson
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from nextpick.errors import QueryError, UnknownAttributeError, UnknownItemError
from nextpick_service.errors import Refusal, invalid, unavailable
from nextpick_service.http.inputs import unprocessable
from nextpick_service.storage.base import StoreError

JSON = (b"content-type", b"application/json")


def answering_errors(app: ASGIApp) -> ASGIApp:
    """The exception is left in `scope["error"]`, for the log."""

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await app(scope, receive, send)
        except Exception as error:
            scope["error"] = error
            refusal = _refusal(error)
            await send_json(send, refusal.status, {"detail": refusal.detail}, *refusal.headers)

    return wrapped


async def send_json(send: Send, status: int, value: Any, *extra: tuple[bytes, bytes]) -> None:
    body = orjson.dumps(value)
    headers = [JSON, (b"content-length", b"%d" % len(body)), *extra]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def _refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case HTTPException():
            return Refusal(error.status_code, error.detail, *Headers(error.headers).raw)
        case RequestValidationError():
            return unprocessable(error.errors())
        case UnknownItemError():
            return Refusal(404, str(error))
        case UnknownAttributeError():
            return invalid(["attribute"], str(error))
        case QueryError():
            return invalid([error.field], str(error))
        case StoreError():
            return unavailable(str(error))
    return Refusal(500, "This is a bug in nextpick. The log has it under the request id.")
