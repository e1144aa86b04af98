"""Shows the fields of an options model as a method's keyword parameters.

A type checker learns them from the model's constructor, and `help()` from its fields. So each
option is declared once, in `options.py`.
"""

import inspect
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, Protocol, SupportsIndex, cast

from pydantic import BaseModel

from nextpick.queries import Ranking

type AnyId = str | SupportsIndex
"""Text, or an integer of Python or NumPy, which stands for its digits."""


class UserList[**P](Protocol):
    def __call__(
        self,
        user: AnyId | None = None,
        history: Sequence[AnyId] = (),
        *_: P.args,
        **options: P.kwargs,
    ) -> Ranking: ...


class ItemList[**P](Protocol):
    def __call__(
        self,
        item: AnyId,
        user: AnyId | None = None,
        history: Sequence[AnyId] = (),
        *_: P.args,
        **options: P.kwargs,
    ) -> Ranking: ...


class CartList[**P](Protocol):
    def __call__(
        self,
        items: AnyId | Sequence[AnyId],
        user: AnyId | None = None,
        history: Sequence[AnyId] = (),
        *_: P.args,
        **options: P.kwargs,
    ) -> Ranking: ...


class Takes[**P]:
    """For type checkers: the types of methods whose `**options` go to `model`."""

    user: UserList[P]
    item: ItemList[P]
    items: CartList[P]

    def __init__(self, model: Callable[P, BaseModel]) -> None: ...


def describe(method: Callable[..., Any], model: type[BaseModel]) -> None:
    """Put the model's fields in a method's signature and its docstring, for its `**options`."""
    signature, lines = inspect.signature(method), [inspect.getdoc(method) or ""]
    *parameters, _ = signature.parameters.values()
    for name, field in model.model_fields.items():
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, keyword, default=field.default))
        text = f"    {name}: {field.description}"
        lines.append(textwrap.fill(text, 88, subsequent_indent=" " * 8))
    method.__doc__ = "\n".join(lines)
    cast("Any", method).__signature__ = signature.replace(parameters=parameters)
