"""The routes of experiments."""

from typing import TypedDict

from pydantic import Field

from nextpick_service.errors import Refusal
from nextpick_service.http.auth import Access
from nextpick_service.http.routes.base import Routes, Strict, TheShop
from nextpick_service.http.routes.placements import REFUSALS, Deleted
from nextpick_service.shop.placements.definitions import Name, Plan
from nextpick_service.shop.placements.reports import ExperimentReport

admin = Routes("Experiments", Access.ADMIN)
admin.responses = REFUSALS


class Choice(Strict):
    arm: Name | None = Field(default=None, description="By default, the winner.")


class AllExperiments(TypedDict):
    experiments: list[ExperimentReport]


@admin.get("/experiments")
async def list_experiments(shop: TheShop) -> AllExperiments:
    """Every experiment's report, the latest first."""
    reports = shop.placements.reports
    found = [await reports.experiment(name) for name in (await reports.definitions()).experiments]
    return {"experiments": sorted(found, key=lambda report: report["started"], reverse=True)}


@admin.get("/experiments/{name}")
async def get_experiment(shop: TheShop, name: Name) -> ExperimentReport:
    """Each arm's figures and lift, and what may be concluded. It may be read at any time."""
    return await shop.placements.reports.experiment(name)


@admin.put("/experiments/{name}")
async def start_experiment(shop: TheShop, name: Name, body: Plan) -> ExperimentReport:
    """Start an experiment. Once started, it cannot be changed."""
    await shop.placements.editor.start(name, body)
    return await get_experiment(shop, name)


@admin.post("/experiments/{name}/stop")
async def stop_experiment(shop: TheShop, name: Name) -> ExperimentReport:
    """Give every user the placement as it was. The report stays."""
    await shop.placements.editor.stop(name)
    return await get_experiment(shop, name)


@admin.post("/experiments/{name}/adopt")
async def adopt_arm(shop: TheShop, name: Name, body: Choice = Choice()) -> ExperimentReport:  # noqa: B008
    """Stop, and make the winner's fields the placement's."""
    report = await get_experiment(shop, name)
    if not (arm := body.arm or report["adopted"] or report["winner"]):
        raise Refusal(409, 'There is no winner. To adopt an arm anyway, send {"arm": NAME}.')
    await shop.placements.editor.adopt(name, arm)
    return await get_experiment(shop, name)


@admin.delete("/experiments/{name}")
async def delete_experiment(shop: TheShop, name: Name) -> Deleted:
    """Stop an experiment, and remove its report."""
    await shop.placements.editor.delete_experiment(name)
    return {"deleted": name}
