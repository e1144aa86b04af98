"""What `train` and `evaluate` do around the recipe: read and publish, or hold out and compare."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich.console import Console

from nextpick.bundle.format import Bundle, verify
from nextpick.bundle.manifest import ModelCard
from nextpick.bundle.repository import ModelRepository
from nextpick.crowd.picks import Picks, key
from nextpick.data.owners import Owners
from nextpick.errors import BundleError, NextpickError
from nextpick.ranking.arrivals import first_picks
from nextpick.ranking.stages import Stages
from nextpick_training import HeldBack, guards, recipe
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import hold_out
from nextpick_training.engine.device import choose_device
from nextpick_training.engine.distributed import ProcessGroup
from nextpick_training.engine.trainer import Trainer
from nextpick_training.evaluation import compare as comparing
from nextpick_training.evaluation.printing import print_summary
from nextpick_training.evaluation.report import Evaluation
from nextpick_training.ingest import Reading, print_reading
from nextpick_training.rival import Rival
from nextpick_training.settings import Settings


class TrainingData(NamedTuple):
    """A log, how it was read, and the store's erasures and merges that were applied to it."""

    log: Interactions
    reading: Reading
    owners: Owners = Owners({})
    store_revision: int = 0
    from_files: bool = True
    """Whether the log has events that never came through the service."""
    synthetic: bool = False


def train(
    read: Callable[[], TrainingData],
    out: Path,
    settings: Settings,
    *,
    force: bool = False,
    warm: bool = False,
    compare: bool = False,
    on_publish: Callable[[], None] = lambda: None,
) -> str | None:
    """Read, fit and publish, and return the new version.

    It may start `warm` from the served model, and `compare` the result with that. `on_publish`
    runs under the repository's lock, once nothing holds the version back. Under torchrun only the
    leader reads and publishes, and the other processes return None.
    """
    repository, seconds = ModelRepository(out), dict[str, float]()
    console = Console(highlight=False, markup=False)
    changed, served = repository.changed(), _served(repository) if warm or compare else None

    def gate(data: TrainingData, worse_than_trending: bool = False) -> None:
        if not force:
            guards.check_replacement(repository, data.reading, data.owners, worse_than_trending)

    with ProcessGroup(choose_device(settings.device)) as group:
        if not group.leader:
            Trainer(settings, None, group).follow()
            return None
        with recipe.timed(seconds, "read"):
            out.mkdir(parents=True, exist_ok=True)
            data = read()
        print_reading(data.reading, console)
        guards.check_log(data.log, settings)
        gate(data)
        checkpoints = out / ".checkpoints" / _fingerprint(data.log, settings)
        rival = Rival(served, data.log, hears=bool(served) or not data.from_files)
        trained = recipe.fit(
            settings,
            data.log,
            checkpoints,
            group,
            warm=served if warm else None,
            owners=data.owners,
            judge=rival.judge if compare else lambda *_: None,
        )
    print_summary(evaluation := trained.evaluation, console)
    card = _card(data, settings, trained)
    card.seconds = seconds | trained.seconds
    card.comparison = rival.comparison.model_dump() if rival.comparison else None

    def check() -> None:
        gate(data, bool(evaluation and evaluation.clearly_worse_than_trending(settings.model)))
        if compare and repository.changed() != changed:
            raise HeldBack(f"Version {repository.current()} was made current meanwhile, and stays.")
        if compare and not force:
            if not (changed or data.from_files):
                guards.check_first_model(rival.comparison, evaluation, settings.model)
            guards.check_comparison(rival.comparison)
        on_publish()

    version = repository.publish(_bundle(card, trained, data.log), check)
    shutil.rmtree(checkpoints, ignore_errors=True)
    return version


def evaluate(
    log: Interactions,
    models: Sequence[Settings],
    searching: bool = True,
    progress: comparing.Progress = lambda _: None,
) -> Evaluation:
    """Hold out a part of the log, fit our models and every baseline on the rest, and compare."""
    seed = models[0].seed
    outer = hold_out(log, seed).sealed()
    if not comparing.has_targets(outer):
        raise NextpickError(
            "There is nothing to evaluate on: no user has both earlier and held-out events. "
            "Give a log in which users come back, or check its user column with `nextpick inspect`."
        )
    guards.check_log(log, models[0])
    ours: dict[str, Stages] = {}
    for settings in models:
        progress(f"{settings.model} as `train` would, on only the {len(outer.past):,} past events")
        ours[settings.model] = recipe.fit(settings, outer.past).stages()
    inner = hold_out(outer.past, seed) if searching else None
    return comparing.evaluate(ours, outer, inner, progress)


def _served(repository: ModelRepository) -> Bundle | None:
    """The current version, if there is one and it is whole. Its indexes stay closed."""
    try:
        verify(folder := repository.current_folder())
        return Bundle.open(folder)
    except BundleError:
        return None


def _card(data: TrainingData, settings: Settings, trained: recipe.Trained) -> ModelCard:
    log = data.log
    return ModelCard(
        created=datetime.now(UTC),
        model=settings.model,
        users=log.n_users,
        items=log.n_items,
        events=len(log),
        dated=log.clock == "dates",
        top_rating=log.top_rating,
        weights=dict(log.custom_weights),
        store_revision=data.store_revision,
        closed_catalogue=data.reading.closed_catalogue,
        synthetic=data.synthetic,
        lineage=trained.lineage._asdict(),
        settings=settings.model_dump(mode="json", exclude_none=True),
        reading=data.reading.public(),
        evaluation=trained.evaluation.model_dump(mode="json") if trained.evaluation else None,
        curve=trained.model.trainer.curve,
    )


def _bundle(card: ModelCard, trained: recipe.Trained, log: Interactions) -> Bundle:
    scorers, reranker = trained.scorers, trained.reranker.arrays if trained.reranker else None
    guards.check_finite(scorers)
    popularity = log.popularity.users()
    ids = log.user_ids, log.item_ids
    bundle = Bundle.build(
        card, scorers, log.histories, *ids, log.catalogue, popularity, _keyed(log), reranker
    )
    bundle.arrays = {**bundle.arrays, "first_picks": first_picks(log.item, log.time, log.n_items)}
    return bundle


def _keyed(log: Interactions) -> Picks:
    """The log's window, with users known by their ids, as live picks know them."""
    visitors, places = np.unique(log.window.user, return_inverse=True)
    keys = [key(log.user_ids[row]) if row >= 0 else -row for row in visitors.tolist()]
    return log.window._replace(user=np.array(keys, np.int64)[places])


def _fingerprint(log: Interactions, settings: Settings) -> str:
    """A name for a run's checkpoints, so that only the same run resumes from them."""
    digest = hashlib.sha256(f"{settings!r} {log.clock} {log.catalogue!r}".encode())
    for column in (log.user, log.item, log.time, log.order, log.weight):
        digest.update(np.ascontiguousarray(column).data)
    return digest.hexdigest()[:16]
