"""Reports on placements and experiments. Each reads a few of the ledger's sheets, and no more."""

from collections import Counter
from typing import Any, Literal, TypedDict

from nextpick_service.runtime.mirror import Mirror
from nextpick_service.runtime.model_slot import ModelSlot
from nextpick_service.shop.ledger import sheets, statistics
from nextpick_service.shop.ledger.attribution import WINDOW_DAYS
from nextpick_service.shop.ledger.sheets import UNIT
from nextpick_service.shop.placements.conclusion import conclusion
from nextpick_service.shop.placements.definitions import Experiment, Metric
from nextpick_service.shop.placements.registry import Definitions, Registry
from nextpick_service.storage.base import Store
from nextpick_service.storage.records import iso, now

NOTE = (
    "Attributed is not caused. A purchase goes to the user's last click on that item in a list, "
    f"within {WINDOW_DAYS} days, and they might have bought it anyway. Only an experiment shows "
    "what a placement adds."
)
TOP_ITEMS, TOP_ITEMS_OF_A_DAY = 20, 5


class Earner(TypedDict):
    item: str
    title: str | None
    revenue: float


class Figures(TypedDict):
    """`unpriced` counts the order lines that added no revenue, for want of a price."""

    lists: int
    clicks: int
    orders: int
    revenue: float
    unpriced: int
    items: list[Earner]


class Day(Figures):
    """A day in UTC."""

    day: str


class PlacementReport(Figures):
    """`days` run from the first with any figure to today. `simulated` is true in the demo."""

    placement: str
    days: list[Day]
    note: str
    simulated: bool


class ArmReport(TypedDict):
    """`mean` is the metric for each user, with outliers capped, as `lift` compares it."""

    name: str
    share: float
    changes: dict[str, Any]
    users: int
    clicks: int
    orders: int
    revenue: float
    mean: float
    lift: statistics.Lift


class ExperimentReport(TypedDict):
    """`cap` is the most that one user's metric counts for in a lift."""

    name: str
    placement: str
    metric: Metric
    status: Literal["running", "stopped", "adopted"]
    started: str
    ended: str | None
    adopted: str | None
    arms: list[ArmReport]
    winner: str | None
    skewed: bool
    cap: float | None
    conclusion: str
    simulated: bool


class Reports:
    def __init__(self, store: Store, mirror: Mirror, models: ModelSlot, registry: Registry) -> None:
        self._store = store
        self._mirror = mirror
        self._models = models
        self._registry = registry

    @property
    def simulated(self) -> bool:
        """Nobody shops in the sample shop."""
        return self._models.get().recommender.card.synthetic

    async def definitions(self) -> Definitions:
        """As the store has them now."""
        await self._mirror.refresh()
        return self._registry.get()

    async def placement(self, name: str, last_days: int) -> PlacementReport:
        key, today = (await self.definitions()).placement(name).id, sheets.day(now())
        span = range(today - last_days + 1, today + 1)
        names = [sheet(key, day) for day in span for sheet in (sheets.of_day, sheets.of_items)]
        found = await sheets.read(self._store, names)
        days: list[Day] = []
        totals, earned = Counter[str](), Counter[str]()
        for day, figures, items in zip(span, found[::2], found[1::2], strict=True):
            totals.update(figures)
            earned.update(items)
            if days or figures:
                shown = self._figures(figures, items, TOP_ITEMS_OF_A_DAY)
                days.append({"day": iso(day * sheets.DAY)[:10], **shown})
        return {
            "placement": name,
            **self._figures(totals, earned, TOP_ITEMS),
            "days": days,
            "note": NOTE,
            "simulated": self.simulated,
        }

    async def experiment(self, name: str) -> ExperimentReport:
        run = (await self.definitions()).experiment(name)
        names = [of(run.id, a.name) for a in run.arms for of in (sheets.of_arm, sheets.of_spread)]
        found = await sheets.read(self._store, names)
        verdict = statistics.judge(run.shares, [arm["users"] for arm in found[::2]], found[1::2])
        unit = UNIT if run.metric == "revenue" else 1
        arms = [
            ArmReport(
                name=arm.name,
                share=arm.share,
                changes=arm.changes,
                users=sums["users"],
                clicks=sums["clicks"],
                orders=sums["orders"],
                revenue=sums["revenue"] / UNIT,
                mean=mean / unit,
                lift=lift,
            )
            for arm, sums, mean, lift in zip(
                run.arms, found[::2], verdict.means, verdict.lifts, strict=True
            )
        ]
        return {
            "name": name,
            "placement": run.placement,
            "metric": run.metric,
            "status": _status(run),
            "started": iso(run.started),
            "ended": iso(run.ended) if run.ended else None,
            "adopted": run.adopted,
            "arms": arms,
            "winner": None if verdict.winner is None else run.arms[verdict.winner].name,
            "skewed": verdict.skewed,
            "cap": verdict.cap and verdict.cap / unit,
            "conclusion": conclusion(run, verdict),
            "simulated": self.simulated,
        }

    def _figures(self, sums: Counter[str], items: Counter[str], top: int) -> Figures:
        catalogue = self._models.get().recommender.catalogue
        return {
            "lists": sums["lists"],
            "clicks": sums["clicks"],
            "orders": sums["orders"],
            "revenue": sums["revenue"] / UNIT,
            "unpriced": sums["unpriced"],
            "items": [
                Earner(
                    item=item, title=catalogue.title(row) if row >= 0 else None, revenue=sum_ / UNIT
                )
                for item, sum_ in items.most_common(top)
                for row in [catalogue.row(item)]
            ],
        }


def _status(run: Experiment) -> Literal["running", "stopped", "adopted"]:
    return "adopted" if run.adopted else "stopped" if run.ended else "running"
