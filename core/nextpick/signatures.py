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
    def __call__(self, item: AnyId, *_: P.args, **options: P.kwargs) -> Ranking: ...


class CartList[**P](Protocol):
    def __call__(
        self, items: AnyId | Sequence[AnyId], *_: P.args, **options: P.kwargs
    ) -> Ranking: ...


class Takes[**P]:
    """Decorators for a method whose `**options` go to `model`."""

    def __init__(self, model: Callable[P, BaseModel]) -> None:
        self._fields = cast("type[BaseModel]", model).model_fields

    def after_user(self, method: Callable[..., Ranking]) -> UserList[P]:
        return self._described(method)

    def after_item(self, method: Callable[..., Ranking]) -> ItemList[P]:
        return self._described(method)

    def after_items(self, method: Callable[..., Ranking]) -> CartList[P]:
        return self._described(method)

    def _described(self, method: Callable[..., Ranking]) -> Callable[..., Ranking]:
        signature, lines = inspect.signature(method), [inspect.getdoc(method) or ""]
        *parameters, _ = signature.parameters.values()
        for name, field in self._fields.items():
            keyword = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, keyword, default=field.default))
            text = f"    {name}: {field.description}"
            lines.append(textwrap.fill(text, 88, subsequent_indent=" " * 8))
        method.__doc__ = "\n".join(lines)
        cast("Any", method).__signature__ = signature.replace(parameters=parameters)
        return method
