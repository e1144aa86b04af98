"""The routes that search and change the catalogue."""

from typing import Annotated, Any, TypedDict

from fastapi import Body, Query
from pydantic import BaseModel, ConfigDict, Field, model_validator

from nextpick.data.items import Item
from nextpick.errors import UnknownItemError
from nextpick.options import MAX_LIST_LENGTH, Id, Several
from nextpick_service.errors import invalid
from nextpick_service.http.auth import Access
from nextpick_service.http.routes.base import Page, Routes, TheShop
from nextpick_service.shop.catalogue import Changed, Found

MAX_ITEMS = 1000
MAX_FIELDS = 100
MAX_TEXT = 2000

# As `type` statements, these would be named schemas in the OpenAPI document.
Text = Annotated[str, Field(max_length=MAX_TEXT)]
Scalar = bool | Annotated[int, Field(ge=-(2**63), lt=2**63)] | float | Text
Attribute = Scalar | Annotated[list[Scalar], Field(max_length=MAX_FIELDS)] | None

api, admin = Routes("Catalogue", Access.API), Routes("Catalogue", Access.ADMIN)


class ItemFields(BaseModel):
    """An item's fields. Any other field is an attribute, and null removes a field."""

    model_config = ConfigDict(
        extra="allow",
        allow_inf_nan=False,
        json_schema_extra={"examples": [{"title": "Red clock", "categories": ["Clocks"]}]},
    )
    __pydantic_extra__: dict[str, Attribute] = Field(init=False)

    item: Id | None = Field(default=None, description="The item's id, which cannot change.")
    title: Text | None = None
    categories: Several[Id] | None = None
    available: bool | None = Field(default=None, description="False keeps it out of every list.")
    price: float | None = None
    image: Text | None = Field(default=None, description="The URL of a picture.")
    link: Text | None = Field(default=None, description="The URL of the product's page.")
    item_group_id: Scalar | None = Field(
        default=None, description="An id that the variants of one product share."
    )
    is_product: bool | None = Field(default=None, description="False for postage, a fee or such.")

    @model_validator(mode="before")
    @classmethod
    def _check_names(cls, fields: Any) -> Any:
        if isinstance(fields, dict):
            if len(fields) > MAX_FIELDS:
                raise ValueError(f"give at most {MAX_FIELDS} fields")
            if not all(0 < len(name) <= 64 and ":" not in name for name in fields):
                raise ValueError("a field's name has 1 to 64 characters, and no colon")
        return fields

    def given(self) -> Item:
        return self.model_dump(mode="json", exclude_unset=True, exclude={"item"})


class NamedItem(ItemFields):
    """An item's id and fields."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"item": "a", "available": True}]})

    item: Id


class Search(Page):
    n: int = Field(default=10, ge=1, le=MAX_LIST_LENGTH, description="How many to list.")
    q: str = Field(
        default="", max_length=256, description="The start of an id, or of a title's words."
    )
    category: Several[Id] = Field(default=(), description="Only items in one of these categories.")
    available: bool | None = Field(default=None, description="False finds the withdrawn items.")


class Deleted(TypedDict):
    deleted: str


Items = Annotated[list[NamedItem], Body(max_length=MAX_ITEMS)]
AN_ITEM: dict[int | str, dict[str, Any]] = {200: {"model": NamedItem}}
"""For the docs only. An item file's fields need not keep to a request's limits."""


@api.get("/items")
async def search_items(shop: TheShop, options: Annotated[Search, Query()]) -> Found:
    """Search the catalogue, withdrawn items included. The most popular come first."""
    return await shop.catalogue.search(
        options.q, options.category, options.available, options.rows()
    )


@api.get("/items/{item}", responses=AN_ITEM)
async def get_item(shop: TheShop, item: Id) -> dict[str, Any]:
    """An item's fields."""
    return await shop.catalogue.describe(item)


@admin.put("/items/{item}", responses=AN_ITEM)
async def put_item(shop: TheShop, item: Id, body: ItemFields) -> dict[str, Any]:
    """Add an item, or replace all of its fields."""
    await shop.catalogue.put([_edit(item, body)])
    return await shop.catalogue.describe(item)


@admin.patch("/items/{item}", responses=AN_ITEM)
async def patch_item(shop: TheShop, item: Id, body: ItemFields) -> dict[str, Any]:
    """Change some of an item's fields. `{"available": false}` withdraws it."""
    if (await shop.catalogue.patch([_edit(item, body)]))["unknown"]:
        raise UnknownItemError(item)
    return await shop.catalogue.describe(item)


@admin.delete("/items/{item}")
async def delete_item(shop: TheShop, item: Id) -> Deleted:
    """Remove an item from the catalogue and from every list. A `PUT` brings it back."""
    await shop.catalogue.delete(item)
    return {"deleted": item}


@admin.put("/items")
async def put_items(shop: TheShop, body: Items) -> Changed:
    """Add or replace many items. The others stay as they are."""
    return await shop.catalogue.put([_edit(fields.item, fields) for fields in body])


@admin.patch("/items")
async def patch_items(shop: TheShop, body: Items) -> Changed:
    """Change some fields of many items. Unknown items are passed over, and named."""
    return await shop.catalogue.patch([_edit(fields.item, fields) for fields in body])


def _edit(item: str, fields: ItemFields) -> tuple[str, Item]:
    if fields.item not in (None, item):
        raise invalid(["body", "item"], "An item's id cannot change.")
    return item, fields.given()
