"""The parts of the quality benchmark: what each model learns from, and what it is asked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from benchmarks import datasets
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import Split, hold_out
from nextpick_training.evaluation.questions import Questions
from nextpick_training.evaluation.sets import EvaluationSet, held_out_carts, held_out_users

VALIDATION_USERS = 2000


class Row(NamedTuple):
    """A line of the table."""

    name: str
    metrics: Sequence[str]
    k: int
    queries: EvaluationSet
    validation: EvaluationSet
    """A set of the same kind within the past, on which baselines choose their settings."""
    carts: bool = False


class ReplayRow(NamedTuple):
    """The line of a replay, with the same replay of the past's own end for the search."""

    row: Row
    questions: Questions
    trial: Questions

    @classmethod
    def of(cls, name: str, schedule: datasets.Schedule, log: Interactions) -> ReplayRow:
        questions = schedule.questions(split := schedule.split(log))
        trial = schedule.questions(schedule.split(split.past))
        return cls(Row(name, ["nDCG"], 10, questions.queries, trial.queries), questions, trial)


@dataclass(frozen=True)
class Protocol:
    past: Interactions
    """What the baselines learn from."""
    inner: Split
    rows: Sequence[Row]
    raw_past: Interactions | None = None
    """What the default model learns from, if that is more."""
    replay: ReplayRow | None = None


def retail() -> Protocol:
    split = datasets.retail_future(guests=False)
    inner = hold_out(split.past)
    rows = []
    for name, repeats in (("new", False), ("repeats", True)):
        users = held_out_users(split, repeats), held_out_users(inner, repeats)
        rows.append(Row(f"Retail future, {name}", ["nDCG"], 20, *users))
    for size in (1, 5):
        carts = datasets.retail_carts(size), held_out_carts(inner, size)
        rows.append(Row(f"Retail cart of {size}", ["nDCG"], 10, *carts, carts=True))
    replay = ReplayRow.of("Retail replay", datasets.RETAIL_REPLAY, datasets.retail())
    return Protocol(split.past, inner, rows, datasets.retail_future().past, replay)


def globo() -> Protocol:
    replay = ReplayRow.of("Globo replay", datasets.GLOBO_REPLAY, datasets.globo())
    outer, inner = replay.questions.replay.split, replay.trial.replay.split
    return Protocol(outer.past, inner, [], replay=replay)


def tafeng() -> Protocol:
    return _last_visit("Ta-Feng last basket, repeats", datasets.tafeng(), 20, repeats=True)


def beauty() -> Protocol:
    return _last_visit("Amazon Beauty next item", datasets.beauty(), 10, repeats=False)


def _last_visit(name: str, split: Split, k: int, repeats: bool) -> Protocol:
    inner = hold_out(split.past)
    sets = held_out_users(split, repeats), held_out_users(inner, repeats, VALIDATION_USERS)
    return Protocol(split.past, inner, [Row(name, ["nDCG"], k, *sets)])


def movielens() -> Protocol:
    split = datasets.movielens()
    inner = hold_out(split.past)
    validation = held_out_users(inner, max_users=VALIDATION_USERS)
    sampled = datasets.movielens_sampled(), datasets.among_negatives(validation)
    rows = [
        Row("ML-1M next item", ["nDCG"], 10, held_out_users(split), validation),
        Row("ML-1M sampled", ["HR", "nDCG"], 10, *sampled),
    ]
    return Protocol(split.past, inner, rows)


def paper() -> Protocol:
    inner, split = datasets.retail_paper()
    sets = datasets.retail_paper_queries(), held_out_users(inner)
    return Protocol(split.past, inner, [Row("Retail paper split", ["Recall", "nDCG"], 20, *sets)])


def gowalla() -> Protocol:
    split = datasets.gowalla()
    inner = hold_out(split.past)
    sets = held_out_users(split), held_out_users(inner, max_users=VALIDATION_USERS)
    return Protocol(split.past, inner, [Row("Gowalla", ["Recall", "nDCG"], 20, *sets)])


PROTOCOLS: Mapping[str, Callable[[], Protocol]] = {
    part.__name__: part for part in (retail, globo, tafeng, beauty, movielens, paper, gowalla)
}
