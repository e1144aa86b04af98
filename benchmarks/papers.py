"""The experiments of the NCF and NPE papers, with `--preset paper`. Prints Markdown rows.

NEXTPICK_DATA=DIR python -m benchmarks.papers --out papers.md
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import datasets, protocols, quality
from benchmarks.tables import Rows, print_table
from nextpick.data.history import History
from nextpick.errors import NextpickError
from nextpick.scorers.base import Scorer
from nextpick_training import recipe
from nextpick_training.engine.trainer import Trainer
from nextpick_training.evaluation.baselines import popularity
from nextpick_training.evaluation.metrics import QueryMetrics, measure
from nextpick_training.evaluation.printing import figure
from nextpick_training.evaluation.summary import activity_groups
from nextpick_training.models import create_model
from nextpick_training.models.papers.npe import NpeModel
from nextpick_training.settings import Settings

type Seeds = Sequence[int]

RETAIL_HEADER = ["Recall@5", "Recall@10", "Recall@20", "nDCG@20"]
RETAIL_HEADER += [f"Recall@20, {group} items" for group in ("1-9", "10-20", "21+")]
NCF_MODELS: dict[str, dict[str, Any]] = {
    "MF": {"model": "mf"},
    "GMF": {"model": "gmf"},
    "MLP": {"model": "mlp"},
    "NeuMF": {"model": "neumf", "pretrain": False},
}
EXAMPLE_ITEMS = ("22727", "22697", "22619")


def _row(name: str, runs: Sequence[Sequence[float]]) -> list[str]:
    """Each figure's mean over the runs."""
    return [name, *(figure(mean) for mean in np.mean(runs, axis=0))]


def _movielens_row(name: str, seeds: Seeds, **settings: Any) -> list[str]:
    runs = []
    for seed in seeds:
        chosen = Settings(preset="paper", seed=seed, **settings)
        scorer = recipe.fit(chosen, datasets.movielens().past).scorers["personal"]
        per_query = measure(scorer, datasets.movielens_sampled(), 10)
        runs.append([float(metric(10).mean()) for metric in (per_query.hit_rate, per_query.ndcg)])
        print(f"{name}, seed {seed}: {np.round(runs[-1], 4)}", file=sys.stderr)
    return _row(name, runs)


def ncf(seeds: Seeds) -> Rows:
    yield "ML-1M sampled, 64 factors", "HR@10", "nDCG@10"
    for name, settings in NCF_MODELS.items():
        yield _movielens_row(name, seeds, **settings)


def pretrained(seeds: Seeds) -> Rows:
    yield "ML-1M sampled, 64 factors", "HR@10", "nDCG@10"
    yield _movielens_row("NeuMF, pre-trained", seeds, model="neumf")


@cache
def _retail_metrics(settings: Settings, **hparams: Any) -> QueryMetrics:
    """Train on the 70%, stop on the 10%, and measure lists against the 20%."""
    with Trainer(settings) as trainer:
        model = create_model(settings, trainer)
        if isinstance(model, NpeModel):
            model.hparams = replace(model.hparams, **hparams)
        return measure(model.fit(datasets.retail_paper()[0]), datasets.retail_paper_queries())


def _retail_figures(per_query: QueryMetrics) -> list[float]:
    groups = activity_groups(datasets.retail_paper_queries()).values()
    overall = [per_query.recall(5), per_query.recall(10), per_query.recall(20), per_query.ndcg(20)]
    return [v.mean() for v in (*overall, *(per_query.recall(20)[members] for members in groups))]


def _retail_row(name: str, seeds: Seeds, **choices: Any) -> list[str]:
    """`choices` are settings, or else fields of NPE's hyperparameters."""
    settings = {key: choices.pop(key) for key in choices.keys() & Settings.model_fields}
    runs = [_retail_metrics(Settings(preset="paper", seed=s, **settings), **choices) for s in seeds]
    return _row(name, [_retail_figures(per_query) for per_query in runs])


def npe(seeds: Seeds) -> Rows:
    yield "Tables 3 and 4, Figure 2", *RETAIL_HEADER
    yield _retail_row("NPE", seeds)


def baselines(seeds: Seeds) -> Rows:
    yield "Tables 3 and 4, Figure 2", *RETAIL_HEADER
    yield _retail_row("NeuMF", seeds, model="neumf")
    for name, _, per_query in quality.baseline_metrics(
        protocols.paper(), ["popularity", "BPR", "SLIM"]
    ):
        yield _row(name, [_retail_figures(per_query)])


def sizes(seeds: Seeds) -> Rows:
    yield "Table 5", *RETAIL_HEADER
    for dim in (8, 16, 32, 64, 128, 256):
        yield _retail_row(f"D = {dim}", seeds, dim=dim)


def negatives(seeds: Seeds) -> Rows:
    yield "Table 6, D = 32", *RETAIL_HEADER
    for count in (1, 2, 4, 5, 8, 12, 16, 20):
        yield _retail_row(f"n = {count}", seeds, dim=32, negatives=count)


def ablations(seeds: Seeds) -> Rows:
    yield "Section 3.6", *RETAIL_HEADER
    yield _retail_row("No context: MF", seeds, context=False, dropout=0.2)
    yield _retail_row("No user vector: a word embedding", seeds, preference=False)


def departures(seeds: Seeds) -> Rows:
    yield "Departures from the text", *RETAIL_HEADER
    for activation in ("relu", "tanh", "none"):
        yield _retail_row(f"{activation}, plain sum", seeds, activation=activation, literal=True)
    for activation in ("relu", "tanh"):
        yield _retail_row(f"{activation}, scaled sum and bias", seeds, activation=activation)


def together(seeds: Seeds) -> Rows:
    past = datasets.retail_future(guests=False).past
    runs = [recipe.fit(Settings(preset="paper", seed=seed), past).scorers for seed in seeds]
    ways = {"w . v": [run["together"] for run in runs], "cosine": [run["similar"] for run in runs]}
    yield "The rest of a later order, from one item", "nDCG@10", *map(_title, EXAMPLE_ITEMS)
    for name, scorers in (ways | {"popularity": [popularity(past)]}).items():
        per_query = [measure(scorer, datasets.retail_carts(1), 10) for scorer in scorers]
        examples = (_top_three(scorers[0], item) for item in EXAMPLE_ITEMS)
        yield *_row(name, [[float(run.ndcg(10).mean())] for run in per_query]), *examples


def _title(item: str) -> str:
    log = datasets.retail()
    return str(log.catalogue[log.item_ids.index(item)]["title"]).capitalize()


def _top_three(scorer: Scorer, item: str) -> str:
    ids = datasets.retail().item_ids
    given = np.array([ids.index(item)])
    [scores] = scorer.match(scorer.query_vectors([(History.of(given), False)]), slice(None))
    scores[given] = -np.inf
    return "; ".join(_title(ids[row]) for row in np.argsort(-scores)[:3])


PARTS: dict[str, Callable[[Seeds], Rows]] = {
    part.__name__: part
    for part in (ncf, pretrained, npe, baselines, sizes, negatives, ablations, departures, together)
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.papers", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--out", type=Path, help="Also append each row to this file.")
    options = parser.parse_args()
    for part in options.parts:
        print_table(PARTS[part](options.seeds), options.out)


if __name__ == "__main__":
    try:
        main()
    except NextpickError as error:
        sys.exit(f"error: {error}")
