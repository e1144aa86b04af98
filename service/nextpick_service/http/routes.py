"""The HTTP API. Each route is declared here once, for OpenAPI and for `gateway.py` to serve.

A route takes the worker's `shop`, ids from its path, and a query (`options`) or a `body`.
"""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query, Security
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST

from nextpick.bundle.manifest import ModelCard
from nextpick.data.events import NewEvent
from nextpick.data.items import ItemChange, category_facet
from nextpick.options import Id, ListOptions, RecommendOptions
from nextpick_service import schemas
from nextpick_service.errors import invalid
from nextpick_service.http.auth import Access
from nextpick_service.schemas import Cart, ItemFields, Listing, NamedItem, Session
from nextpick_service.shop.shop import Shop

TheShop = Annotated[Shop, Depends(lambda: None)]
Items = Annotated[list[NamedItem], Body(max_length=schemas.MAX_ITEMS)]
Events = Annotated[list[NewEvent], Body(max_length=schemas.MAX_EVENTS)]

PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.Problem, "description": why}
    for status, why in {
        401: "The key is missing or wrong.",
        403: "The route needs the admin key, or a page on another site is asking.",
        404: "The catalogue has no such item.",
        413: "The body is too large.",
        503: "The service is overloaded, or a write cannot be stored.",
    }.items()
}


def _behind(key: str) -> APIRouter:
    scheme = HTTPBearer(scheme_name=key, description=f"Needed if any key is set. See {key}.")
    return APIRouter(dependencies=[Security(scheme)], responses=PROBLEMS)


api, admin, probes = _behind("NEXTPICK_API_KEY"), _behind("NEXTPICK_ADMIN_KEY"), APIRouter()
ROUTERS = {Access.API: api, Access.ADMIN: admin, Access.OPEN: probes}


@api.get("/recommend/{user}", tags=["Lists"])
async def recommend(
    shop: TheShop, user: Id, options: Annotated[RecommendOptions, Query()]
) -> Listing:
    """What a user should see next, whether known, new with a few clicks, or never seen."""
    return await shop.recommend(options, user)


@api.post("/recommend", tags=["Lists"])
async def recommend_for_session(shop: TheShop, body: Session) -> Listing:
    """The same for a session's picks. Nothing is stored."""
    return await shop.recommend(body, body.user, body.history)


@api.get("/items/{item}/similar", tags=["Lists"])
async def similar(shop: TheShop, item: Id, options: Annotated[ListOptions, Query()]) -> Listing:
    """Items like this one."""
    return await shop.similar(options, item)


@api.get("/items/{item}/bought-together", tags=["Lists"])
async def bought_together(
    shop: TheShop, item: Id, options: Annotated[ListOptions, Query()]
) -> Listing:
    """Items that go with this one."""
    return await shop.together(options, item)


@api.post("/bought-together", tags=["Lists"])
async def bought_together_with_cart(shop: TheShop, body: Cart) -> Listing:
    """Items that go with a cart."""
    return await shop.together(body, body.items)


@api.post("/events", tags=["Users"])
async def send_events(shop: TheShop, body: Events) -> schemas.Receipt:
    """Store events. They shape the very next list, and the next training."""
    return await shop.record(body)


@api.post("/users/{user}/merge", tags=["Users"])
async def merge_visitor(shop: TheShop, user: Id, body: schemas.SignIn) -> schemas.Merged:
    """Move a visitor's events to the account that they signed in to."""
    if body.visitor == user:
        raise invalid(["body", "visitor"], "The visitor must differ from the user.")
    return {"merged": await shop.merge(body.visitor, user)}


@admin.get("/users/{user}/history", tags=["Users"])
async def user_history(
    shop: TheShop, user: Id, options: Annotated[schemas.Page, Query()]
) -> schemas.UserHistory:
    """What is known of a user, from the model and from live events."""
    return await shop.history(user, options)


