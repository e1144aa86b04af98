"""From per-query metrics to an evaluation's figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

import numpy as np
from scipy.special import stdtrit

from nextpick.arrays import Floats, Ints, Mask, best_first, distinct, totals
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import Split
from nextpick_training.evaluation.metrics import QueryMetrics
from nextpick_training.evaluation.report import (
    CUTOFFS,
    MAIN_K,
    Chosen,
    Estimate,
    Group,
    HeldOut,
    Result,
    Task,
    TaskName,
)
from nextpick_training.evaluation.sets import EvaluationSet

TITLES: Mapping[TaskName, str] = {
    "replay": "The next pick, replayed",
    "new": "Items new to the user",
    "repeats": "With repeats allowed",
    "carts": "The rest of an order",
}
GROUPS = {"1-9": (1, 9), "10-20": (10, 20), "21+": (21, np.inf)}
SHOWN = 10
"""The list length at which coverage and popularity bias are measured."""


@dataclass(frozen=True)
class Entry:
    """One model's per-query metrics on one task."""

    model: str
    per_query: QueryMetrics
    baseline: bool = False
    settings: Chosen = field(default_factory=dict)
    note: str | None = None


def estimate(values: Floats, lowest: float = 0.0, users: Ints | None = None) -> Estimate:
    """Student's interval for the mean of values that lie between `lowest` and 1.

    The values of one of `users` are not independent, so their errors are summed first. Values that
    are all at one end have no spread to go by, and get the rule of three.
    """
    mean = float(values.mean())
    errors = values - mean if users is None else totals(users, values - mean)[1]
    count, reach = len(errors), np.inf
    if count > 1:
        reach = stdtrit(count - 1, 0.975) * errors.std(ddof=1) * count**0.5 / len(values)
    if mean in (lowest, 1):
        reach = 3 / count
    low, high = max(mean - reach, lowest), min(mean + reach, 1)
    return Estimate(mean=round(mean, 5), low=round(low, 5), high=round(high, 5))


def activity_groups(queries: EvaluationSet) -> dict[str, Mask]:
    """The NPE paper's groups of users, by the distinct items in their past. None is empty."""
    items = np.array([len(distinct(history.items)) for history in queries.histories])
    groups = {name: (low <= items) & (items <= high) for name, (low, high) in GROUPS.items()}
    return {name: members for name, members in groups.items() if members.any()}


def summarise(
    name: TaskName,
    queries: EvaluationSet,
    entries: Sequence[Entry],
    past: Interactions,
    users: Ints | None = None,
) -> Task:
    """`users` says whose each query is, if some have several."""
    size = int(queries.eligible.mask.sum())
    popular = best_first(past.popularity.users(), max(size // 10, 1))
    interval = partial(estimate, users=users)
    groups = activity_groups(queries) if name in ("new", "repeats") else {}
    trending = next((entry.per_query for entry in entries if entry.model == "trending"), None)

    def result(entry: Entry) -> Result:
        per_query = entry.per_query
        top = per_query.lists[:, :SHOWN]
        shown = top[top >= 0]
        return Result(
            model=entry.model,
            baseline=entry.baseline,
            recall={k: interval(per_query.recall(k)) for k in CUTOFFS},
            ndcg={k: interval(per_query.ndcg(k)) for k in CUTOFFS},
            hit_rate={k: interval(per_query.hit_rate(k)) for k in CUTOFFS},
            groups=[_group(label, members, per_query) for label, members in groups.items()],
            coverage=len(distinct(shown)) / size,
            popularity_bias=np.isin(shown, popular).sum() / max(len(shown), 1),
            over_trending=trending and interval(per_query.ndcg(MAIN_K) - trending.ndcg(MAIN_K), -1),
            settings=entry.settings,
            note=entry.note,
        )

    return Task(
        name=name,
        title=TITLES[name],
        lists=len(queries),
        popularity_bias=np.isin(queries.targets.indices, popular).mean(),
        results=[result(entry) for entry in entries],
    )


def describe(split: Split) -> HeldOut:
    cut = None if split.cut is None else datetime.fromtimestamp(split.cut, UTC)
    if cut:
        description = f"everything after {cut:%Y-%m-%d %H:%M} UTC"
    elif split.method == "last":
        description = "each user's last visit"
    else:
        description = "a random part of the log"
    return HeldOut(
        method=split.method,
        description=description,
        cut=cut,
        past_events=len(split.past),
        future_events=len(split.future),
    )


def _group(name: str, members: Mask, per_query: QueryMetrics) -> Group:
    return Group(
        name=name,
        users=members.sum(),
        recall=estimate(per_query.recall(MAIN_K)[members]),
        ndcg=estimate(per_query.ndcg(MAIN_K)[members]),
    )
