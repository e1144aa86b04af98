"""Finding a request's route, and the wrappers around it. From the outside in, they are:

telemetry, errors, keys, the body's limit, admission, then the fast path or the ordinary one

A request with the public key goes from the keys to `browsers.py`, and on to its route's twin.
"""

from collections import defaultdict
from collections.abc import Awaitable, Sequence
from re import Pattern

from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from nextpick_service.errors import Refusal
from nextpick_service.http.auth import Access, Guard
from nextpick_service.http.browsers import Browsers
from nextpick_service.http.errors import answering_errors
from nextpick_service.http.fast_path import fast_path
from nextpick_service.http.limits import Admission, reading_body
from nextpick_service.http.ordinary_path import ordinary_path
from nextpick_service.http.pages import make_pages
from nextpick_service.http.routes.base import Routes
from nextpick_service.http.routes.public import public
from nextpick_service.settings import Settings
from nextpick_service.telemetry.requests import Telemetry


class Router:
    def __init__(self, settings: Settings, routers: Sequence[Routes]) -> None:
        telemetry = Telemetry(access_log=settings.access_log)
        guard, admission = Guard(settings), Admission(settings.max_pending)
        browsers = Browsers(settings)

        def served(router: Routes, route: APIRoute, method: str) -> ASGIApp:
            app = fast_path(route) if router.fast else ordinary_path(route)
            if router.access is not Access.OPEN:  # Probes are answered under any load.
                app = admission.wrap(app)
            return reading_body(app) if route.body_field or method != "GET" else app

        twins = {(m, r.path): browsers.wrap(served(public, r, m)) for m, r in public.operations()}
        self._routes: dict[str, list[tuple[str, Pattern[str], ASGIApp]]] = defaultdict(list)
        """By the first segment of their paths."""
        for router in routers:
            for method, route in router.operations():
                twin = twins.get((method, route.path), _not_public)
                app = guard.wrap(served(router, route, method), router.access, twin)
                app = answering_errors(router.adapter(app) if router.adapter else app)
                self._add(method, route, telemetry.wrap(app, method, route.path))
        for _, route in public.operations() if settings.public_key else ():
            self._add("OPTIONS", route, browsers.wrap(_not_public))
        self._pages = make_pages(routers, settings)
        self._no_route = telemetry.wrap(answering_errors(self._page_or_refusal))

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        """Match the raw path, where an id's slashes are still encoded."""
        method, path = scope["method"], scope["raw_path"].decode()
        method = "GET" if method == "HEAD" else method
        for taken, pattern, app in self._routes.get(_first_segment(path), ()):
            if taken == method and (match := pattern.match(path)):
                scope["path_params"] = match.groupdict()
                return app(scope, receive, send)
        return self._no_route(scope, receive, send)

    def _add(self, method: str, route: APIRoute, app: ASGIApp) -> None:
        self._routes[_first_segment(route.path)].append((method, route.path_regex, app))

    async def _page_or_refusal(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["raw_path"].decode()
        routes = self._routes.get(_first_segment(path), ())
        if allowed := ", ".join({taken: 0 for taken, pattern, _ in routes if pattern.match(path)}):
            raise Refusal(405, f"This route takes {allowed}.", (b"allow", allowed.encode()))
        await self._pages(scope, receive, send)


def _first_segment(path: str) -> str:
    return path[1:].partition("/")[0]


async def _not_public(scope: Scope, receive: Receive, send: Send) -> None:
    raise Refusal(403, "The public key only shows placements, and reports views and clicks.")
