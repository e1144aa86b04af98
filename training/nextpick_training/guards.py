"""The reasons for which a training run stops without publishing."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from nextpick.bundle.format import read_manifest, verify
from nextpick.bundle.repository import ModelRepository
from nextpick.errors import BundleError, NextpickError
from nextpick.scorers.base import Scorer
from nextpick_training.data.interactions import Interactions
from nextpick_training.settings import Settings

BYTES_AN_EVENT = 300
BYTES_AN_ITEM_DIMENSION = 64
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_log(log: Interactions, settings: Settings) -> None:
    visitors = log.by_visitor() if log.n_users < 2 else log
    liked = np.count_nonzero(np.bincount(log.item[log.weight > 0]))
    if liked < 2 or visitors.n_users < 2:
        raise NextpickError(
            "There is too little to learn from: a log needs at least two users or orders, and two "
            f"items that someone picked. This one has {visitors.n_users} and {liked}."
        )
    needed = (
        len(log) * BYTES_AN_EVENT + log.n_items * (settings.dim or 128) * BYTES_AN_ITEM_DIMENSION
    )
    if needed > (memory := _memory()):
        raise NextpickError(
            f"Training on {len(log):,} events and {log.n_items:,} items needs about "
            f"{needed / 1e9:.1f} GB of memory, and this machine has {memory / 1e9:.1f} GB. "
            "Use a more recent part of the log, a smaller --dim, or a larger machine."
        )


def check_finite(scorers: Mapping[str, Scorer]) -> None:
    for scorer in scorers.values():
        if any(np.isnan(array).any() for array in scorer.arrays.values()):
            raise NextpickError("Training diverged, so nothing was published. Try another --seed.")


def check_replacement(
    versions: ModelRepository, events: int, worse_than_trending: bool = False
) -> None:
    """Keep a working model in place of a doubtful one. Any model is better than none."""
    try:
        current = read_manifest(folder := versions.current_folder()).card
        if worse_than_trending:
            why = "the new model is clearly worse than the trending list"
        elif events < current.events / 2:
            why = f"the log has shrunk from {current.events:,} events to {events:,}"
        else:
            return
        verify(folder)
    except BundleError:
        return
    raise NextpickError(
        f"Version {current.version} stays, because {why}. Check the log with `nextpick inspect`, "
        "then use --force to replace it all the same, or --out to keep both."
    )


def _memory() -> int:
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else ""
    return min(physical, int(limit)) if limit.isdigit() else physical
