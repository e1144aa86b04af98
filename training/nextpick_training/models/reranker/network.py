"""The reranker in PyTorch. `nextpick.ranking.reranker` has its formula.

The loss is the softmax likelihood of each request's targets among its candidates. At a cut-off
within the past, the model has already seen the targets and its score looks too good. There the
score has a weight of its own, and the hidden layer does not see it.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from nextpick.arrays import Arrays
from nextpick_training.engine.trainer import Trainable
from nextpick_training.models.reranker.examples import EARLIER, REPORTED, Examples

UNITS = 32
BATCH = 128
DROPOUT = 0.1
SPARSITY = 0.001
"""The group lasso's penalty, which takes out a feature that says little."""
LINEAR = 64.0
"""Added to the first unit, so that the ReLU lets all of it through, and then taken off."""
SAMPLE = 2000
"""How many requests the features are standardised by."""


class Standardise(nn.Module):
    """Zero mean and unit variance. A feature that never varies becomes 0, whatever it is later."""

    mean: Tensor
    scale: Tensor

    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        spread = sample.std(0)
        self.register_buffer("mean", sample.mean(0))
        self.register_buffer("scale", torch.where(spread > 1e-4, 1 / spread.clamp(0.02), 0))

    def folded(self, layer: nn.Linear) -> tuple[Tensor, Tensor]:
        """The weights and biases of a layer that follows this one, for raw features."""
        weights = layer.weight * self.scale
        return weights, layer.bias - weights @ self.mean


class RerankerNetwork(Trainable):
    def __init__(self, examples: Examples) -> None:
        super().__init__()
        self.examples, self.chosen = examples, (examples.origins != REPORTED).nonzero()[:, 0]
        """It learns from the `chosen` places of `examples`."""
        sample = examples.at(self.chosen[torch.randperm(len(self.chosen))[:SAMPLE]])
        self.item_scale = Standardise(sample.items[sample.plain.isfinite()].float())
        examples.items[examples.origins == EARLIER, :, 0] = self.item_scale.mean[0].half()
        self.context_scale = Standardise(sample.context)
        self.items = nn.Linear(examples.items.shape[2], UNITS)
        self.context = nn.Linear(examples.context.shape[1], UNITS + 1)
        self.out = nn.Parameter(torch.eye(UNITS)[0])
        self.seen = nn.Parameter(torch.zeros(()))
        with torch.no_grad():  # It starts as the model alone.
            self.items.weight[0], self.context.weight[-1], self.context.bias[-1] = 0, 0, 0.54

    def steps(self) -> int:
        return -(-len(self.chosen) // BATCH)

    def batches(self, random: torch.Generator) -> Iterator[Examples]:
        order = self.chosen[torch.randperm(len(self.chosen), generator=random)]
        return map(self.examples.at, order.tensor_split(self.steps()))

    def forward(self, batch: Examples) -> Tensor:
        misses = -(self.scores(batch).log_softmax(1) * batch.gains).sum() / batch.gains.sum()
        return misses + SPARSITY * torch.sum(self.items.weight.norm(dim=0))

    def scores(self, batch: Examples) -> Tensor:
        earlier, lift = (batch.origins == EARLIER)[:, None], LINEAR * torch.eye(UNITS)[0]
        weights, biases = self.item_scale.folded(self.items)
        shared = functional.linear(batch.context, *self.context_scale.folded(self.context))
        hidden = batch.items.float() @ weights.T
        hidden += shared[:, None, :-1] + (biases + lift)
        out = self.out.expand(len(hidden), -1)
        out = torch.cat([out[:, :1], functional.dropout(out[:, 1:], DROPOUT, self.training)], 1)
        gate = functional.softplus(shared[:, -1:] + 3 * self.seen * earlier)
        scores = gate * batch.scores + (
            (hidden.relu_() * out[:, None]).sum(2) - LINEAR * out[:, :1]
        )
        return scores.masked_fill(batch.plain.isinf(), -1e4)

    @torch.no_grad()
    def export(self) -> Arrays:
        items, biases = self.item_scale.folded(self.items)
        context, shared = self.context_scale.folded(self.context)
        shared[:-1] += biases
        tensors = {"items": items.T, "context": context, "biases": shared, "out": self.out}
        return {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()}
