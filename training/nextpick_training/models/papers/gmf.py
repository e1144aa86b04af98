"""Generalised matrix factorisation, and plain matrix factorisation as its special case.

GMF: p(u picks i) = sigmoid(h . (p_u * q_i) + b)
MF:  h = 1 and b = 0, which leaves sigmoid(p_u . q_i)
"""

import numpy as np
import torch
from torch import Tensor, nn

from nextpick.arrays import Floats
from nextpick.scorers.ncf import Weights
from nextpick_training.engine.optimiser import Table
from nextpick_training.engine.trainer import Schedule
from nextpick_training.models.papers.ncf import NcfModel, NcfNetwork
from nextpick_training.models.papers.pointwise import Network, UserTable, array


class Gmf(NcfNetwork):
    def __init__(self, users: int, items: int, factors: int, generalised: bool = True) -> None:
        super().__init__()
        self.p, self.q = UserTable(users, factors), Table(items, factors)
        self.h = nn.Parameter(torch.ones(factors), requires_grad=generalised)
        self.b = nn.Parameter(torch.zeros(1), requires_grad=generalised)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        products: Tensor = (self.h * self.p(users))[:, None] * self.q(items)
        return products.sum(dim=2) + self.b

    def weights(self) -> Weights:
        items = self.item_vectors()
        no_tower = np.empty((len(items), 0), np.float32)
        return Weights(array(self.h * self.p.weight), items, no_tower, [], float(array(self.b)[0]))

    def item_vectors(self) -> Floats:
        return array(self.q.weight)


class GmfModel(NcfModel):
    def build(self) -> tuple[Network, Schedule]:
        generalised = self.settings.model == "gmf"
        gmf = Gmf(self.pairs.n_users, self.pairs.n_items, self.factors, generalised)
        return gmf, self.plan(tower=False)
