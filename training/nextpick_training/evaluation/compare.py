"""Our models beside the baselines, on the same questions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from nextpick.scorers.base import Scorer
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import Split
from nextpick_training.evaluation import baselines
from nextpick_training.evaluation.baselines import Baseline
from nextpick_training.evaluation.baselines.linear import Linear
from nextpick_training.evaluation.quality import mark, mean_ndcg
from nextpick_training.evaluation.questions import Questions, about_carts, about_users
from nextpick_training.evaluation.report import Chosen, Evaluation, TaskName
from nextpick_training.evaluation.summary import Entry, describe, summarise

MOST_LISTS = 20_000
CART_SIZE = 5
REPEAT_SHARE = 0.01
"""A log has repeats when at least this share of its targets are."""
QUICK_CELLS = 100_000_000
"""A quick look scores about this many (list, item) pairs, in 200 to 2,000 lists."""

Key = TypeVar("Key")
Progress = Callable[[str], object]


def evaluate_beside_cheap_baselines(name: str, scorer: Scorer, split: Split) -> Evaluation | None:
    """A quick look at a scorer fitted on `split.past`, or None if there is nothing to predict."""
    tasks = user_tasks(split, _quick_sample(split.past))
    if not tasks:
        return None
    entries = {task: [Entry(name, mark(scorer, questions))] for task, questions in tasks.items()}
    for baseline in baselines.CHEAP:
        for task, entry in enter(baseline, {}, split.past, tasks):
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
    for kind, ask, rivals in (
        ("personal", user_tasks, baselines.for_users(clock)),
        ("together", cart_tasks, baselines.for_carts(clock)),
    ):
        if not (tasks := ask(outer, MOST_LISTS)):
            continue
        ours = {name: scorers.get(kind, scorers["personal"]) for name, scorers in models.items()}
        entries = {t: [Entry(name, mark(ours[name], tasks[t])) for name in ours] for t in tasks}
        practice = ask(inner, _quick_sample(inner.past)) if inner else {}
        missing += [baseline.name for baseline in rivals if not baseline.installed]
        for baseline in (baseline for baseline in rivals if baseline.installed):
            if baseline.grid[1:]:
                progress(baseline.name)
            chosen = search(baseline, inner.past, practice) if inner else {}
            for task, entry in enter(baseline, chosen, outer.past, tasks):
                entries[task].append(entry)
        summaries += [summarise(task, tasks[task], entries[task], outer.past) for task in tasks]
    return Evaluation(split=describe(outer), tasks=summaries, notes=_notes(outer.past, missing))


def user_tasks(split: Split, max_users: int | None) -> dict[TaskName, Questions]:
    new, every = split.targets(repeats=False).nnz, split.targets(repeats=True).nnz
    tasks: dict[TaskName, Questions] = {}
    if new:
        tasks["new"] = about_users(split, False, max_users)
    if every - new > REPEAT_SHARE * every:
        tasks["repeats"] = about_users(split, True, max_users)
    return tasks


def cart_tasks(split: Split, max_carts: int | None) -> dict[TaskName, Questions]:
    carts = about_carts(split, CART_SIZE, max_carts)
    return {"carts": carts} if len(carts) else {}


def search(
    baseline: Baseline, past: Interactions, tasks: Mapping[Key, Questions]
) -> dict[Key, Chosen]:
    """For each task, the settings with the best nDCG@20. Each is fitted once for all tasks."""
    if len(baseline.grid) == 1 or not tasks:
        return {}
    scorers = (baseline.fit(past, **settings) for settings in baseline.grid)
    scores = [[mean_ndcg(scorer, asked) for asked in tasks.values()] for scorer in scorers]
    best = np.argmax(scores, axis=0)
    return {task: baseline.grid[place] for task, place in zip(tasks, best, strict=True)}


def enter(
    baseline: Baseline,
    chosen: Mapping[Key, Chosen],
    past: Interactions,
    tasks: Mapping[Key, Questions],
) -> Iterator[tuple[Key, Entry]]:
    """Fit a baseline with each task's chosen settings, or its usual ones, and mark its lists."""
    for settings in baseline.grid:
        if wanting := [task for task in tasks if chosen.get(task, baseline.grid[0]) == settings]:
            scorer = baseline.fit(past, **settings)
            note = scorer.note if isinstance(scorer, Linear) else None
            for task in wanting:
                yield task, Entry(baseline.name, mark(scorer, tasks[task]), True, settings, note)


def _quick_sample(log: Interactions) -> int:
    return min(max(QUICK_CELLS // log.n_items, 200), 2000)


def _notes(log: Interactions, missing: Sequence[str]) -> list[str]:
    notes = ["Timed EASE is left out: the log has no times."] if log.clock == "none" else []
    if missing:
        notes.append(f'Left out: {", ".join(missing)}. To add them: pip install ".[baselines]"')
    return notes