@admin.delete("/users/{user}", tags=["Users"])
async def erase_user(shop: TheShop, user: Id) -> schemas.Erased:
    """Forget a user: in lists, in the store, and in trainings that are given the store."""
    await shop.erase(user)
    return {"erased": user}


@api.get("/items", tags=["Catalogue"])
async def search_items(shop: TheShop, options: Annotated[schemas.Search, Query()]) -> schemas.Found:
    """Search the catalogue, withdrawn items included. The most popular come first."""
    catalogue = (await shop.current()).catalogue
    among = catalogue.having(map(category_facet, options.category)) if options.category else None
    rows, total = catalogue.search(options.q, among, options.offset + options.n)
    page = rows[options.offset :].tolist()
    return {"items": [catalogue.describe(row) for row in page], "total": total}


@api.get("/items/{item}", tags=["Catalogue"], response_model=NamedItem)
async def get_item(shop: TheShop, item: Id) -> dict[str, Any]:
    """An item's fields."""
    return await shop.describe(item)


@admin.put("/items/{item}", tags=["Catalogue"], response_model=NamedItem)
async def put_item(shop: TheShop, item: Id, body: ItemFields) -> dict[str, Any]:
    """Add an item, or replace all of its fields."""
    await shop.change_items([_edit(item, body, replace=True)])
    return await shop.describe(item)


@admin.patch("/items/{item}", tags=["Catalogue"], response_model=NamedItem)
async def patch_item(shop: TheShop, item: Id, body: ItemFields) -> dict[str, Any]:
    """Change some of an item's fields. `{"available": false}` withdraws it."""
    (await shop.current()).require(item)
    await shop.change_items([_edit(item, body, replace=False)])
    return await shop.describe(item)


@admin.put("/items", tags=["Catalogue"])
async def put_items(shop: TheShop, body: Items) -> schemas.Changed:
    """Add or replace many items. The others stay as they are."""
    await shop.change_items([_edit(fields.item, fields, replace=True) for fields in body])
    return {"changed": len(body), "unknown": []}


@admin.patch("/items", tags=["Catalogue"])
async def patch_items(shop: TheShop, body: Items) -> schemas.Changed:
    """Change some fields of many items. Unknown items are passed over, and named."""
    row = (await shop.current()).catalogue.row
    edits = [_edit(fields.item, fields, replace=False) for fields in body if row(fields.item) >= 0]
    unknown = [fields.item for fields in body if row(fields.item) < 0]
    await shop.change_items(edits)
    return {"changed": len(edits), "unknown": unknown}


@api.get("/model", tags=["Service"], response_model=ModelCard)
async def model_card(shop: TheShop) -> dict[str, Any]:
    """The served model: its version, how its log was read, and its held-out quality."""
    return shop.model.recommender.card.model_dump(mode="json")


@api.get("/metrics", tags=["Service"], response_class=PlainTextResponse)
async def metrics(shop: TheShop) -> PlainTextResponse:
    """Prometheus metrics, of all workers together."""
    return PlainTextResponse(await shop.scrape(), media_type=CONTENT_TYPE_LATEST)


@probes.get("/health", tags=["Service"])
async def health(shop: TheShop) -> schemas.Status:
    """Whether the process is alive."""
    return {"status": "ok"}


@probes.get("/ready", tags=["Service"])
async def ready(shop: TheShop) -> schemas.Status:
    """Whether lists can be served. They can with the store down, so that is no failure here."""
    degraded = await shop.trips.read() is None
    return {
        "status": "ready",
        "model": shop.model.recommender.card.version,
        "degraded": degraded,
        "refused": shop.swaps.refusal is not None,
    }


def _edit(item: str, fields: ItemFields, *, replace: bool) -> tuple[str, ItemChange]:
    if fields.item not in (None, item):
        raise invalid(["body", "item"], "An item's id cannot change.")
    return item, ItemChange(fields.given(), replace)
