"""The routes of placements: their lists, their definitions and their reports."""

from typing import Annotated, Any, TypedDict, cast

from fastapi import Query
from pydantic import BeforeValidator, Field

from nextpick_service.http.auth import Access
from nextpick_service.http.routes.base import PROBLEMS, Problem, Routes, Strict, TheShop
from nextpick_service.shop.ledger.sheets import KEPT_DAYS
from nextpick_service.shop.placements.definitions import Layout, Name
from nextpick_service.shop.placements.registry import Definitions
from nextpick_service.shop.placements.reports import NOTE, PlacementReport
from nextpick_service.shop.placements.serving import Ask, Recorded, Shown

REFUSALS = PROBLEMS | {
    404: {"model": Problem, "description": "There is no such placement, experiment or item."},
    409: {"model": Problem, "description": "An experiment's state, or a limit, forbids it."},
}

api, admin = Routes("Placements", Access.API, fast=True), Routes("Placements", Access.ADMIN)
admin.responses = REFUSALS


class Preview(Ask):
    """A placement that need not be saved, and whom and what its list is for."""

    placement: Layout


def _without_description(body: Any) -> Any:
    if isinstance(body, dict):
        return {key: value for key, value in body.items() if key not in ("name", "experiment")}
    return body


Edited = Annotated[Layout, BeforeValidator(_without_description)]
"""What `GET` answered can be changed and sent back."""


class Span(Strict):
    days: int = Field(default=90, ge=1, le=KEPT_DAYS, description="How many, up to today.")


class Described(TypedDict):
    """A placement's fields, and the experiment that is running on it."""

    name: str
    kind: str
    options: dict[str, Any]
    pins: dict[str, str]
    fallback: str | None
    explore: float
    chance: int
    patience: int | None
    model: str | None
    experiment: str | None


class AllPlacements(TypedDict):
    placements: list[Described]


class Results(TypedDict):
    placements: list[PlacementReport]
    note: str
    simulated: bool


class Deleted(TypedDict):
    deleted: str


@api.get("/placements/{name}/items")
async def placement_items(shop: TheShop, name: Name, options: Annotated[Ask, Query()]) -> Recorded:
    """A placement's list, with the id that ties clicks to it."""
    return await shop.placements.serving.items(name, options)


@api.post("/placements/{name}/items")
async def placement_items_for_body(shop: TheShop, name: Name, body: Ask) -> Recorded:
    """The same, asked in a body."""
    return await shop.placements.serving.items(name, body)


@admin.post("/placements/preview")
async def preview_placement(shop: TheShop, body: Preview) -> Shown:
    """The list that a placement would give. It is not recorded, and enrols nobody."""
    await shop.placements.editor.check(body.placement, "body", "placement")
    return await shop.placements.serving.preview(body.placement, body)


@admin.get("/placements")
async def list_placements(shop: TheShop) -> AllPlacements:
    """Every placement, by name."""
    known = await shop.placements.reports.definitions()
    return {"placements": [_described(known, name) for name in known.placements]}


@admin.get("/placements/{name}")
async def get_placement(shop: TheShop, name: Name) -> Described:
    """One placement."""
    return _described(await shop.placements.reports.definitions(), name)


@admin.put("/placements/{name}")
async def put_placement(shop: TheShop, name: Name, body: Edited) -> Described:
    """Make a placement, or replace its fields. Its report goes on."""
    await shop.placements.editor.put(name, body)
    return await get_placement(shop, name)


@admin.delete("/placements/{name}")
async def delete_placement(shop: TheShop, name: Name) -> Deleted:
    """Remove a placement, and its report."""
    await shop.placements.editor.delete(name)
    return {"deleted": name}


@admin.get("/placements/{name}/report")
async def placement_report(
    shop: TheShop, name: Name, options: Annotated[Span, Query()]
) -> PlacementReport:
    """Lists, clicks, and the orders and revenue attributed to them, in all and by day."""
    return await shop.placements.reports.placement(name, options.days)


@admin.get("/results")
async def results(shop: TheShop, options: Annotated[Span, Query()]) -> Results:
    """Every placement's report."""
    reports = shop.placements.reports
    names = (await reports.definitions()).placements
    found = [await reports.placement(name, options.days) for name in names]
    return {"placements": found, "note": NOTE, "simulated": reports.simulated}


def _described(known: Definitions, name: str) -> Described:
    running = known.running.get(name)
    fields = known.placement(name).layout.fields()
    return cast("Described", {"name": name, **fields, "experiment": running and running.name})
