"""All that the public key opens: narrower twins of the API's routes."""

from typing import Annotated, Literal

from fastapi import Body, Query

from nextpick.data.events import NewEvent
from nextpick.options import Id, Several
from nextpick_service.http.auth import Access
from nextpick_service.http.routes.base import Routes, Strict, TheBrowser
from nextpick_service.http.routes.users import Merged, SignIn
from nextpick_service.shop.placements.definitions import Name
from nextpick_service.shop.placements.serving import Ask, OptionalId, Recorded
from nextpick_service.shop.users import Receipt

MAX_EVENTS = 200

public = Routes("Public", Access.API, fast=True)


class Subjects(Strict):
    """Whom and what a list is for. It has no options, so the placement's own hold."""

    user: OptionalId = None
    item: OptionalId = None
    items: Several[Id] = ()


class Action(Strict):
    """An event with no price, amount, order or time."""

    user: Id
    item: Id
    type: Literal["view", "click", "impression"] = "click"
    id: Id | None = None
    list_id: object = None


@public.get("/placements/{name}/items")
async def items(browser: TheBrowser, name: Name, options: Annotated[Subjects, Query()]) -> Recorded:
    return await browser.placement(name, Ask(**dict(options)))


@public.post("/placements/{name}/items")
async def items_for_body(browser: TheBrowser, name: Name, body: Subjects) -> Recorded:
    return await items(browser, name, body)


@public.post("/events")
async def events(
    browser: TheBrowser, body: Annotated[list[Action], Body(max_length=MAX_EVENTS)]
) -> Receipt:
    return await browser.record([NewEvent(**dict(action)) for action in body])


@public.post("/users/{user}/merge")
async def merge(browser: TheBrowser, user: Id, body: SignIn) -> Merged:
    return {"merged": await browser.merge(body.visitor, user)}
