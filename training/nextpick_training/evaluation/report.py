"""An evaluation's figures: the JSON of `nextpick evaluate` and of a model card."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from nextpick_training.data.split import Method

CUTOFFS = (5, 10, 20)
MAIN_K = CUTOFFS[-1]
FEWEST_TO_JUDGE = 30
TOLERATED_SHORTFALL = 0.05

TaskName = Literal["new", "repeats", "carts"]
Chosen = dict[str, int | float | str]


class Estimate(BaseModel):
    """A mean over lists, with its 95% confidence interval."""

    mean: float
    low: float
    high: float


class Group(BaseModel):
    """Quality at 20 for the users with a given number of distinct items in their past."""

    name: str
    users: int
    recall: Estimate
    ndcg: Estimate


class Result(BaseModel):
    """One model on one task. `recall`, `ndcg` and `hit_rate` are keyed by list length."""

    model: str
    baseline: bool
    recall: dict[int, Estimate]
    ndcg: dict[int, Estimate]
    hit_rate: dict[int, Estimate]
    groups: list[Group] = Field(description="Those that have users. Carts have none.")
    coverage: float = Field(description="The share of eligible items that are in some top 10.")
    popularity_bias: float = Field(
        description="The share of top-10 places taken by the most popular tenth of the items."
    )
    over_trending: Estimate | None = Field(
        default=None, description="nDCG@20 less that of trending, paired list by list."
    )
    settings: Chosen = Field(default={}, description="What the search chose.")
    note: str | None = Field(default=None, description="Set if the model was cut down to fit.")


class Task(BaseModel):
    """Every model's results on one evaluation set: ours first, then the baselines."""

    name: TaskName
    title: str
    lists: int = Field(description="How many users or carts were measured.")
    popularity_bias: float = Field(description="That of the held-out events themselves.")
    results: list[Result]

    def result(self, model: str) -> Result | None:
        return next((result for result in self.results if result.model == model), None)


class HeldOut(BaseModel):
    method: Method
    description: str
    cut: datetime | None
    past_events: int
    future_events: int


class Evaluation(BaseModel):
    format: Literal[1] = 1
    split: HeldOut
    tasks: list[Task] = Field(description="Those that the log has targets for; at least one.")
    notes: list[str] = Field(default=[], description="What was left out, and why.")

    def clearly_worse_than_trending(self, model: str) -> bool:
        """Whether, on the first task, the whole interval is more than 5% below trending."""
        task = self.tasks[0]
        ours, trending = task.result(model), task.result("trending")
        if not (ours and trending and ours.over_trending) or task.lists < FEWEST_TO_JUDGE:
            return False
        return ours.over_trending.high < -TOLERATED_SHORTFALL * trending.ndcg[MAIN_K].mean
