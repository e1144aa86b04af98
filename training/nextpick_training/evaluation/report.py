"""An evaluation's figures: the JSON of `nextpick evaluate` and of a model card."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from nextpick_training.data.split import Method

CUTOFFS = (5, 10, 20)
MAIN_K = CUTOFFS[-1]
REPLAY_K = 10
LIVE_POPULARITY, LIVE_RULES = "live popularity", "live rules"
FEWEST_TO_JUDGE = 30
TOLERATED_SHORTFALL = 0.05

TaskName = Literal["replay", "new", "repeats", "carts"]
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
    lists: int = Field(description="How many users, carts or picks were measured.")
    popularity_bias: float = Field(description="That of the held-out events themselves.")
    results: list[Result]

    def result(self, model: str) -> Result | None:
        return next((result for result in self.results if result.model == model), None)


class Period(BaseModel):
    """A replay's picks within some hours since training."""

    first_hour: float
    last_hour: float
    lists: int
    ndcg: dict[str, Estimate] = Field(description="At 10, by model.")


class Replayed(Task):
    """The held-out events played in order, with a list asked for before some of them."""

    steps: int
    unknown_users: float = Field(description="The share of the picks by users with no past.")
    unseen_items: float = Field(description="The share of the picks of items with no past.")
    over_live_popularity: dict[str, Estimate] = Field(
        description="Each model's nDCG@10 less that of live popularity, paired list by list."
    )
    periods: list[Period] = Field(description="In order of time, and none empty.")


class Believability(BaseModel):
    """Faults of one model's top tens for items. Each share is of lists, and lower is better."""

    model: str
    fees: float = Field(description="Those with an item that is named like postage or a fee.")
    commonest: float = Field(description="Those of bought-together with its commonest item.")
    stale: float | None = Field(
        description="The 500 best-sellers' similar lists with an item unsold for `stale_days`."
    )
    stale_days: float | None
    unproven: float = Field(
        description="The same lists that have an item of only one user among their first three."
    )
    untitled: int | None = Field(description="The places taken by untitled items, beside titled.")


class HeldOut(BaseModel):
    method: Method
    description: str
    cut: datetime | None
    past_events: int
    future_events: int


class Evaluation(BaseModel):
    format: Literal[1] = 1
    split: HeldOut
    replay: Replayed | None = Field(default=None, description="Of a split by date.")
    tasks: list[Task] = Field(description="Those that the log has targets for.")
    believability: list[Believability] = Field(default=[], description="Only `evaluate` has it.")
    notes: list[str] = Field(default=[], description="What was left out, and why.")

    def clearly_worse_than_trending(self, model: str) -> bool:
        """Whether the whole interval is more than 5% below the list of what is popular now.

        That is live popularity on the replay or, without enough of one, trending on the first task.
        """
        if (replay := self.replay) and replay.lists >= FEWEST_TO_JUDGE:
            gap, rival = replay.over_live_popularity.get(model), replay.result(LIVE_POPULARITY)
            return _is_short(gap, rival, REPLAY_K)
        if not self.tasks or (task := self.tasks[0]).lists < FEWEST_TO_JUDGE:
            return False
        ours = task.result(model)
        return _is_short(ours.over_trending if ours else None, task.result("trending"), MAIN_K)


def _is_short(gap: Estimate | None, rival: Result | None, k: int) -> bool:
    return bool(gap and rival and gap.high < -TOLERATED_SHORTFALL * rival.ndcg[k].mean)
