"""The rules for a request's ids, query and body, which hold on every route."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from pydantic import ValidationError
from pydantic_core import from_json

from nextpick_service.errors import Refusal, invalid

MAX_PROBLEMS = 20
NO_NUL = "Text cannot hold a NUL character."


def decode_id(name: str, raw: str) -> str:
    try:
        text = unquote(raw, errors="strict")
    except UnicodeDecodeError:
        raise invalid(["path", name], "Percent-encode an id as UTF-8.") from None
    if "\0" in text:
        raise invalid(["path", name], NO_NUL)
    return text


def parse_query(query: bytes) -> dict[str, str | list[str]]:
    """The query's fields. A repeated name makes a list."""
    if b"%00" in query:
        raise invalid(["query"], NO_NUL)
    fields: dict[str, Any] = {}
    try:  # Three times as quick as `parse_qs`.
        for pair in filter(None, query.decode().replace("+", " ").split("&")):
            name, _, value = pair.partition("=")
            if "%" in pair:
                name, value = unquote(name, errors="strict"), unquote(value, errors="strict")
            fields.setdefault(name, []).append(value)
    except UnicodeDecodeError:
        raise invalid(["query"], "Percent-encode the query as UTF-8.") from None
    return {name: values if len(values) > 1 else values[0] for name, values in fields.items()}


def refuse_query(query: bytes) -> None:
    """Refuse any query on a route that takes only a body."""
    if query:
        raise invalid(["query"], "This route takes its options in the body.")


def check_json(body: bytes) -> None:
    """Refuse a body that is not JSON in UTF-8, or that has a NUL in its text."""
    try:
        value = from_json(body)
    except ValueError as error:
        problem = {"loc": [], "msg": f"Invalid JSON: {error}", "type": "json_invalid"}
        raise unprocessable([problem], "body") from None
    if b"\\u0000" in body and (where := next(_nuls(value), None)) is not None:
        raise invalid(["body", *where], NO_NUL)


def validated(validate: Callable[[Any], Any], value: Any, *where: str) -> Any:
    try:
        return validate(value)
    except ValidationError as error:
        raise unprocessable(error.errors(include_url=False), *where) from None


def unprocessable(problems: Sequence[Mapping[str, Any]], *where: str) -> Refusal:
    """A 422 from pydantic's errors. It does not echo the input."""
    detail = [
        {"loc": [*where, *problem["loc"]], "msg": problem["msg"], "type": problem["type"]}
        for problem in problems[:MAX_PROBLEMS]
    ]
    return Refusal(422, detail)


def _nuls(value: Any, *where: str | int) -> Iterator[tuple[str | int, ...]]:
    """Where in a JSON value there is text with a NUL."""
    if isinstance(value, str) and "\0" in value:
        yield where
    elif isinstance(value, dict | list):
        for name, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _nuls(name, *where)
            if name != "list_id":  # No event is refused for that, and a bad one is not stored.
                yield from _nuls(part, *where, name)
