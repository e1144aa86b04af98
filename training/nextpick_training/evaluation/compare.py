"""Our models beside the baselines, on the same evaluation sets."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from nextpick.ranking.stages import Stages
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.replay import STEPS
from nextpick_training.data.split import Split
from nextpick_training.evaluation import baselines
from nextpick_training.evaluation.baselines import Baseline
from nextpick_training.evaluation.baselines.linear import Linear
from nextpick_training.evaluation.believability import believability
from nextpick_training.evaluation.metrics import mean_ndcg, measure
from nextpick_training.evaluation.replay import ask, live_baselines, served, summarise_replay
from nextpick_training.evaluation.report import Chosen, Evaluation, TaskName
from nextpick_training.evaluation.sets import EvaluationSet, held_out_carts, held_out_users
from nextpick_training.evaluation.summary import Entry, describe, summarise

MOST_LISTS = 20_000
FULL_STEPS, FULL_QUESTIONS = 320, 6000
CART_SIZE = 5
REPEAT_SHARE = 0.01
"""A log has repeats when at least this share of its targets are."""
QUICK_CELLS = 100_000_000
"""The (list, item) pairs that a quick evaluation scores, in 200 to 2,000 lists."""
QUICK_PICKS = 5_000_000
"""The picks that its replay may count in all, in 50 to 150 steps that each count afresh."""

type Progress = Callable[[str], object]


def evaluate_beside_cheap_baselines(name: str, model: Stages, split: Split) -> Evaluation | None:
    """A quick evaluation of a model of `split.past`, or None if there are no targets.

    It asks only about the second half of the held-out users. The others are part of the crowd.
    """
    most = _quick_sample(split.past)
    tasks = user_tasks(split.halves()[1], most)
    entries = {task: [Entry(name, measure(model, queries))] for task, queries in tasks.items()}
    for baseline in baselines.CHEAP:
        for task, entry in fit_and_measure(baseline, {}, split.past, tasks):
            entries[task].append(entry)
    summaries = [summarise(task, tasks[task], entries[task], split.past) for task in tasks]
    replay = None
    steps = min(max(QUICK_PICKS // (len(split.past) + len(split.future)), 50), 150)
    if questions := ask(split, steps, 3 * most // 2, split.reported):
        compared = [*served({name: model}, questions), *live_baselines(questions)]
        replay = summarise_replay(questions, compared)
    found = Evaluation(split=describe(split), replay=replay, tasks=summaries)
    return found if replay or tasks else None


def evaluate(
    models: Mapping[str, Stages],
    outer: Split,
    inner: Split | None,
    progress: Progress = lambda _: None,
) -> Evaluation:
    """Compare `models` of `outer.past` with every baseline.

    Baselines choose their settings on `inner`, a split of `outer.past`, if there is one.
    """
    past, most = outer.past, _quick_sample(outer.past)
    users, carts = user_tasks(outer, MOST_LISTS), cart_tasks(outer, MOST_LISTS)
    tasks = users | carts
    entries = {t: [Entry(name, measure(models[name], tasks[t])) for name in models] for t in tasks}
    validation = user_tasks(inner, most) | cart_tasks(inner, most) if inner else {}
    if questions := ask(outer, FULL_STEPS, FULL_QUESTIONS):
        progress("the live baselines, and replaying the held-out events")
        trial = ask(inner, STEPS, most) if inner else None
        entries["replay"] = [*served(models, questions), *live_baselines(questions, trial)]
        users["replay"] = questions.queries
        if trial:
            validation["replay"] = trial.queries
    repeats, missing = {task: users[task] for task in users if users[task].repeats}, []
    for sets, compared in (
        (users, baselines.for_users),
        (repeats, baselines.for_repeats),
        (carts, baselines.for_carts),
    ):
        tuning = {task: validation[task] for task in sets if task in validation}
        for baseline in compared(past.clock) if sets else ():
            if not baseline.installed:
                missing.append(baseline.name)
                continue
            if baseline.grid[1:]:
                progress(baseline.name)
            chosen = search(baseline, inner.past, tuning) if inner else {}
            for task, entry in fit_and_measure(baseline, chosen, past, sets):
                entries[task].append(entry)
    return Evaluation(
        split=describe(outer),
        replay=summarise_replay(questions, entries["replay"]) if questions else None,
        tasks=[summarise(task, tasks[task], entries[task], past) for task in tasks],
        believability=[believability(name, model, past) for name, model in models.items()],
        notes=_notes(past, missing),
    )


def has_targets(split: Split) -> bool:
    return bool(user_tasks(split, 1) or cart_tasks(split, 1) or ask(split, STEPS, 1))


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


def search[Key](
    baseline: Baseline, past: Interactions, tasks: Mapping[Key, EvaluationSet]
) -> dict[Key, Chosen]:
    """For each task, the settings with the best nDCG@20. Each is fitted once for all tasks."""
    if len(baseline.grid) == 1 or not tasks:
        return {}
    scorers = (baseline.fit(past, **settings) for settings in baseline.grid)
    scores = [[mean_ndcg(scorer, queries) for queries in tasks.values()] for scorer in scorers]
    best = np.argmax(scores, axis=0).tolist()
    return {task: baseline.grid[place] for task, place in zip(tasks, best, strict=True)}


def fit_and_measure[Key](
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
