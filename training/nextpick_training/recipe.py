"""The one training recipe, behind `train`, `evaluate`, the benchmarks and the tests."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nextpick.arrays import part
from nextpick.bundle.format import Bundle
from nextpick.data.owners import Owners
from nextpick.ranking.reranker import Reranker
from nextpick.ranking.stages import Stages
from nextpick.scorers.base import Scorer
from nextpick.scorers.default import DefaultScorer
from nextpick_training.data.dormancy import trending_scorer
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import Split, by_date, hold_out
from nextpick_training.engine.distributed import ProcessGroup
from nextpick_training.engine.trainer import Trainer
from nextpick_training.evaluation.compare import evaluate_beside_cheap_baselines
from nextpick_training.evaluation.report import Evaluation
from nextpick_training.models import create_model
from nextpick_training.models.base import Model
from nextpick_training.models.default.model import DefaultModel
from nextpick_training.models.reranker.training import Reranking, carried_over
from nextpick_training.settings import Settings
from nextpick_training.warm import ColdStart, Lineage, WarmStart

NO_OWNERS = Owners({})
FEWEST_NEW = 1000
"""The new likings that a warm training needs for figures of its own."""

type Judge = Callable[[Stages, Split], object]


class Trained(NamedTuple):
    model: Model
    scorers: dict[str, Scorer]
    """By kind of list: "personal", "similar", "trending" and, if the model has one, "together"."""
    evaluation: Evaluation | None
    """Of the model before it saw the held-out events, if they hold any targets."""
    seconds: dict[str, float]
    """By stage."""
    reranker: Reranker | None
    lineage: Lineage

    def stages(self) -> Stages:
        """The model as it is served, without indexes."""
        return Stages(self.scorers, self.reranker)


def fit(
    settings: Settings,
    log: Interactions,
    checkpoints: Path | None = None,
    group: ProcessGroup | None = None,
    *,
    warm: Bundle | None = None,
    owners: Owners = NO_OWNERS,
    judge: Judge = lambda *_: None,
) -> Trained:
    """Train on a log: from the `warm` bundle if that suits it, and otherwise from scratch.

    From scratch, `judge` is called with the model that has yet to learn the split's future.
    """
    if warm:
        try:
            with Trainer(settings, None, group) as trainer:
                return _carry_on(settings, log, trainer, WarmStart(warm, log, settings, owners))
        except ColdStart as reason:
            print(f"Training from scratch, because {reason}.", file=sys.stderr)
    with Trainer(settings, checkpoints, group) as trainer:
        return _from_scratch(settings, log, trainer, judge, Lineage.start(log, owners))


def _from_scratch(
    settings: Settings, log: Interactions, trainer: Trainer, judge: Judge, lineage: Lineage
) -> Trained:
    """Fit a model to all but the end of a log, measure it on the end, then learn that too.

    Half of the held-out users choose the stopping point, the blend and the reranker's weights.
    The other half are measured, and until then have decided only whether to have a reranker.
    """
    seconds: dict[str, float] = {}
    model = create_model(settings, trainer)
    with timed(seconds, "fit"):
        split = hold_out(log, settings.seed)
        scorers = {"personal": model.fit(split.halves()[0])} | _trending(split.past)
    with timed(seconds, "rerank"):
        reranking = Reranking(settings)
        stages, weights = Stages(scorers, reranking.fit(split, scorers)), reranking.refit()
        del reranking
    with timed(seconds, "evaluate"):
        evaluation = evaluate_beside_cheap_baselines(settings.model, stages, split)
        judge(stages, split)
    with timed(seconds, "refit"):
        del scorers, stages
        model.retune(split)
        del split
        scorers, reranker = model.refit(log) | _trending(log), carried_over(weights, log)
    return Trained(model, scorers, evaluation, seconds, reranker, lineage)


def _carry_on(settings: Settings, log: Interactions, trainer: Trainer, start: WarmStart) -> Trained:
    """Measure the served model on the events that it has not seen, then let it learn them."""
    seconds: dict[str, float] = {}
    model = DefaultModel(settings, trainer)
    model.resume(start, log)
    with timed(seconds, "evaluate"):
        evaluation = _evaluate_served(settings.model, log, start)
    if evaluation and evaluation.clearly_worse_than_trending(settings.model):
        raise ColdStart("the served model is clearly worse than a list of what is popular now")
    with timed(seconds, "refit"):
        scorers = model.refit(log) | _trending(log)
        reranker = carried_over(part("reranker", start.served.arrays), log)
    return Trained(model, scorers, evaluation, seconds, reranker, start.lineage.continued(log))


def _evaluate_served(name: str, log: Interactions, start: WarmStart) -> Evaluation | None:
    """Its figures on the new events or, if those are too few, the ones that it already has."""
    split, found = by_date(log, start.lineage.end), None
    if np.count_nonzero(split.future.weight) >= FEWEST_NEW:
        scorers = {"personal": DefaultScorer(start.scorer("personal")), **_trending(split.past)}
        reranker = carried_over(part("reranker", start.served.arrays), split.past)
        found = evaluate_beside_cheap_baselines(name, Stages(scorers, reranker), split)
    earlier = start.served.manifest.card.evaluation
    return found or (Evaluation.model_validate(earlier) if earlier else None)


def _trending(log: Interactions) -> dict[str, Scorer]:
    return {"trending": trending_scorer(log)}


@contextmanager
def timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[stage] = round(time.perf_counter() - start, 2)
