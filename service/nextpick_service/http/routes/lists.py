"""The routes that answer with a list."""

from typing import Annotated

from fastapi import Query
from pydantic import ConfigDict, Field

from nextpick.options import MAX_LIST_LENGTH, Id, ListOptions, RecommendOptions
from nextpick_service.http.auth import Access
from nextpick_service.http.routes.base import Routes, TheShop
from nextpick_service.shop.lists import Listing

MAX_HISTORY = 10_000

api = Routes("Lists", Access.API, fast=True)


class Session(RecommendOptions):
    """A visitor's picks, and the options of the list."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"history": ["a", "b"], "n": 10}]})

    history: list[Id] = Field(default=[], max_length=MAX_HISTORY, description="Oldest first.")
    user: Id | None = Field(default=None, description="Whose own history comes before these.")


class Cart(ListOptions):
    """A cart's items, and the options of the list."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"items": ["a", "b"], "n": 10}]})

    items: list[Id] = Field(max_length=MAX_LIST_LENGTH)


@api.get("/recommend/{user}")
async def recommend(
    shop: TheShop, user: Id, options: Annotated[RecommendOptions, Query()]
) -> Listing:
    """What a user should see next, whether known, new with a few clicks, or never seen."""
    return await shop.lists.recommend(options, user)


@api.post("/recommend")
async def recommend_for_session(shop: TheShop, body: Session) -> Listing:
    """The same for a session's picks. Nothing is stored."""
    return await shop.lists.recommend(body, body.user, body.history)


@api.get("/items/{item}/similar")
async def similar(shop: TheShop, item: Id, options: Annotated[ListOptions, Query()]) -> Listing:
    """Items like this one."""
    return await shop.lists.similar(options, item)


@api.get("/items/{item}/bought-together")
async def bought_together(
    shop: TheShop, item: Id, options: Annotated[ListOptions, Query()]
) -> Listing:
    """Items that go with this one."""
    return await shop.lists.together(options, item)


@api.post("/bought-together")
async def bought_together_with_cart(shop: TheShop, body: Cart) -> Listing:
    """Items that go with a cart."""
    return await shop.lists.together(body, body.items)
