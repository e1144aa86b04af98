"""Saved states of a run in progress: one file for each stage, replaced atomically."""

import os
import pickle
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from nextpick.errors import NextpickError

VERSION = 2
INTERVAL = 30.0
"""Seconds between checkpoints. A stage that has none is short, and is simply trained again."""


@dataclass
class State:
    """A stage's training state. An epoch's random numbers follow from the seed alone."""

    curve: list[dict[str, Any]] = field(default_factory=list)
    """One point for each finished epoch."""
    best_epoch: int = 0
    """The validated epoch to keep, or the last one while none has been validated."""
    finished: bool = False
    weights: dict[str, Tensor] = field(default_factory=dict)
    moments: list[tuple[Tensor, Tensor, Tensor]] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)


class Checkpoints:
    """A run's checkpoint files. With no folder, nothing is saved."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._saved_at = time.monotonic()

    def load(self, stage: int) -> State:
        """The stage's last state, or a new one if there is none or its file is damaged."""
        if (path := self._path(stage)) is None:
            return State()
        try:
            return State(**torch.load(path, map_location="cpu", weights_only=True))
        except OSError, RuntimeError, EOFError, pickle.UnpicklingError:
            return State()

    def offer(self, stage: int, state: State) -> None:
        """Save the state if it is time to, or if it ends a stage that has a checkpoint."""
        if (path := self._path(stage)) is None:
            return
        if time.monotonic() - self._saved_at < INTERVAL and not (state.finished and path.exists()):
            return
        partial = path.with_suffix(f".{os.getpid()}.partial")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.save(vars(state), partial)
            partial.replace(path)
        except (OSError, RuntimeError) as error:
            raise NextpickError(
                f"Cannot write a checkpoint in {path.parent}. Check that it is writable and "
                "that the disk has room."
            ) from error
        self._saved_at = time.monotonic()

    def _path(self, stage: int) -> Path | None:
        return self._folder and self._folder / f"stage-{stage}.v{VERSION}.pt"
