"""The routes that merge, show and erase users."""

from typing import Annotated, TypedDict

from fastapi import Query
from pydantic import Field

from nextpick.options import Id
from nextpick_service.errors import invalid
from nextpick_service.http.auth import Access
from nextpick_service.http.routes.base import Page, Routes, Strict, TheShop
from nextpick_service.shop.users import UserHistory

api, admin = Routes("Users", Access.API), Routes("Users", Access.ADMIN)


class SignIn(Strict):
    visitor: Id = Field(description="The id that the user had before signing in.")


class Merged(TypedDict):
    """How many of the visitor's recent events were moved."""

    merged: int


class Erased(TypedDict):
    erased: str


@api.post("/users/{user}/merge")
async def merge_visitor(shop: TheShop, user: Id, body: SignIn) -> Merged:
    """Move a visitor's events to the account that they signed in to."""
    if body.visitor == user:
        raise invalid(["body", "visitor"], "The visitor must differ from the user.")
    return {"merged": await shop.users.merge(body.visitor, user)}


@admin.get("/users/{user}/history")
async def user_history(shop: TheShop, user: Id, options: Annotated[Page, Query()]) -> UserHistory:
    """What is known of a user, from the model and from live events."""
    return await shop.users.history(user, options.rows())


@admin.delete("/users/{user}")
async def erase_user(shop: TheShop, user: Id) -> Erased:
    """Forget a user: in lists, in the store, and in later trainings."""
    await shop.users.erase(user)
    return {"erased": user}
