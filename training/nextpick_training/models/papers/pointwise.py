"""Pointwise training, for the papers' models: observed items against sampled negatives."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from nextpick.arrays import Floats
from nextpick.errors import NextpickError
from nextpick.scorers.base import Scorer
from nextpick.scorers.simple import Cosine
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import Split
from nextpick_training.engine.optimiser import Table
from nextpick_training.engine.trainer import Schedule, Trainable
from nextpick_training.evaluation.metrics import mean_ndcg
from nextpick_training.evaluation.sets import held_out_users
from nextpick_training.evaluation.visits import held_out_visits
from nextpick_training.models.base import Model
from nextpick_training.models.papers.losses import Loss, cross_entropy, weighted_squared
from nextpick_training.models.papers.sampling import Batch, Pairs

NEGATIVES = 4
BATCH_SIZE = 10_000
"""Examples in a step, negatives included. A small log takes fewer, and a huge one more."""
FEWEST_STEPS, MOST_STEPS = 30, 1000
VALIDATION_CELLS = 10**7
"""How many scores a validation may work out, as long as that leaves it 200 users."""
FEWEST_VALIDATION_USERS = 100
"""The users that early stopping needs. With fewer it follows noise, so every epoch is run."""


class UserTable(Table):
    """A row for each user, then one for each guest order."""


class Network(nn.Module, ABC):
    """A pointwise model: `forward(users, items)` maps [pairs] and [pairs, k] to k logits each."""

    whole_users: ClassVar[bool] = False
    """Whether a batch must hold all of each of its users' pairs."""

    @abstractmethod
    def scorer(self, pairs: Pairs) -> Scorer:
        """The same function in NumPy, for serving."""

    @abstractmethod
    def item_vectors(self) -> Floats:
        """[items, D]: similar items point the same way."""

    def other_scorers(self, pairs: Pairs) -> dict[str, Scorer]:
        return {}


class Classifier(Trainable):
    """A network with its examples and its loss."""

    def __init__(
        self, network: Network, pairs: Pairs, loss: Loss, negatives: int, batch_size: int | None
    ) -> None:
        super().__init__()
        self.network, self.pairs, self.loss, self.negatives = network, pairs, loss, negatives
        steps = math.ceil(len(pairs) * (1 + negatives) / (batch_size or BATCH_SIZE))
        if batch_size is None:
            steps = min(max(steps, FEWEST_STEPS), MOST_STEPS)
        self._steps = min(steps, pairs.active_users if network.whole_users else len(pairs))

    def steps(self) -> int:
        return self._steps

    def batches(self, random: torch.Generator) -> Iterator[Batch]:
        order = self.pairs.by_user if self.network.whole_users else self.pairs.shuffled
        return self.pairs.batches(order(self._steps, random), self.negatives, random)

    def forward(self, batch: Batch) -> Tensor:
        return self.loss(self.network(batch.users, batch.items).float(), batch)


class PointwiseModel(Model):
    """A model that trains with early stopping, then carries on briefly with the whole log.

    The paper preset starts again on the whole log instead, which is slower and better.
    """

    pairs: Pairs
    network: Network
    schedule: Schedule

    @abstractmethod
    def build(self) -> tuple[Network, Schedule]:
        """New weights for `pairs`, and how to train them."""

    def fit(self, split: Split) -> Scorer:
        self.pairs = self._pairs_of(split.past)
        users = np.clip(VALIDATION_CELLS // split.past.n_items, 200, 2000)
        self._queries = held_out_users(split, False, int(users))
        if split.method == "future" and len(self._queries) < FEWEST_VALIDATION_USERS:
            self._queries = held_out_visits(split, False, int(users))
        self._best_epochs: dict[str, int] = {}
        self._learn_afresh()
        return self.network.scorer(self.pairs)

    def refit(self, log: Interactions) -> dict[str, Scorer]:
        if self.settings.preset == "paper":
            self.pairs = self._pairs_of(log)
            self._learn_afresh()
        else:
            self._move_to(self._pairs_of(log))
            name, rate = self.settings.model, self.schedule.learning_rate / 2
            epochs = math.ceil(self._best_epochs[name] / 5)
            brief = replace(self.schedule, epochs=epochs, learning_rate=rate)
            self.trainer.fit(f"{name}, whole log", self.classifier(self.network), brief)
        return {
            "personal": self.network.scorer(self.pairs),
            "similar": Cosine.of(self.network.item_vectors() * self.pairs.picked[:, None]),
            **self.network.other_scorers(self.pairs),
        }

    def learn(self, stage: str, network: Network, schedule: Schedule) -> None:
        """Train on `pairs`: with early stopping the first time, then for that many epochs."""

        def validate() -> float:
            return mean_ndcg(network.scorer(self.pairs), self._queries)

        classifier = self.classifier(network)
        if best := self._best_epochs.get(stage):
            self.trainer.fit(f"{stage}, whole log", classifier, replace(schedule, epochs=best))
        else:
            schedule = replace(schedule, epochs=self.settings.epochs or schedule.epochs)
            watch = validate if len(self._queries) >= FEWEST_VALIDATION_USERS else None
            self._best_epochs[stage] = self.trainer.fit(stage, classifier, schedule, watch)

    def classifier(self, network: Network) -> Classifier:
        settings = self.settings
        loss = weighted_squared if settings.loss == "squared" else cross_entropy
        negatives = settings.negatives or NEGATIVES
        return Classifier(network, self.pairs, loss, negatives, settings.batch_size)

    def _learn_afresh(self) -> None:
        self.network, self.schedule = self.build()
        self.learn(self.settings.model, self.network, self.schedule)

    def _pairs_of(self, log: Interactions) -> Pairs:
        pairs = Pairs(log, ratings=self.settings.loss == "squared")
        if not len(pairs):
            raise NextpickError(
                "There is nothing to learn from: no event before the held-out ones shows a liking "
                "for an item. Train on a longer log."
            )
        return pairs

    def _move_to(self, pairs: Pairs) -> None:
        """Switch to a longer log. Its new guests start from the average user."""
        known = pairs.known_users
        kept = np.concatenate(
            [np.arange(known), known + pairs.guests.searchsorted(self.pairs.guests)]
        )
        for table in self.network.modules():
            if isinstance(table, UserTable):
                vectors = table.weight.detach()
                grown = vectors.mean(dim=0).repeat(pairs.n_users, 1)
                grown[kept] = vectors
                table.weight = nn.Parameter(grown)
        self.pairs = pairs


def array(tensor: Tensor) -> Floats:
    """A tensor as a NumPy copy, which later training leaves alone."""
    return tensor.detach().to("cpu", copy=True).contiguous().numpy()
