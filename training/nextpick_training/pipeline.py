"""From a log to a published model: read, fit, evaluate, refit, export."""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from rich.console import Console

from nextpick.bundle.format import Bundle
from nextpick.bundle.manifest import ModelCard
from nextpick.bundle.repository import ModelRepository
from nextpick.scorers.base import Scorer
from nextpick_training import guards
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.popularity import trending
from nextpick_training.data.split import hold_out
from nextpick_training.engine.trainer import Trainer
from nextpick_training.evaluation.compare import evaluate_beside_cheap_baselines
from nextpick_training.evaluation.printing import print_summary
from nextpick_training.ingest import Reading, print_reading
from nextpick_training.models import create_model
from nextpick_training.settings import Settings


def train(
    read: Callable[[], tuple[Interactions, Reading]],
    out: Path,
    settings: Settings,
    *,
    force: bool = False,
    synthetic: bool = False,
) -> str | None:
    """Returns the new version, or None in those of torchrun's processes that do not publish."""
    versions, seconds = ModelRepository(out), dict[str, float]()
    out.mkdir(parents=True, exist_ok=True)
    with _timed(seconds, "read"):
        log, reading = read()
    checkpoints = out / ".checkpoints" / _fingerprint(log, settings)
    with Trainer(settings, checkpoints) as trainer:
        console = Console(quiet=not trainer.leader, highlight=False, markup=False)
        print_reading(reading, console)
        guards.check_log(log, settings)
        if not force:
            guards.check_replacement(versions, len(log))
        model = create_model(settings, trainer)
        with _timed(seconds, "fit"):
            split = hold_out(log, settings.seed)
            tuning, reporting = split.halves()
            held_back = model.fit(tuning)
        with _timed(seconds, "evaluate"):
            evaluation = evaluate_beside_cheap_baselines(settings.model, held_back, reporting)
        with _timed(seconds, "refit"):
            del held_back
            model.retune(split)
            scorers = model.refit(log)
    if not trainer.leader:
        return None
    if evaluation:
        print_summary(evaluation, console)
    else:
        console.print(
            "Too few users come back to measure personal lists. If the log has orders, "
            "`nextpick evaluate` measures bought-together."
        )
    card = ModelCard(
        created=datetime.now(UTC),
        model=settings.model,
        users=log.n_users,
        items=log.n_items,
        events=len(log),
        dated=log.clock == "dates",
        top_rating=log.top_rating,
        synthetic=synthetic,
        settings=settings.model_dump(mode="json", exclude_none=True),
        reading=reading.public(),
        evaluation=evaluation.model_dump(mode="json") if evaluation else None,
        curve=trainer.curve,
        seconds=seconds,
    )
    worse = evaluation is not None and evaluation.clearly_worse_than_trending(settings.model)
    check = None if force else lambda: guards.check_replacement(versions, len(log), worse)
    version = versions.publish(_bundle(card, scorers, log), check)
    shutil.rmtree(checkpoints, ignore_errors=True)
    return version


def _bundle(card: ModelCard, scorers: dict[str, Scorer], log: Interactions) -> Bundle:
    guards.check_finite(scorers)
    scorers = scorers | {"trending": trending(log)}
    popularity = np.bincount(log.item, log.weight, log.n_items).astype(np.float32)
    ids = log.user_ids, log.item_ids
    return Bundle.build(card, scorers, log.histories, *ids, log.catalogue, popularity)


def _fingerprint(log: Interactions, settings: Settings) -> str:
    """Names a run's checkpoints, so that only the same run resumes from them."""
    digest = hashlib.sha256(f"{settings!r} {log.clock} {log.catalogue!r}".encode())
    for column in (log.user, log.item, log.time, log.order, log.weight):
        digest.update(np.ascontiguousarray(column).data)
    return digest.hexdigest()[:16]


@contextmanager
def _timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[stage] = round(time.perf_counter() - start, 2)
