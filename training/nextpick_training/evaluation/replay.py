"""The replay's figures: our models as they are served, beside the live baselines."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from nextpick.arrays import Floats, Ints, Mask
from nextpick.ranking.stages import Stages
from nextpick.retrieval.eligibility import EligibleSet
from nextpick.scorers.default import HOUR
from nextpick_training.data.replay import Replay
from nextpick_training.data.split import Split
from nextpick_training.evaluation.baselines.live import LiveRules, alternatives, usual_settings
from nextpick_training.evaluation.metrics import QueryMetrics
from nextpick_training.evaluation.questions import Questions
from nextpick_training.evaluation.report import (
    LIVE_POPULARITY,
    LIVE_RULES,
    MAIN_K,
    REPLAY_K,
    Period,
    Replayed,
)
from nextpick_training.evaluation.summary import Entry, estimate, summarise

HOURS = np.array([0, 1, 3, 6, 12, 24, 48, 96, 168, 336, 720, 2160, 8760])
"""Where periods since training may begin."""
FEWEST_IN_A_PERIOD = 100

type Lists = Callable[..., Ints]
"""A method of `LiveRules`."""


def ask(split: Split, steps: int, most: int, among: Mask | bool = True) -> Questions | None:
    """Up to `most` questions in as many `steps`, if the split is by date and has any."""
    if split.method != "future" or not (len(split.past) and len(split.future)):
        return None
    replay = Replay(split)
    return Questions(replay, replay.sample(steps), most, among) or None


def served(models: Mapping[str, Stages], questions: Questions) -> Iterator[Entry]:
    if models:
        for name, lists in zip(models, questions.served([*models.values()], MAIN_K), strict=True):
            yield Entry(name, QueryMetrics.of(lists, questions.queries.targets))


def live_baselines(questions: Questions, trial: Questions | None = None) -> Iterator[Entry]:
    """With the settings that do best on `trial`, or else those that follow from the log."""
    usual, live = usual_settings(questions.replay.split.past), LiveRules(questions)
    tried = LiveRules(trial) if trial else None
    for name, lists, first in (
        (LIVE_POPULARITY, LiveRules.popularity, {"hours": usual["hours"]}),
        (LIVE_RULES, LiveRules.rules, usual),
    ):
        settings = _search(lists, tried, first) if tried else first
        yield Entry(name, _measure(lists, live, settings), True, {**settings})


def summarise_replay(questions: Questions, entries: Sequence[Entry]) -> Replayed:
    split, events, queries = questions.replay.split, questions.events, questions.queries
    users, known = split.future.visitor[events], queries.eligible.mask
    picked = known | (np.bincount(split.future.item, minlength=len(known)) > 0)
    everything = replace(queries, eligible=EligibleSet(picked))
    task = summarise("replay", everything, entries, split.past, users)
    ndcg = {entry.model: entry.per_query.ndcg(REPLAY_K) for entry in entries}
    assert split.cut is not None
    hours = (split.future.time[events] - split.cut) / HOUR

    def period(first: float, last: float) -> Period:
        own = (first < hours) & (hours <= last)
        found = {model: estimate(values[own], users=users[own]) for model, values in ndcg.items()}
        return Period(first_hour=first, last_hour=last, lists=own.sum(), ndcg=found)

    gaps = {model: values - ndcg[LIVE_POPULARITY] for model, values in ndcg.items()}
    return Replayed(
        **dict(task),
        steps=len(questions.steps),
        unknown_users=np.mean([history.user < 0 for history in queries.histories]),
        unseen_items=1 - known[split.future.item[events]].mean(),
        over_live_popularity={model: estimate(gap, -1, users) for model, gap in gaps.items()},
        periods=[period(*ends) for ends in pairwise(_edges(hours))],
    )


def _edges(hours: Floats) -> list[float]:
    """The bounds of periods that each have enough picks, unless there is only one."""
    edges, end = [0.0], float(np.ceil(hours.max()))
    for edge in HOURS.tolist():
        within, later = ((edges[-1] < hours) & (hours <= edge)).sum(), (hours > edge).sum()
        if min(within, later) >= FEWEST_IN_A_PERIOD:
            edges.append(edge)
    return [*edges, end]


def _measure(lists: Lists, live: LiveRules, settings: Mapping[str, float]) -> QueryMetrics:
    return QueryMetrics.of(lists(live, MAIN_K, **settings), live.questions.queries.targets)


def _search(lists: Lists, live: LiveRules, usual: dict[str, float]) -> dict[str, float]:
    """Try each setting's alternatives in turn, and keep those that raise nDCG@10."""
    best, height = usual, _measure(lists, live, usual).ndcg(REPLAY_K).mean()
    for name in usual:
        for value in alternatives(name, usual[name]):
            settings = best | {name: value}
            if (found := _measure(lists, live, settings).ndcg(REPLAY_K).mean()) > height:
                best, height = settings, found
    return best
