"""The route that takes events."""

from typing import Annotated

from fastapi import Body

from nextpick.data.events import NewEvent
from nextpick_service.http.auth import Access
from nextpick_service.http.routes.base import Routes, TheShop
from nextpick_service.shop.users import Receipt

MAX_EVENTS = 5000

Events = Annotated[list[NewEvent], Body(max_length=MAX_EVENTS)]

api = Routes("Users", Access.API, fast=True)


@api.post("/events")
async def send_events(shop: TheShop, body: Events) -> Receipt:
    """Store events. They shape the very next list, and the next training."""
    return await shop.users.record(body)
