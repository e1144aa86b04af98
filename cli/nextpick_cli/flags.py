"""Command-line flags made from a pydantic model, so that each setting is declared once."""

import argparse
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from nextpick.errors import NextpickError

POSITIONAL = "positional"
"""Annotate a field with this to take it without a flag: `Annotated[list[Path], POSITIONAL]`."""


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_flags(values: Mapping[str, Any]) -> Iterator[str]:
    """The words that give options these values."""
    for name, value in values.items():
        if isinstance(value, bool):
            yield flag(name if value else f"no_{name}")
        elif value is not None:
            for each in value if isinstance(value, list) else [value]:
                yield from (flag(name), str(each))


def add_flags(parser: argparse.ArgumentParser, model: type[BaseModel]) -> None:
    """Only what the user typed is parsed, as text. The model converts it and has the defaults."""
    for name, field in model.model_fields.items():
        kind = _without_none(field.annotation)
        spec: dict[str, Any] = {"default": argparse.SUPPRESS, "help": _help(field)}
        if get_origin(kind) is Literal:
            spec["metavar"] = "{" + ",".join(map(str, get_args(kind))) + "}"
        several = get_origin(kind) in (list, tuple)
        if POSITIONAL in field.metadata:
            spec.setdefault("metavar", name.upper().removesuffix("S"))
            if several:
                spec["nargs"] = "+" if field.is_required() else "*"
            elif not field.is_required():
                spec["nargs"] = "?"
            parser.add_argument(name, **spec)
            continue
        if field.annotation == bool | Path:
            spec.update(nargs="?", const=True, metavar="FILE")
        elif kind is bool:
            plain = field.default is False
            spec["action"] = "store_true" if plain else argparse.BooleanOptionalAction
        elif several:
            spec["action"] = "append"
        name = field.alias or name
        parser.add_argument(flag(name), dest=name, required=field.is_required(), **spec)


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    where = f"{flag(str(problem['loc'][0]))}: " if problem["loc"] else ""
    return where + problem["msg"].removeprefix("Value error, ")


def refuse_urls(options: BaseModel) -> None:
    """A path would quietly take `http://host/models` for a local folder named `http:`."""
    for name, value in options:
        for path in value if isinstance(value, list | tuple) else [value]:
            if isinstance(path, Path) and (scheme := re.match(r"\w[\w+.-]+:(?=/)", str(path))):
                field = type(options).model_fields[name]
                where = name.upper() if POSITIONAL in field.metadata else flag(field.alias or name)
                raise NextpickError(
                    f"{where}: this takes a path on this machine, not a {scheme[0]}// URL."
                )


def _without_none(annotation: Any) -> Any:
    if isinstance(annotation, UnionType):
        return next(kind for kind in get_args(annotation) if kind is not NoneType)
    return annotation


def _help(field: FieldInfo) -> str:
    text = field.description or ""
    if not field.is_required() and field.default is not False and field.default not in (None, ()):
        text += f" Default: {field.default}."
    return text.replace("%", "%%")
