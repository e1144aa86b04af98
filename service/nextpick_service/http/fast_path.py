"""A declared route, made cheap to call: its signature is read once, not on every request."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, get_type_hints
from urllib.parse import parse_qs, unquote

from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from nextpick_service.errors import Refusal, invalid
from nextpick_service.http.auth import Access

MAX_PROBLEMS = 20
MAX_CACHED_QUERY = 1024


class Endpoint:
    def __init__(self, route: APIRoute, access: Access) -> None:
        hints = get_type_hints(route.endpoint, include_extras=True)
        self.access = access
        self.path = route.path
        (self.method,) = route.methods or set()
        self.match = route.path_regex.match
        self.call = route.endpoint
        self._ids = {name: TypeAdapter(hints[name]).validator for name in route.param_convertors}
        self._options, self.body = (
            TypeAdapter(hints[name]).validator if name in hints else None
            for name in ("options", "body")
        )
        self._cached_options = lru_cache(1024)(self._parse_options)

    def arguments(self, ids: dict[str, str], query: bytes, body: bytes) -> dict[str, Any]:
        """Validate a request. `ids` are as they came, so an encoded slash is still encoded."""
        arguments = {name: self._parse_id(name, raw) for name, raw in ids.items()}
        if self._options:
            short = len(query) <= MAX_CACHED_QUERY
            arguments["options"] = (self._cached_options if short else self._parse_options)(query)
        if self.body:
            if query:
                raise invalid(["query"], "This route takes its options in the body.")
            arguments["body"] = _checked(self.body.validate_json, body, "body")
            if b"\\u0000" in body and (where := next(_nuls(from_json(body)), None)) is not None:
                raise invalid(["body", *where], "Text cannot hold a NUL character.")
        return arguments

    def _parse_id(self, name: str, raw: str) -> Any:
        try:
            text = unquote(raw, errors="strict")
        except UnicodeDecodeError:
            raise invalid(["path", name], "Percent-encode an id as UTF-8.") from None
        if "\0" in text:
            raise invalid(["path", name], "Text cannot hold a NUL character.")
        return _checked(self._ids[name].validate_python, text, "path", name)

    def _parse_options(self, query: bytes) -> Any:
        assert self._options
        try:
            fields = parse_qs(query.decode(), keep_blank_values=True, errors="strict")
        except UnicodeDecodeError:
            raise invalid(["query"], "Percent-encode the query as UTF-8.") from None
        given = {name: values if len(values) > 1 else values[0] for name, values in fields.items()}
        return _checked(self._options.validate_python, given, "query")


def _checked(validate: Callable[[Any], Any], value: Any, *where: str) -> Any:
    try:
        return validate(value)
    except ValidationError as error:
        problems = error.errors(include_url=False, include_context=False, include_input=False)
        detail = [{**p, "loc": [*where, *p["loc"]]} for p in problems[:MAX_PROBLEMS]]
        raise Refusal(422, detail) from None


def _nuls(value: Any, *where: str | int) -> Iterator[tuple[str | int, ...]]:
    """Where in a JSON value there is text with a NUL."""
    if isinstance(value, str) and "\0" in value:
        yield where
    elif isinstance(value, dict | list):
        for name, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _nuls(name, *where)
            yield from _nuls(part, *where, name)
