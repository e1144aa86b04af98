"""The one training recipe, behind `train`, `evaluate`, the benchmarks and the tests."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from nextpick.bundle.format import Bundle
from nextpick.data.owners import Owners
from nextpick.ranking.reranker import Reranker
from nextpick.ranking.stages import Stages
from nextpick.scorers.base import Scorer
from nextpick_training.data.dormancy import trending_scorer
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import Split, hold_out
from nextpick_training.engine.distributed import ProcessGroup
from nextpick_training.engine.trainer import Trainer
from nextpick_training.evaluation.compare import evaluate_beside_cheap_baselines
from nextpick_training.evaluation.report import Evaluation
from nextpick_training.models import create_model
from nextpick_training.models.base import Model
from nextpick_training.models.reranker.training import Reranking
from nextpick_training.settings import Settings
from nextpick_training.warm import Lineage

NO_OWNERS = Owners({})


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
    judge: Callable[[Stages, Split], object] = lambda *_: None,
) -> Trained:
    """Fit a model to all but the end of a log, measure it on the end, then learn that too.

    Half of the held-out users choose the stopping point, the blend and the reranker's weights.
    The other half are measured, and until then have decided only whether to have a reranker.
    The leader calls `judge` with the model that has yet to learn the split's future.
    """
    seconds: dict[str, float] = {}
    with Trainer(settings, checkpoints, group) as trainer:
        model, reranking = create_model(settings, trainer), Reranking(settings)
        with timed(seconds, "fit"):
            split = hold_out(log, settings.seed)
            scorers = {"personal": model.fit(split.halves()[0])} | _trending(split.past)
        with timed(seconds, "rerank"):
            reranker = reranking.fit(split, scorers) if not group or group.leader else None
        with timed(seconds, "evaluate"):
            stages = Stages(scorers, reranker)
            evaluation = evaluate_beside_cheap_baselines(settings.model, stages, split)
            if not group or group.leader:
                judge(stages, split)
        with timed(seconds, "refit"):
            reranker = reranking.refit(log)
            del scorers, stages, reranking
            model.retune(split)
            scorers = model.refit(log) | _trending(log)
    return Trained(model, scorers, evaluation, seconds, reranker, Lineage.start(log, owners))


def _trending(log: Interactions) -> dict[str, Scorer]:
    return {"trending": trending_scorer(log)}


@contextmanager
def timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[stage] = round(time.perf_counter() - start, 2)
