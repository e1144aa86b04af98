"""The reasons for which a training run stops without publishing."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from nextpick.arrays import part
from nextpick.bundle.format import Bundle, read_manifest, verify
from nextpick.bundle.manifest import FORMAT
from nextpick.bundle.repository import ModelRepository
from nextpick.data.history import Histories
from nextpick.data.owners import CLOCK_LEAD, Owners
from nextpick.data.strings import Strings
from nextpick.errors import BundleError, NextpickError
from nextpick.scorers.base import Scorer
from nextpick_training import HeldBack, memory
from nextpick_training.data.interactions import Interactions
from nextpick_training.evaluation.report import Evaluation
from nextpick_training.ingest import Reading
from nextpick_training.rival import Comparison
from nextpick_training.settings import Settings

BYTES_AN_EVENT = 160
BYTES_AN_ITEM_DIMENSION = 64
TOLERATED_SHORTFALL = 0.25
"""Beside a served model. It is wide, because that one was trained on later events than the new one
had been when they were compared."""


def check_log(log: Interactions, settings: Settings) -> None:
    """Refuse a log that is too small to learn from, or too large for the memory."""
    visitors = log.by_visitor() if log.n_users < 2 else log
    liked = np.count_nonzero(np.bincount(log.item[log.weight > 0]))
    if liked < 2 or visitors.n_users < 2:
        raise HeldBack(
            "There is too little to learn from: a log needs at least two users or orders, and two "
            f"items that someone picked. This one has {visitors.n_users} and {liked}."
        )
    needed = (
        len(log) * BYTES_AN_EVENT + log.n_items * (settings.dim or 128) * BYTES_AN_ITEM_DIMENSION
    )
    if needed > (limit := memory.limit()):
        raise NextpickError(
            f"Training on {len(log):,} events and {log.n_items:,} items needs about "
            f"{needed / 1e9:.1f} GB of memory, and may use {limit / 1e9:.1f} GB. {memory.ADVICE}"
        )


def check_finite(scorers: Mapping[str, Scorer]) -> None:
    for scorer in scorers.values():
        learned = scorer.arrays.keys() - {"half_lives"}  # An infinite one means no decay.
        if not all(np.isfinite(scorer.arrays[name]).all() for name in learned):
            raise NextpickError("Training diverged, so nothing was published. Try another --seed.")


def check_replacement(
    repository: ModelRepository, reading: Reading, owners: Owners, worse_than_trending: bool = False
) -> None:
    """Keep a working model in place of a doubtful one. Any model is better than none."""
    try:
        folder = repository.current_folder()
        verify(folder)
        worse = "the new model is clearly worse than a list of what is popular now"
        if not (why := worse if worse_than_trending else _shrinkage(folder, reading, owners)):
            return
    except BundleError:
        return
    raise HeldBack(
        f"Version {folder.name} stays, because {why}. Check the log with `nextpick inspect`, "
        "then use --force to replace it all the same, or --out to keep both."
    )


def check_comparison(comparison: Comparison | None) -> None:
    """Keep the served model if the new one is clearly worse."""
    if comparison and comparison.gap.high < -TOLERATED_SHORTFALL * comparison.rival_ndcg:
        raise _stays(comparison, "is clearly worse")


def check_first_model(
    comparison: Comparison | None, evaluation: Evaluation | None, model: str
) -> None:
    """Keep the first-day model until a trained one beats it, and has surely learned something."""
    if not (comparison and evaluation):
        raise HeldBack(
            "The first-day model stays, because too few users have picked several items to "
            "compare another with it."
        )
    if comparison.gap.mean <= 0:
        raise _stays(comparison, "is no better")
    leads = [ours.over_trending for task in evaluation.tasks if (ours := task.result(model))]
    leads += [evaluation.replay.over_live_popularity[model]] if evaluation.replay else []
    if not any(lead and lead.low > 0 for lead in leads):
        raise _stays(comparison, "may be no better than a list of what is popular")


def _stays(comparison: Comparison, verdict: str) -> HeldBack:
    return HeldBack(
        f"Version {comparison.rival} stays, because the new model {verdict}: its nDCG@10 is "
        f"{comparison.ndcg:.3f} beside {comparison.rival_ndcg:.3f}, on {comparison.lists:,} lists."
    )


def _shrinkage(folder: Path, reading: Reading, owners: Owners) -> str | None:
    """How the log has shrunk, if it has under half of a bundle's events that are not erased."""
    manifest, now = read_manifest(folder), reading.events
    # An older release took rows for events that this one sets aside, such as impressions.
    set_aside = sum(reading.skipped.values()) if manifest.format < FORMAT else 0
    if (before := manifest.card.events) > 2 * (now + set_aside):
        before -= _erased_events(Bundle.open(folder), owners)
    if before > 2 * (now + set_aside):
        return f"the log has shrunk from {before:,} events to {now:,}"
    return None


def _erased_events(bundle: Bundle, owners: Owners) -> int:
    histories = Histories(part("histories", bundle.arrays))
    return sum(
        owners.of(user, time - CLOCK_LEAD) is None
        for row, user in enumerate(Strings(part("users", bundle.arrays)))
        if user in owners
        for time in histories[row].times.tolist()
    )
