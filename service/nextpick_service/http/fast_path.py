"""The fast path: serving a hot route without FastAPI's work for each request.

A fast route is an async function that returns a TypedDict. It takes the `shop` or the `browser`,
the ids in its path, and either a model of its query (`options`) or a `body`. Any other is refused
at start-up.
"""

from collections.abc import Iterator
from functools import lru_cache
from inspect import iscoroutinefunction, signature
from typing import Any, get_type_hints, is_typeddict

from fastapi.routing import APIRoute
from pydantic import TypeAdapter
from starlette.types import ASGIApp, Receive, Scope, Send

from nextpick_service.http.errors import send_json
from nextpick_service.http.inputs import check_json, decode_id, parse_query, refuse_query, validated
from nextpick_service.http.routes.base import TheBrowser, TheShop, query_model

MAX_CACHED_QUERY = 1024
ONLY_FOR_DOCS = {
    *("name", "tags", "summary", "description", "deprecated", "operation_id", "responses"),
    *("response_description", "include_in_schema", "openapi_extra"),
}


def fast_path(route: APIRoute) -> ASGIApp:
    if ignored := ", ".join(_ignored(route)):
        raise TypeError(
            f"The fast path would ignore this in {route.path}: {ignored}. "
            "Do without, or declare the route on `Routes` that are not `fast`."
        )
    endpoint = route.endpoint
    hints = get_type_hints(endpoint, include_extras=True)
    host = "browser" if "browser" in hints else "shop"
    parts = {name: TypeAdapter(hints[name]).validator for name in hints.keys() - {host, "return"}}
    options, body = parts.pop("options", None), parts.pop("body", None)
    ids = {name: validator.validate_python for name, validator in parts.items()}

    def parse_options(query: bytes) -> Any:
        return options and validated(options.validate_python, parse_query(query), "query")

    cached_options = lru_cache(1024)(parse_options)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        arguments = {host: scope["state"][host]}
        for name, raw in scope["path_params"].items():
            arguments[name] = validated(ids[name], decode_id(name, raw), "path", name)
        query = scope["query_string"]
        if options:
            parse = cached_options if len(query) <= MAX_CACHED_QUERY else parse_options
            arguments["options"] = parse(query)
        elif body:
            refuse_query(query)
            arguments["body"] = validated(body.validate_json, scope["body"], "body")
            if b"\\u0000" in scope["body"]:
                check_json(scope["body"])
        await send_json(send, 200, await endpoint(**arguments))

    return app


def _ignored(route: APIRoute) -> Iterator[str]:
    """All that FastAPI would act on in a route's declaration, and the fast path would not."""
    bare = APIRoute(route.path, route.endpoint, methods=route.methods)
    for setting in signature(APIRoute).parameters.keys() - ONLY_FOR_DOCS:
        if (getattr(route, setting, None) or None) != (getattr(bare, setting, None) or None):
            yield setting
    hints = get_type_hints(route.endpoint, include_extras=True)
    bodies = [f.name for f in route.dependant.body_params if not getattr(f.field_info, "embed", 0)]
    understood = {
        **{field.name: True for field in route.dependant.path_params},
        "shop": hints.get("shop") == TheShop,
        "browser": hints.get("browser") == TheBrowser and "shop" not in hints,
        "options": query_model(route) is not None and "body" not in hints,
        "body": bodies == ["body"],
    }
    parameters = signature(route.endpoint).parameters
    for name, parameter in parameters.items():
        if not (understood.get(name) and name in hints and parameter.default is parameter.empty):
            yield f"the parameter `{name}`"
    for name in {
        "browser" if "browser" in hints else "shop",
        *route.param_convertors,
    } - parameters.keys():
        yield f"the lack of a parameter `{name}`"
    if not (iscoroutinefunction(route.endpoint) and is_typeddict(hints.get("return"))):
        yield "that it is not an async function which returns a TypedDict"
