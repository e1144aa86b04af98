"""Nested events, as Segment and GA4's BigQuery export write them, turned into one line a product.

Files and the service's routes both read them here. A field of the wrong type counts as missing.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from nextpick.data.events import NO_ID, is_user, plain

type Message = Mapping[str, Any]

SEGMENT_IDS, GA4_IDS = ("product_id", "productId", "sku"), ("item_id", "item_name")
"""The fields that name a product, best first."""
_CHECKOUT_STEPS = {
    *("checkoutstarted", "checkoutstepviewed", "checkoutstepcompleted", "paymentinfoentered"),
    *("orderupdated", "begincheckout", "addpaymentinfo", "addshippinginfo"),
}
"""These may carry the id of an order that is never placed, or was placed before."""
_MEANINGS = {"productlistfiltered": "Product List Viewed", "productreviewed": "review"}
"""Segment's names whose words would mislead."""


class Line(NamedTuple):
    """One product of one event. What the event lacks is empty."""

    user: str
    visitor: str
    item: str
    time: str
    type: str
    order: str
    value: str
    title: str
    categories: str
    price: str


def segment_messages(call: Any) -> list[Message]:
    """The messages of a call: itself, its `batch`, or the array that a webhook sends."""
    if isinstance(call, dict) and "batch" not in call:
        return [call]
    return _objects(call["batch"] if isinstance(call, dict) else call)


def segment_lines(message: Message, ids: Sequence[str] = SEGMENT_IDS) -> Iterator[Line]:
    """A `track` message has `properties.products`, or else one product in its properties."""
    if not (name := text(message, "event")) or text(message, "type") not in ("", "track"):
        return
    properties, kind = _object(message.get("properties")), plain(name)
    for product in _objects(properties.get("products")) or [properties]:
        if item := text(product, *ids):
            yield Line(
                user=text(message, "userId"),
                visitor=text(message, "anonymousId"),
                item=item,
                time=text(message, "timestamp", "originalTimestamp", "receivedAt", "sentAt"),
                type=_MEANINGS.get(kind, name),
                order="" if kind in _CHECKOUT_STEPS else text(properties, "order_id", "orderId"),
                value=_number(product, "rating" if kind == "productreviewed" else "quantity"),
                title=text(product, "name"),
                categories=text(product, "category"),
                price=_number(product, "price"),
            )


def segment_sign_in(message: Message) -> tuple[str, str] | None:
    """The visitor and the user that an `identify` or an `alias` says are one."""
    user, kind = text(message, "userId"), text(message, "type")
    visitor = text(message, "previousId" if kind == "alias" else "anonymousId")
    if kind in ("identify", "alias") and user != visitor and is_user(user) and is_user(visitor):
        return visitor, user
    return None


def ga4_lines(event: Message, ids: Sequence[str] = GA4_IDS) -> Iterator[Line]:
    name, order = text(event, "event_name"), text(_object(event.get("ecommerce")), "transaction_id")
    for product in _objects(event.get("items")):
        if item := text(product, *ids):
            yield Line(
                user=text(event, "user_id"),
                visitor=text(event, "user_pseudo_id"),
                item=item,
                time=text(event, "event_timestamp"),
                type=name,
                order="" if plain(name) in _CHECKOUT_STEPS else order,
                value=_number(product, "quantity"),
                title=text(product, "item_name"),
                categories=text(product, "item_category"),
                price=_number(product, "price"),
            )


def visitor_name(visitor: str) -> str:
    """An anonymous id as a user's. Session 17 is not user 17."""
    return f"session:{visitor}" if visitor.isdecimal() else visitor


def text(fields: Message, *names: str) -> str:
    """The first of some fields that holds text or a number, and not a word such as `(not set)`."""
    for value in map(fields.get, names):
        if type(value) in (str, int, float):
            whole = int(value) if isinstance(value, float) and value.is_integer() else value
            if (found := str(whole).strip()) not in NO_ID:
                return found
    return ""


def _number(fields: Message, name: str) -> str:
    with suppress(ValueError):
        if (found := text(fields, name)) and math.isfinite(float(found)):
            return found
    return ""


def _object(value: Any) -> Message:
    return value if isinstance(value, dict) else {}


def _objects(value: Any) -> list[Message]:
    return list(map(_object, value)) if isinstance(value, list) else []
