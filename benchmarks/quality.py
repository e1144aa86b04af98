"""The default model beside the tuned baselines, on public data. Prints Markdown.

NEXTPICK_DATA=DIR python -m benchmarks.quality
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from benchmarks import datasets
from benchmarks.ablation import ablated
from benchmarks.cold_items import recovered_neighbours
from benchmarks.protocols import PROTOCOLS, Protocol, Row
from nextpick.crowd.counts import Counts
from nextpick.crowd.picks import NO_PICKS
from nextpick.errors import NextpickError
from nextpick_training import recipe
from nextpick_training.evaluation import baselines
from nextpick_training.evaluation.believability import believability
from nextpick_training.evaluation.compare import fit_and_measure, search
from nextpick_training.evaluation.metrics import QueryMetrics, measure
from nextpick_training.evaluation.printing import figure
from nextpick_training.evaluation.replay import live_baselines, served
from nextpick_training.evaluation.summary import Entry, activity_groups
from nextpick_training.settings import Settings

METRICS = {"nDCG": QueryMetrics.ndcg, "Recall": QueryMetrics.recall, "HR": QueryMetrics.hit_rate}

type Measured = Iterator[tuple[str, Row, QueryMetrics]]


def default_metrics(protocol: Protocol, seeds: Sequence[int], ablation: bool) -> Measured:
    past = protocol.raw_past or protocol.past
    counts = Counts(past.window, NO_PICKS)
    for seed in seeds:
        trained = recipe.fit(Settings(seed=seed), past)
        models = {"default": trained.stages(), **(ablated(trained, counts) if ablation else {})}
        for row in protocol.rows:
            queries = replace(row.queries, counts=row.queries.counts and counts)
            yield from ((name, row, measure(model, queries)) for name, model in models.items())
        if replay := protocol.replay:
            for entry in served(models, replay.questions):
                yield entry.model, replay.row, entry.per_query


def baseline_metrics(protocol: Protocol, names: Sequence[str]) -> Measured:
    for compared, wanted in (
        (baselines.for_users, [row for row in protocol.rows if not row.carts]),
        (baselines.for_repeats, [row for row in protocol.rows if row.queries.repeats]),
        (baselines.for_carts, [row for row in protocol.rows if row.carts]),
    ):
        rows = {row.name: row for row in wanted}
        validation = {name: row.validation for name, row in rows.items()}
        queries = {name: row.queries for name, row in rows.items()}
        for baseline in compared(protocol.past.clock):
            if baseline.installed and {baseline.name, "all"} & set(names):
                chosen = search(baseline, protocol.inner.past, validation)
                for name, entry in fit_and_measure(baseline, chosen, protocol.past, queries):
                    yield _labelled(rows[name], entry)
    if (replay := protocol.replay) and {"live", "all"} & set(names):
        for entry in live_baselines(replay.questions, replay.trial):
            yield _labelled(replay.row, entry)


def _labelled(row: Row, entry: Entry) -> tuple[str, Row, QueryMetrics]:
    print(f"{row.name}: {entry.model} {entry.settings}", file=sys.stderr)
    return f"{entry.model} ({entry.note})" if entry.note else entry.model, row, entry.per_query


def lines(row: Row, per_query: QueryMetrics) -> Iterator[tuple[str, list[float]]]:
    """The row's figures, and the same for users with 1 to 9 items in their past."""
    values = np.array([METRICS[metric](per_query, row.k) for metric in row.metrics])
    label = f"{row.name}, " + " / ".join(f"{metric}@{row.k}" for metric in row.metrics)
    yield label, values.mean(axis=1).tolist()
    if not row.carts and (few := activity_groups(row.queries).get("1-9")) is not None:
        yield f"{label}, the {few.sum():,} users with 1-9", values[:, few].mean(axis=1).tolist()


def print_table(
    protocol: Protocol, seeds: Sequence[int], names: Sequence[str], ablation: bool
) -> None:
    runs: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for model, row, per_query in (
        *default_metrics(protocol, seeds, ablation),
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


def print_believability(seeds: Sequence[int]) -> None:
    log = datasets.retail()
    for seed in seeds:
        model = recipe.fit(Settings(seed=seed), log).stages()
        print(f"\nRetail lists: {believability('default', model, log)}")


def main() -> None:
    parts = [*PROTOCOLS, "cold", "lists"]
    kinds = baselines.for_users, baselines.for_repeats, baselines.for_carts
    compared = dict.fromkeys(baseline.name for kind in kinds for baseline in kind("dates"))
    parser = argparse.ArgumentParser("python -m benchmarks.quality", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--seeds", nargs="*", type=int, default=[0], help="With none, only the baselines run."
    )
    parser.add_argument(
        "--baselines",
        nargs="*",
        choices=["all", "live", *compared],
        default=["all"],
        help="With none, only the default model runs.",
    )
    parser.add_argument(
        "--ablation", action="store_true", help="Also measure the model without each of its parts."
    )
    options = parser.parse_args()
    for part in options.parts:
        if part in PROTOCOLS:
            print_table(PROTOCOLS[part](), options.seeds, options.baselines, options.ablation)
        elif part == "lists":
            print_believability(options.seeds)
        elif options.seeds:
            print_cold_items(options.seeds)


if __name__ == "__main__":
    try:
        main()
    except NextpickError as error:
        sys.exit(f"error: {error}")
