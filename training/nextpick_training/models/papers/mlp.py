"""The multi-layer perceptron.

    z_0 = [p_u; q_i],  z_l = relu(W_l z_(l-1) + b_l),  p(u picks i) = sigmoid(h . z_last + b)

W_1 z_0 is a user's half plus an item's half, so neither is worked out more often than needed.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from torch import Tensor, nn

from nextpick.arrays import Floats
from nextpick.scorers.ncf import Weights
from nextpick_training.engine.optimiser import Table
from nextpick_training.engine.trainer import Schedule
from nextpick_training.models.papers.ncf import NcfModel, NcfNetwork
from nextpick_training.models.papers.pointwise import Network, UserTable, array


def tower(factors: int) -> tuple[int, ...]:
    """The paper's widths, from z_0 on: each half of the one before."""
    return 4 * factors, 2 * factors, factors


class Mlp(NcfNetwork):
    def __init__(self, users: int, items: int, widths: Sequence[int], std: float = 0.01) -> None:
        super().__init__()
        dim = widths[0] // 2
        self.p, self.q = UserTable(users, dim, std), Table(items, dim, std)
        self.user_half = nn.Linear(dim, widths[1])
        self.item_half = nn.Linear(dim, widths[1], bias=False)
        self.layers = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise(widths[1:]))
        self.output = nn.Linear(widths[-1], 1)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        z = (self.user_half(self.p(users))[:, None] + self.item_half(self.q(items))).relu_()
        z = z.flatten(0, 1)  # Or each layer gives a view, which `relu_` makes autograd copy.
        for layer in self.layers:
            z = layer(z).relu_()
        logits: Tensor = self.output(z)
        return logits.view(items.shape)

    def weights(self) -> Weights:
        halves = self.item_vectors()
        layers = [*self.layers, self.output]
        return Weights(
            users=array(self.user_half(self.p.weight)),
            factors=np.empty((len(halves), 0), np.float32),
            halves=halves,
            layers=[(array(layer.weight), array(layer.bias)) for layer in layers],
        )

    def item_vectors(self) -> Floats:
        return array(self.item_half(self.q.weight))


class MlpModel(NcfModel):
    def build(self) -> tuple[Network, Schedule]:
        return self.new_mlp(), self.plan(tower=True)

    def new_mlp(self) -> Mlp:
        """A new MLP. A small log gets larger initial vectors, or its tower would stay linear."""
        std = 0.01 * self.scarcity**5
        return Mlp(self.pairs.n_users, self.pairs.n_items, tower(self.factors), std)
