"""The routes that show and steer training, and the model versions."""

from typing import TypedDict

from pydantic import Field

from nextpick_service.http.auth import Access
from nextpick_service.http.routes.base import Problem, Routes, Strict, TheShop
from nextpick_service.shop.training import TrainingStatus, Version

admin = Routes("Training", Access.ADMIN)


class Rollback(Strict):
    version: str | None = Field(
        default=None, max_length=100, description="Default: the one before the current."
    )


class RolledBack(TypedDict):
    version: str


class Versions(TypedDict):
    versions: list[Version]


@admin.get("/training")
async def training_status(shop: TheShop) -> TrainingStatus:
    """What the loop is doing, when it trains next, and how its last rounds ended."""
    return await shop.training.status()


@admin.post("/training", responses={409: {"model": Problem, "description": "No loop can train."}})
async def start_training(shop: TheShop) -> TrainingStatus:
    """Start a round now, or after the one that is running."""
    return await shop.training.start()


@admin.get("/models")
async def model_versions(shop: TheShop) -> Versions:
    """The published versions and their figures, newest first."""
    return {"versions": await shop.training.versions()}


@admin.post(
    "/models/rollback", responses={409: {"model": Problem, "description": "No such whole version."}}
)
async def roll_back(shop: TheShop, body: Rollback | None = None) -> RolledBack:
    """Serve another version. The loop leaves it in place for a period, and at least an hour."""
    return {"version": await shop.training.roll_back(body.version if body else None)}
