"""The one training loop behind every model."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from nextpick.errors import NextpickError
from nextpick_training.engine.checkpoints import Checkpoints, State
from nextpick_training.engine.device import OUT_OF_MEMORY, choose_device, has_bfloat16
from nextpick_training.engine.distributed import ProcessGroup
from nextpick_training.engine.graphs import Replayed, Step
from nextpick_training.engine.optimiser import Adam
from nextpick_training.engine.progress import StageProgress
from nextpick_training.settings import Settings


class Trainable(nn.Module, ABC):
    """A network with its training data on the device. `forward(draw(batch))` is the loss.

    Keep the data in buffers that are not persistent: they move with the network, and stay out
    of its checkpoints. Every parameter must take part in every loss.
    """

    @abstractmethod
    def steps(self) -> int:
        """How many batches an epoch has."""

    @abstractmethod
    def batches(self, random: torch.Generator) -> Iterator[Any]:
        """One epoch, drawn with `random`, which is on the trainer's device.

        On a GPU a batch is a named tuple of tensors, and few shapes of batch are best.
        """

    def draw(self, batch: Any) -> Any:
        """A batch's examples. Only the process that takes the batch does this part of the work."""
        return batch

    def hidden_layers(self) -> list[nn.Linear]:
        """Those that Muon should train."""
        return []


@dataclass(frozen=True)
class Schedule:
    """A stage's length, learning rate and early stopping."""

    epochs: int
    learning_rate: float
    weight_decay: float = 0.0
    """Decoupled, as in AdamW."""
    beta2: float = 0.999
    patience: int = 5
    """Stop after this many validations without a better one."""
    validate_every: int = 1
    tolerance: float = 0.0
    """A later epoch counts as better unless it falls short of the highest score by this share."""
    anneal: bool = False
    """Whether the learning rate falls linearly to nothing over the epochs."""
    mixed_precision: bool = False
    """Whether to multiply matrices in bfloat16, where the hardware can."""

    def rate(self, epochs_done: float) -> float:
        return self.learning_rate * (1 - epochs_done / self.epochs if self.anneal else 1)

    def validates(self, epoch: int) -> bool:
        return epoch % self.validate_every == 0 or epoch == self.epochs

    def keeps(self, scores: Sequence[float | None]) -> bool:
        """Whether the last of these epochs is the best so far."""
        earlier = [score for score in scores[:-1] if score is not None]
        if scores[-1] is None or not earlier:
            return scores[-1] is not None
        return scores[-1] > max(earlier) * (1 - self.tolerance)

    def ends(self, epoch: int, best_epoch: int) -> bool:
        return epoch == self.epochs or epoch - best_epoch >= self.patience * self.validate_every


