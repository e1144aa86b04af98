"""The routes that take events in Segment's format."""

from typing import Annotated, Any

from fastapi import Body

from nextpick.data.trackers import segment_messages
from nextpick_service.http.auth import Access
from nextpick_service.http.routes.base import Routes, TheShop
from nextpick_service.http.segment import as_segment_sends
from nextpick_service.shop.segment import Taken

EXAMPLE = {"userId": "ann", "event": "Product Viewed", "properties": {"product_id": "a"}}
Call = Annotated[dict[str, Any] | list[dict[str, Any]], Body(examples=[EXAMPLE])]

api = Routes("Users", Access.API, fast=True)
api.adapter = as_segment_sends


@api.post("/v1/track")
@api.post("/v1/batch")
async def send_segment_call(shop: TheShop, body: Call) -> Taken:
    """Store a Segment message, a `batch` or an array of them. An `identify` merges its visitor."""
    return await shop.segment.take(segment_messages(body))
