"""All that is not the API: the console's files, OpenAPI and its page. None needs a key."""

from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from nextpick_service.http.routes import ROUTERS

CONSOLE = Path(__file__).parents[1] / "console"
CONSOLE_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data: http: https:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; object-src 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}


class ConsoleFiles(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers.update(CONSOLE_HEADERS)
        return response


@cache
def openapi() -> dict[str, Any]:
    routes = [route for router in ROUTERS for route in router.routes]
    return get_openapi(title="nextpick", version=version("nextpick"), routes=routes)


def make_pages() -> FastAPI:
    pages: FastAPI = FastAPIOffline(title="nextpick", redoc_url=None, redirect_slashes=False)
    pages.openapi = openapi  # type: ignore[method-assign]
    pages.add_route("/", lambda _: FileResponse(CONSOLE / "index.html", headers=CONSOLE_HEADERS))
    pages.mount("/console/drawing", ConsoleFiles(packages=[("nextpick", "drawing")]))
    pages.mount("/console", ConsoleFiles(directory=CONSOLE))
    pages.add_exception_handler(404, _no_route)
    return pages


async def _no_route(request: Request, error: Exception) -> Response:
    """The gateway has noted the methods that the API does take at this path."""
    if allowed := ", ".join(request.scope["allowed"]):
        return JSONResponse({"detail": f"This route takes {allowed}."}, 405, {"allow": allowed})
    return JSONResponse({"detail": "No such route. See /docs, and write a / in an id as %2F."}, 404)
