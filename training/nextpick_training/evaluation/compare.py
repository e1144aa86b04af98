"""Our models beside the baselines, on the same evaluation sets."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from nextpick.scorers.base import Scorer
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import Split
from nextpick_training.evaluation import baselines
from nextpick_training.evaluation.baselines import Baseline
from nextpick_training.evaluation.baselines.linear import Linear
from nextpick_training.evaluation.metrics import mean_ndcg, measure
from nextpick_training.evaluation.report import Chosen, Evaluation, TaskName
from nextpick_training.evaluation.sets import EvaluationSet, held_out_carts, held_out_users
from nextpick_training.evaluation.summary import Entry, describe, summarise

MOST_LISTS = 20_000
CART_SIZE = 5
REPEAT_SHARE = 0.01
"""A log has repeats when at least this share of its targets are."""
QUICK_CELLS = 100_000_000
"""The (list, item) pairs that a quick evaluation scores, in 200 to 2,000 lists."""

Key = TypeVar("Key")
Progress = Callable[[str], object]


def evaluate_beside_cheap_baselines(name: str, scorer: Scorer, split: Split) -> Evaluation | None:
    """A quick evaluation of a scorer fitted on `split.past`, or None if there are no targets."""
    tasks = user_tasks(split, _quick_sample(split.past))
    if not tasks:
        return None
    entries = {task: [Entry(name, measure(scorer, queries))] for task, queries in tasks.items()}
    for baseline in baselines.CHEAP:
        for task, entry in fit_and_measure(baseline, {}, split.past, tasks):
            entries[task].append(entry)
    summaries = [summarise(task, tasks[task], entries[task], split.past) for task in tasks]
    return Evaluation(split=describe(split), tasks=summaries)


def evaluate(
    models: Mapping[str, Mapping[str, Scorer]],
    outer: Split,
    inner: Split | None,
    progress: Progress = lambda _: None,
) -> Evaluation:
    """Compare the scorers of `models`, fitted on `outer.past`, with every baseline.

    Baselines choose their settings on `inner`, a split of `outer.past`, if there is one.
    """
    clock, summaries, missing = outer.past.clock, [], []
    for kind, make_tasks, compared in (
        ("personal", user_tasks, baselines.for_users(clock)),
        ("together", cart_tasks, baselines.for_carts(clock)),
    ):
        if not (tasks := make_tasks(outer, MOST_LISTS)):
            continue
        ours = {name: scorers.get(kind, scorers["personal"]) for name, scorers in models.items()}
        entries = {t: [Entry(name, measure(ours[name], tasks[t])) for name in ours] for t in tasks}
        validation = make_tasks(inner, _quick_sample(inner.past)) if inner else {}
        missing += [baseline.name for baseline in compared if not baseline.installed]
        for baseline in (baseline for baseline in compared if baseline.installed):
            if baseline.grid[1:]:
                progress(baseline.name)
            chosen = search(baseline, inner.past, validation) if inner else {}
            for task, entry in fit_and_measure(baseline, chosen, outer.past, tasks):
                entries[task].append(entry)
        summaries += [summarise(task, tasks[task], entries[task], outer.past) for task in tasks]
    return Evaluation(split=describe(outer), tasks=summaries, notes=_notes(outer.past, missing))


def user_tasks(split: Split, max_users: int | None) -> dict[TaskName, EvaluationSet]:
    new, every = split.targets(repeats=False).nnz, split.targets(repeats=True).nnz
    tasks: dict[TaskName, EvaluationSet] = {}
    if new:
        tasks["new"] = held_out_users(split, False, max_users)
    if every - new > REPEAT_SHARE * every:
        tasks["repeats"] = held_out_users(split, True, max_users)
    return tasks


def cart_tasks(split: Split, max_carts: int | None) -> dict[TaskName, EvaluationSet]:
    carts = held_out_carts(split, CART_SIZE, max_carts)
    return {"carts": carts} if len(carts) else {}


def search(
    baseline: Baseline, past: Interactions, tasks: Mapping[Key, EvaluationSet]
) -> dict[Key, Chosen]:
    """For each task, the settings with the best nDCG@20. Each is fitted once for all tasks."""
    if len(baseline.grid) == 1 or not tasks:
        return {}
    scorers = (baseline.fit(past, **settings) for settings in baseline.grid)
    scores = [[mean_ndcg(scorer, queries) for queries in tasks.values()] for scorer in scorers]
    best = np.argmax(scores, axis=0)
    return {task: baseline.grid[place] for task, place in zip(tasks, best, strict=True)}


def fit_and_measure(
    baseline: Baseline,
    chosen: Mapping[Key, Chosen],
    past: Interactions,
    tasks: Mapping[Key, EvaluationSet],
) -> Iterator[tuple[Key, Entry]]:
    """Fit a baseline with each task's chosen settings, or its usual ones, and measure its lists."""
    for settings in baseline.grid:
        if served := [task for task in tasks if chosen.get(task, baseline.grid[0]) == settings]:
            scorer = baseline.fit(past, **settings)
            note = scorer.note if isinstance(scorer, Linear) else None
            for task in served:
                yield task, Entry(baseline.name, measure(scorer, tasks[task]), True, settings, note)


def _quick_sample(log: Interactions) -> int:
    return min(max(QUICK_CELLS // log.n_items, 200), 2000)


def _notes(log: Interactions, missing: Sequence[str]) -> list[str]:
    notes = ["Timed EASE is left out: the log has no times."] if log.clock == "none" else []
    if missing:
        notes.append(f'Left out: {", ".join(missing)}. To add them: pip install ".[baselines]"')
    return notes
