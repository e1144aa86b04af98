"""NeuMF: GMF and MLP side by side, each with its own tables.

    p(u picks i) = sigmoid(h . [p_u * q_i; z_last] + b) = sigmoid(GMF's logit + MLP's logit)

With pre-training, it starts from a trained GMF and a trained MLP, each at half its weight.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from nextpick.arrays import Floats
from nextpick.scorers.ncf import Weights
from nextpick_training.engine.trainer import Schedule
from nextpick_training.models.papers.gmf import Gmf
from nextpick_training.models.papers.mlp import Mlp, MlpModel
from nextpick_training.models.papers.ncf import NcfNetwork
from nextpick_training.models.papers.pointwise import Network


class Neumf(NcfNetwork):
    def __init__(self, gmf: Gmf, mlp: Mlp) -> None:
        super().__init__()
        self.gmf, self.mlp = gmf, mlp

    @torch.no_grad()
    def halve(self) -> None:
        for weight in (self.gmf.h, self.gmf.b, *self.mlp.output.parameters()):
            weight.div_(2)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        logits: Tensor = self.gmf(users, items) + self.mlp(users, items)
        return logits

    def weights(self) -> Weights:
        gmf, mlp = self.gmf.weights(), self.mlp.weights()
        users = np.hstack([gmf.users, mlp.users])
        return Weights(users, gmf.factors, mlp.halves, mlp.layers, gmf.bias)

    def item_vectors(self) -> Floats:
        return self.gmf.item_vectors()


class NeumfModel(MlpModel):
    def build(self) -> tuple[Network, Schedule]:
        neumf = Neumf(Gmf(self.pairs.n_users, self.pairs.n_items, self.factors), self.new_mlp())
        pretrain, plan = self.settings.pretrain, self.plan(tower=True)
        if not (self.settings.preset == "paper" if pretrain is None else pretrain):
            return neumf, plan
        self.learn("gmf", neumf.gmf, self.plan(tower=False))
        self.learn("mlp", neumf.mlp, plan)
        neumf.halve()
        return neumf, replace(plan, epochs=1, learning_rate=0.0005)
