"""The ordinary path: FastAPI serves a route, once its input has passed the API's own rules."""

from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextpick_service.http.errors import JSON
from nextpick_service.http.inputs import check_json, decode_id, parse_query, refuse_query, validated
from nextpick_service.http.routes.base import query_model


def ordinary_path(route: APIRoute) -> ASGIApp:
    fastapi = AsyncExitStackMiddleware(route.app)
    options = query_model(route)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        ids, query, body = scope["path_params"], scope["query_string"], scope.get("body", b"")
        scope["path_params"] = {name: decode_id(name, raw) for name, raw in ids.items()}
        fields = parse_query(query)
        if options:  # FastAPI would take the last of `n=1&n=2`.
            validated(options.model_validate, fields, "query")
        if route.body_field and not route.dependant.query_params:
            refuse_query(query)
        if route.body_field and body:
            check_json(body)
            scope["headers"] = [JSON, *scope["headers"]]  # `curl -d` calls its JSON a form.
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await fastapi(scope, receive_again, send)

    return app
