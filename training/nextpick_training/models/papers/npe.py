"""NPE, as published by Nguyen and Takasu (2018).

    p(u picks i) = sigmoid(w_i . (h_u + c) + b_i)
    h_u = f(H[u]),  w_i = f(W[i]),  c = f(sum of V[j] over the n other items j of u / sqrt(n))

The paper has neither the bias b nor the division by sqrt(n), and suggests ReLU for f, with which
no logit can fall below 0. docs/papers.md lists every departure, and what each is worth.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from nextpick.arrays import Floats
from nextpick.scorers.base import Scorer
from nextpick.scorers.npe import NpeScorer
from nextpick_training.engine.optimiser import Table, gather
from nextpick_training.engine.trainer import Schedule
from nextpick_training.models.papers.pointwise import Network, PointwiseModel, UserTable, array
from nextpick_training.models.papers.sampling import Pairs

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": torch.positive,
    "tanh": torch.tanh,
    "relu": torch.relu,
}


@dataclass(frozen=True)
class Hyperparameters:
    dim: int = 64
    activation: str = "none"
    dropout: float = 0.8
    """The dropout rate of h_u, which would otherwise memorise its user's items."""
    preference: bool = True
    """Whether h_u counts. Without it, NPE is a word embedding."""
    context: bool = True
    """Whether c counts. Without it, NPE is matrix factorisation."""
    literal: bool = False
    """Whether to do without b and sqrt(n), as the paper does."""


class Npe(Network):
    whole_users = True

    def __init__(self, users: int, items: int, hparams: Hyperparameters) -> None:
        super().__init__()
        self.hparams, self.f = hparams, ACTIVATIONS[hparams.activation]
        self.h = UserTable(users, hparams.dim, std=0.01 * hparams.preference)
        self.w = Table(items, hparams.dim)
        self.v = Table(items, hparams.dim, std=0.01 * hparams.context)
        self.b = Table(items, 1, std=0)
        self.h.requires_grad_(hparams.preference)
        self.v.requires_grad_(hparams.context)
        self.b.requires_grad_(not hparams.literal)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        """The logits. An observed item's context is its history's sum less its own row."""
        own = self.v(items[:, 0])
        run = users.diff(prepend=users[:1]).ne(0).cumsum(0)
        total = gather(torch.zeros_like(own).index_add(0, run, own), run)
        ones = own.new_ones(len(own), 1)
        count = gather(torch.zeros_like(ones).index_add(0, run, ones), run)
        h = self.f(self.h(users))
        if self.training:
            h = h * (torch.rand_like(h) >= self.hparams.dropout) / (1 - self.hparams.dropout)
        observed = h + self._context(total - own, count - 1)
        negative = h + self._context(total, count)
        w = self.f(self.w(items))
        w_observed, w_negative = w.split_with_sizes([1, items.shape[1] - 1], dim=1)
        logits = [(w_observed * observed[:, None]).sum(2), (w_negative * negative[:, None]).sum(2)]
        biases: Tensor = self.b(items).squeeze(2)
        return torch.cat(logits, dim=1) + biases

    def _context(self, total: Tensor, count: Tensor) -> Tensor:
        return self.f(total if self.hparams.literal else total * count.clamp(min=1).rsqrt())

    def scorer(self, pairs: Pairs) -> Scorer:
        h = array(self.f(self.h.weight))
        users = np.vstack([h[: pairs.known_users], h.mean(axis=0)])
        return self._scorer(pairs, users, array(self.b.weight))

    def item_vectors(self) -> Floats:
        return array(self.f(self.w.weight))

    def other_scorers(self, pairs: Pairs) -> dict[str, Scorer]:
        """The bought-together scorer: w . v alone."""
        nobody = np.zeros((1, self.hparams.dim), np.float32)
        return {"together": self._scorer(pairs, nobody, np.zeros((pairs.n_items, 1), np.float32))}

    def _scorer(self, pairs: Pairs, users: Floats, biases: Floats) -> Scorer:
        items = np.hstack([self.item_vectors(), biases])
        contexts = array(self.v.weight) * pairs.picked[:, None]
        power = 0.0 if self.hparams.literal else 0.5
        return NpeScorer.of(users, items, contexts, self.hparams.activation, power)


class NpeModel(PointwiseModel):
    hparams = Hyperparameters()
    plan = Schedule(
        60, learning_rate=0.01, weight_decay=0.15, validate_every=4, tolerance=0.01, anneal=True
    )

    def build(self) -> tuple[Network, Schedule]:
        chosen = self.settings.model_dump(
            include={"dim", "activation", "dropout"}, exclude_none=True
        )
        return Npe(
            self.pairs.n_users, self.pairs.n_items, replace(self.hparams, **chosen)
        ), self.plan
