"""The routes that answer with a list. Each kind in `KINDS` names its own."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import Query
from pydantic import ConfigDict, Field, create_model

from nextpick.options import MAX_LIST_LENGTH, Id
from nextpick.ranking.kinds import KINDS, Kind
from nextpick_service.http.auth import Access
from nextpick_service.http.routes.base import Routes, TheShop
from nextpick_service.shop.lists import Listing

MAX_HISTORY = 10_000

type Endpoint = Callable[..., Awaitable[Listing]]

User = Annotated[Id | None, Field(description="Who will see the list.")]
Picks = Annotated[
    list[Id],
    Field(max_length=MAX_HISTORY, description="Picks made just now, oldest first. Not stored."),
]
Items = Annotated[list[Id], Field(max_length=MAX_LIST_LENGTH)]

api = Routes("Lists", Access.API, fast=True)


def _get(name: str, kind: Kind) -> Endpoint:
    """The path has the list's user or its item, or neither."""

    async def for_user(shop: TheShop, user: Id, options: Any) -> Listing:
        return await shop.lists.answer(name, options, user)

    async def for_item(shop: TheShop, item: Id, options: Any) -> Listing:
        return await shop.lists.answer(name, options, options.user, item)

    async def for_shop(shop: TheShop, options: Any) -> Listing:
        return await shop.lists.answer(name, options, options.user)

    endpoint: Endpoint = for_user
    model = kind.options
    if kind.subject != "user":
        endpoint = for_item if kind.subject else for_shop
        model = create_model("OptionsWithUser", __base__=model, user=(User, None))
    endpoint.__annotations__["options"] = Annotated[model, Query()]
    return endpoint


def _post(name: str, kind: Kind) -> Endpoint:
    """The body has a user and a history, and items if the kind takes them."""
    items: dict[str, Any] = {"items": Items} if kind.subject in ("cart", "items") else {}
    example: Any = {"items" if items else "history": ["a", "b"], "n": 10}
    model = create_model(
        f"{name.title().replace('-', '')}Body",
        __base__=kind.options,
        __config__=ConfigDict(json_schema_extra={"examples": [example]}),
        **items,
        history=(Picks, []),
        user=(User, None),
    )

    async def endpoint(shop: TheShop, body: Any) -> Listing:
        given = body.items if items else ()
        return await shop.lists.answer(name, body, body.user, None, given, body.history)

    endpoint.__annotations__["body"] = model
    return endpoint


for _name, _kind in KINDS.items():
    for _method, _path in map(str.split, _kind.routes):
        api.add_api_route(
            _path,
            {"GET": _get, "POST": _post}[_method](_name, _kind),
            methods=[_method],
            name=_kind.method,
            description=_kind.description,
            openapi_extra={"x-kind": _name, "x-subject": _kind.subject},
        )
