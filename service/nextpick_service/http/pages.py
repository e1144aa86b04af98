"""All that is not the API: the console, the browser script, OpenAPI and its page. None needs a key.

Every link in them is relative, so they work under whatever path a proxy puts them.
"""

from collections.abc import Sequence
from functools import cache, partial
from html import escape
from importlib.metadata import version
from pathlib import Path
from string import Template
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.openapi.utils import get_openapi
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from nextpick_service.browser_settings import BrowserSettings
from nextpick_service.http.auth import Access
from nextpick_service.http.routes.base import Routes

CONSOLE, EMBED = (Path(__file__).parents[1] / name for name in ("console", "embed"))
SCRIPT_HEADERS = {"cache-control": "public, max-age=3600", "access-control-allow-origin": "*"}
CONSOLE_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data: http: https:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; object-src 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}
KEY = {
    "type": "http",
    "scheme": "bearer",
    "description": "Needed if any key is set. NEXTPICK_ADMIN_KEY works on every route, and "
    "NEXTPICK_API_KEY on those that do not say otherwise.",
}


class ConsoleFiles(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers.update(CONSOLE_HEADERS)
        return response


def openapi(routers: Sequence[Routes]) -> dict[str, Any]:
    routes = [route for router in routers for route in router.routes]
    schema = get_openapi(title="nextpick", version=version("nextpick"), routes=routes)
    schema["servers"] = [{"url": "."}]
    schema["components"]["securitySchemes"] = {"key": KEY}
    for router in routers:
        for method, route in router.operations():
            operation = schema["paths"].get(route.path_format, {}).get(method.lower(), {})
            if router.access is not Access.OPEN:
                operation["security"] = [{"key": []}]
            if router.access is Access.ADMIN:
                operation["description"] = f"{route.description}\n\nNeeds the admin key."
    return schema


def make_pages(routers: Sequence[Routes], settings: BrowserSettings) -> FastAPI:
    pages: FastAPI = FastAPIOffline(None, None, static_url="/swagger", redirect_slashes=False)
    pages.openapi = cache(partial(openapi, routers))  # type: ignore[method-assign]
    pages.add_route("/", lambda _: FileResponse(CONSOLE / "index.html", headers=CONSOLE_HEADERS))
    pages.add_route("/docs", _docs)
    pages.mount("/console/drawing", ConsoleFiles(packages=[("nextpick", "drawing")]))
    pages.mount("/console", ConsoleFiles(directory=CONSOLE))
    pages.add_middleware(GZipMiddleware, compresslevel=6)
    pages.add_route(
        "/nextpick.js", lambda _: FileResponse(EMBED / "nextpick.js", 200, SCRIPT_HEADERS)
    )
    if settings.storefront:
        page = Template((EMBED / "storefront/index.html").read_text("utf-8"))
        html = page.substitute(key=escape(settings.public_key or ""))
        pages.add_route("/storefront/", lambda _: HTMLResponse(html))
        pages.mount("/storefront", StaticFiles(directory=EMBED / "storefront"))
    pages.add_exception_handler(404, _no_route)
    return pages


def _docs(request: Request) -> Response:
    return get_swagger_ui_html(
        title="nextpick API",
        openapi_url="openapi.json",
        swagger_js_url="swagger/swagger-ui-bundle.js",
        swagger_css_url="swagger/swagger-ui.css",
        swagger_favicon_url="console/icon.svg",
    )


async def _no_route(request: Request, error: Exception) -> Response:
    return JSONResponse({"detail": "No such route. See /docs, and write a / in an id as %2F."}, 404)