class Trainer:
    """The training loop. It runs a model's stages, one `fit` each, inside a `with` block.

    A run with the same settings and `checkpoints` folder carries on where the last one stopped.
    """

    def __init__(
        self, settings: Settings, checkpoints: Path | None = None, group: ProcessGroup | None = None
    ) -> None:
        self._group = group or ProcessGroup(choose_device(settings.device))
        self.device = self._group.device
        self.seed = settings.seed
        self.curve: list[dict[str, Any]] = []
        self._checkpoints = Checkpoints(checkpoints if self._group.leader else None)
        self._stages = 0
        torch.manual_seed(self._seed())

    def __enter__(self) -> Self:
        torch.set_flush_denormal(True)  # Decayed weights make denormals, which are slow.
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        torch.set_flush_denormal(False)
        if isinstance(error, torch.OutOfMemoryError):
            raise NextpickError(OUT_OF_MEMORY) from error

    def fit(
        self,
        stage: str,
        network: Trainable,
        schedule: Schedule,
        validate: Callable[[], float] | None = None,
    ) -> int:
        """Train, leave the network at the epoch where `validate` was highest, and return that.

        `validate` must change nothing, since a resumed run does not repeat its calls.
        """
        if self._group.leader:
            self._group.hand_out(network, stage, schedule)
        self._stages += 1
        state = self._group.broadcast(self._checkpoints.load(self._stages))
        network.to(self.device)
        if state.weights:
            network.load_state_dict(state.weights)
        with StageProgress(
            stage, schedule.epochs, len(state.curve), self._group.leader
        ) as progress:
            if not state.finished:
                self._train(stage, network, schedule, validate, state, progress)
            progress.finish(state.curve[state.best_epoch - 1], len(state.curve))
        network.eval()
        self.curve += state.curve
        torch.manual_seed(self._seed())
        return state.best_epoch

    def follow(self) -> None:
        """Take part in every stage that the group's leader runs."""
        with self:
            for network, stage, schedule in self._group.tasks():
                self.fit(stage, network, schedule)

    def _train(
        self,
        stage: str,
        network: Trainable,
        schedule: Schedule,
        validate: Callable[[], float] | None,
        state: State,
        progress: StageProgress,
    ) -> None:
        layers = network.hidden_layers()
        optimiser = Adam(network.parameters(), schedule.weight_decay, schedule.beta2, layers)
        optimiser.restore(state.moments)
        state.weights, state.moments = network.state_dict(), optimiser.state
        rate = torch.zeros((), device=self.device)
        step = self._step(network, optimiser, rate, schedule)
        while not state.finished:
            epoch = len(state.curve) + 1
            loss = self._epoch(epoch, network, step, rate, schedule, progress)
            score = float(validate()) if validate and schedule.validates(epoch) else None
            point = {"stage": stage, "epoch": epoch, "loss": loss, "validation": score}
            state.curve.append(self._group.broadcast(point))
            progress.show(point)
            if schedule.keeps([point["validation"] for point in state.curve]):
                state.best_epoch, state.best_weights = epoch, copy.deepcopy(state.weights)
            elif not state.best_weights:
                state.best_epoch = epoch
            if schedule.ends(epoch, state.best_epoch):
                network.load_state_dict(state.best_weights or state.weights)
                state.finished, state.moments, state.best_weights = True, [], {}
            self._checkpoints.offer(self._stages, state)

    def _step(self, network: Trainable, optimiser: Adam, rate: Tensor, schedule: Schedule) -> Step:
        """One update, at whatever `rate` then holds. It returns the batch's loss."""
        shared = self._group.wrap(network)
        mixed = schedule.mixed_precision and has_bfloat16(self.device)

        def step(batch: Any) -> Tensor:
            examples = network.draw(batch)
            with torch.autocast(self.device.type, torch.bfloat16, mixed, cache_enabled=False):
                loss: Tensor = shared(examples)
            torch.autograd.backward(loss)
            optimiser.step(rate)
            return loss.detach()

        return Replayed(step) if self.device.type == "cuda" and not self._group.joined else step

    def _epoch(
        self,
        epoch: int,
        network: Trainable,
        step: Step,
        rate: Tensor,
        schedule: Schedule,
        progress: StageProgress,
    ) -> float:
        """One pass. Returns the mean loss, which is all that the host waits for."""
        group = self._group
        torch.manual_seed(self._seed(epoch, 1 + group.rank))
        random = torch.Generator(self.device).manual_seed(self._seed(epoch))
        steps = math.ceil(network.steps() / group.size)
        total = torch.zeros((), device=self.device)
        network.train()
        for done, batch in enumerate(group.shard(network.batches(random))):
            # A group takes fewer steps, each on more examples, so each can be longer.
            rate.fill_(schedule.rate(epoch - 1 + done / steps) * math.sqrt(group.size))
            total += step(batch)
            progress.advance(1 / steps)
        network.eval()
        sums = torch.stack([total, *(weight.sum() for weight in network.parameters())])
        if not sums.isfinite().all():
            raise NextpickError("Training diverged, so nothing was published. Try another --seed.")
        return total.item() / steps

    def _seed(self, epoch: int = 0, stream: int = 0) -> int:
        sequence = np.random.SeedSequence([self.seed, self._stages, epoch, stream])
        return int(sequence.generate_state(1)[0])
