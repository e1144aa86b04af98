"""The one training loop behind every model."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from nextpick.errors import NextpickError
from nextpick_training.settings import Settings


class Network(nn.Module, ABC):
    """A model in torch, with its training data on the device. `forward(batch)` is the loss."""

    @abstractmethod
    def steps(self) -> int:
        """How many batches an epoch has."""

    @abstractmethod
    def batches(self, random: torch.Generator) -> Iterator[Any]:
        """One epoch, drawn with `random`, which is on the trainer's device."""


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    weight_decay: float = 0.0
    """Decoupled, as in AdamW."""
    patience: int = 5
    """Stop after this many validations without a better one."""
    validate_every: int = 1
    anneal: bool = False
    """Whether the learning rate falls linearly to nothing over the epochs."""


class Trainer:
    def __init__(self, settings: Settings) -> None:
        self.device = torch.device("cpu")
        self.seed = settings.seed
        self.curve: list[dict[str, Any]] = []
        torch.manual_seed(settings.seed)
        torch.set_flush_denormal(True)

    def fit(
        self,
        stage: str,
        network: Network,
        schedule: Schedule,
        validate: Callable[[], float] | None = None,
    ) -> int:
        """Train, leave the network at the epoch where `validate` was highest, and return that."""
        network.to(self.device)
        random = torch.Generator(self.device).manual_seed(self.seed + len(self.curve))
        optimiser = torch.optim.AdamW(
            network.parameters(),
            schedule.learning_rate,
            weight_decay=schedule.weight_decay,
            fused=True,
        )
        best, best_epoch, kept = -math.inf, schedule.epochs, None
        for epoch in range(1, schedule.epochs + 1):
            network.train()
            total = torch.zeros((), device=self.device)
            for step, batch in enumerate(network.batches(random)):
                if schedule.anneal:
                    done = (epoch - 1 + step / network.steps()) / schedule.epochs
                    optimiser.param_groups[0]["lr"] = schedule.learning_rate * (1 - done)
                loss = network(batch)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                total += loss.detach()
            network.eval()
            if not math.isfinite(mean := total.item() / network.steps()):
                raise NextpickError("Training diverged, so nothing was published.")
            due = epoch % schedule.validate_every == 0 or epoch == schedule.epochs
            score = validate() if validate and due else None
            self.curve.append({"stage": stage, "epoch": epoch, "loss": mean, "validation": score})
            if score is not None and score > best:
                best, best_epoch, kept = score, epoch, copy.deepcopy(network.state_dict())
            elif kept and epoch - best_epoch >= schedule.patience * schedule.validate_every:
                break
        if kept:
            network.load_state_dict(kept)
        return best_epoch
