"""The default model beside the tuned baselines, on public data. Prints Markdown.

NEXTPICK_DATA=DIR python -m benchmarks.quality
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchmarks import datasets
from benchmarks.cold_items import recovered_neighbours
from nextpick.errors import NextpickError
from nextpick_training import recipe
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import Split, hold_out
from nextpick_training.evaluation import baselines
from nextpick_training.evaluation.compare import fit_and_measure, search
from nextpick_training.evaluation.metrics import QueryMetrics, measure
from nextpick_training.evaluation.printing import figure
from nextpick_training.evaluation.sets import EvaluationSet, held_out_carts, held_out_users
from nextpick_training.evaluation.summary import activity_groups
from nextpick_training.settings import Settings

METRICS = {"nDCG": QueryMetrics.ndcg, "Recall": QueryMetrics.recall, "HR": QueryMetrics.hit_rate}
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


@dataclass(frozen=True)
class Protocol:
    past: Interactions
    """What the baselines learn from."""
    inner: Split
    rows: Sequence[Row]
    raw_past: Interactions | None = None
    """What the default model learns from, if that is more."""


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
    return Protocol(split.past, inner, rows, datasets.retail_future().past)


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
    part.__name__: part for part in (retail, movielens, paper, gowalla)
}


def default_metrics(
    protocol: Protocol, seeds: Sequence[int]
) -> Iterator[tuple[str, Row, QueryMetrics]]:
    for seed in seeds:
        scorers = recipe.fit(Settings(seed=seed), protocol.raw_past or protocol.past).scorers
        for row in protocol.rows:
            scorer = scorers.get("together" if row.carts else "personal", scorers["personal"])
            yield "default", row, measure(scorer, row.queries)


def baseline_metrics(
    protocol: Protocol, names: Sequence[str]
) -> Iterator[tuple[str, Row, QueryMetrics]]:
    for carts, compared in ((False, baselines.for_users), (True, baselines.for_carts)):
        rows = {row.name: row for row in protocol.rows if row.carts == carts}
        validation = {name: row.validation for name, row in rows.items()}
        queries = {name: row.queries for name, row in rows.items()}
        for baseline in compared(protocol.past.clock):
            if baseline.installed and {baseline.name, "all"} & set(names):
                chosen = search(baseline, protocol.inner.past, validation)
                for name, entry in fit_and_measure(baseline, chosen, protocol.past, queries):
                    print(f"{name}: {baseline.name} {entry.settings}", file=sys.stderr)
                    label = f"{baseline.name} ({entry.note})" if entry.note else baseline.name
                    yield label, rows[name], entry.per_query


def lines(row: Row, per_query: QueryMetrics) -> Iterator[tuple[str, list[float]]]:
    """The row's figures, and the same for users with 1 to 9 items in their past."""
    values = np.array([METRICS[metric](per_query, row.k) for metric in row.metrics])
    label = f"{row.name}, " + " / ".join(f"{metric}@{row.k}" for metric in row.metrics)
    yield label, values.mean(axis=1).tolist()
    if not row.carts and (few := activity_groups(row.queries).get("1-9")) is not None:
        yield f"{label}, the {few.sum():,} users with 1-9", values[:, few].mean(axis=1).tolist()


def print_table(protocol: Protocol, seeds: Sequence[int], names: Sequence[str]) -> None:
    runs: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for model, row, per_query in (
        *default_metrics(protocol, seeds),
        *baseline_metrics(protocol, names),
    ):
        for label, figures in lines(row, per_query):
            runs[label][model].append(figures)
    models = list(dict.fromkeys(model for by_model in runs.values() for model in by_model))
    print("\n| | " + " | ".join(models) + " |\n|" + "---|" * (len(models) + 1))
    for label, by_model in runs.items():
        cells = (_cell(by_model[model]) for model in models)
        print(f"| {label} | {' | '.join(cells)} |", flush=True)


def _cell(runs: Sequence[Sequence[float]]) -> str:
    """Each metric's mean over the seeds, with its range if there are several."""
    return " / ".join(
        figure(float(np.mean(seeds)))
        + (f" ({figure(min(seeds))} to {figure(max(seeds))})" if len(seeds) > 1 else "")
        for seeds in zip(*runs, strict=True)
    )


def print_cold_items(seeds: Sequence[int]) -> None:
    runs = [recovered_neighbours(datasets.retail(), Settings(seed=seed)) for seed in seeds]
    overlap, chance = np.mean(runs, axis=0)
    print(
        f"\nWithheld Retail items keep {overlap:.1%} of their ten most similar items: "
        f"{overlap / chance:.0f} times chance ({chance:.2%})."
    )


def main() -> None:
    parts = [*PROTOCOLS, "cold"]
    compared = [*baselines.for_users("dates"), *baselines.for_carts("dates")]
    parser = argparse.ArgumentParser("python -m benchmarks.quality", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--seeds", nargs="*", type=int, default=[0], help="With none, only the baselines run."
    )
    parser.add_argument(
        "--baselines",
        nargs="*",
        choices=["all", *dict.fromkeys(baseline.name for baseline in compared)],
        default=["all"],
        help="With none, only the default model runs.",
    )
    options = parser.parse_args()
    for part in options.parts:
        if part in PROTOCOLS:
            print_table(PROTOCOLS[part](), options.seeds, options.baselines)
        elif options.seeds:
            print_cold_items(options.seeds)


if __name__ == "__main__":
    try:
        main()
    except NextpickError as error:
        sys.exit(f"error: {error}")
