"""All that is not the API: the console's files, OpenAPI and its page. None needs a key."""

from collections.abc import Sequence
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from nextpick_service.http.auth import Access
from nextpick_service.http.routes.base import Routes

CONSOLE = Path(__file__).parents[1] / "console"
CONSOLE_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data: http: https:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; object-src 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}
API_KEY, ADMIN_KEY = "NEXTPICK_API_KEY", "NEXTPICK_ADMIN_KEY"
KEYS = {Access.OPEN: [], Access.API: [API_KEY], Access.ADMIN: [ADMIN_KEY]}


class ConsoleFiles(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers.update(CONSOLE_HEADERS)
        return response


def openapi(routers: Sequence[Routes]) -> dict[str, Any]:
    routes = [route for router in routers for route in router.routes]
    schema = get_openapi(title="nextpick", version=version("nextpick"), routes=routes)
    schema["components"]["securitySchemes"] = {
        key: {"type": "http", "scheme": "bearer", "description": "Needed if any key is set."}
        for key in (ADMIN_KEY, API_KEY)
    }
    for router in routers:
        for method, route in router.operations():
            if operation := schema["paths"].get(route.path_format, {}).get(method.lower()):
                operation["security"] = [{key: []} for key in KEYS[router.access]]
    return schema


def make_pages(routers: Sequence[Routes]) -> FastAPI:
    pages: FastAPI = FastAPIOffline(title="nextpick", redoc_url=None, redirect_slashes=False)
    pages.openapi = cache(partial(openapi, routers))  # type: ignore[method-assign]
    pages.add_route("/", lambda _: FileResponse(CONSOLE / "index.html", headers=CONSOLE_HEADERS))
    pages.mount("/console/drawing", ConsoleFiles(packages=[("nextpick", "drawing")]))
    pages.mount("/console", ConsoleFiles(directory=CONSOLE))
    pages.add_exception_handler(404, _no_route)
    return pages


async def _no_route(request: Request, error: Exception) -> Response:
    return JSONResponse({"detail": "No such route. See /docs, and write a / in an id as %2F."}, 404)
