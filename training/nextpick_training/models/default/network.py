"""The NPE term of the default model, trained by sampled softmax to predict what is picked next.

    logit_i = w_i . q + b_i + beta * trend_i(time of the prediction)
    w_i = W[i] + content_i,  v_i = V[i] + w_i,  content_i = sum of E[f] over i's features / sqrt(n)

Items that the user has already picked stay out of the softmax, as they stay out of a list.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from nextpick.arrays import Arrays
from nextpick.data.content import item_features
from nextpick.scorers.default import SMOOTHING
from nextpick_training.data.interactions import Interactions
from nextpick_training.engine.optimiser import Table, gather
from nextpick_training.engine.trainer import Trainable
from nextpick_training.models.default.hyperparameters import Hyperparameters
from nextpick_training.models.default.windows import Batch, Windows
from nextpick_training.models.papers.pointwise import array

CONTENT_ONLY = 0.05
"""How often an item is trained without its own row, as an item with no events is served."""
COLD_BIAS = -4.0
"""The bias of an item with no events."""


class LogSumExp(torch.autograd.Function):
    """`logsumexp` of the last dimension. It keeps the softmax, which is its gradient."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor) -> Tensor:
        ctx.shares = shares = logits.softmax(-1, logits.dtype)
        return logits.amax(-1, keepdim=True).float() - shares.amax(-1, keepdim=True).float().log()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return ctx.shares.mul_(gradient.to(ctx.shares.dtype))


class DefaultNetwork(Trainable):
    features: Tensor
    feature_weights: Tensor
    warm: Tensor

    def __init__(self, log: Interactions, hparams: Hyperparameters) -> None:
        super().__init__()
        self.hparams, dim, scales = hparams, hparams.dim, len(hparams.context_half_lives)
        self.w, self.v = Table(log.n_items, dim, std=0.05), Table(log.n_items, dim, std=0.05)
        self.b = Table(log.n_items, 1, std=0)
        self.beta = nn.Parameter(torch.tensor(0.7))
        self.gates = nn.Parameter(torch.full((scales, dim), scales**-0.5))
        features = torch.as_tensor(item_features(log.catalogue))
        weights = (features >= 0) / (features >= 0).sum(1, keepdim=True).clamp(min=1).sqrt()
        self.register_buffer("features", features.clamp(min=0), persistent=False)
        self.register_buffer("feature_weights", weights, persistent=False)
        if features.numel():
            self.e = Table(int(features.max()) + 1, dim, std=0.05)
        if hparams.hidden:
            self.mlp_in = nn.Linear(scales * dim, 2 * hparams.hidden)
            self.mlp_out = nn.Linear(hparams.hidden, dim)
            nn.init.zeros_(self.mlp_out.weight)
        self.learn_from(log)

    def learn_from(self, log: Interactions) -> None:
        """Take this log's events as the training data. The weights stay."""
        self.windows = Windows(log, self.hparams)
        self.register_buffer("warm", self.windows.inclusion > 0, persistent=False)

    def steps(self) -> int:
        return len(self.windows.groups)

    def batches(self, random: torch.Generator) -> Iterator[Batch]:
        return self.windows.epoch(random)

    def forward(self, batch: Batch) -> Tensor:
        shape, sizes = batch.items.shape, [batch.items.numel(), len(batch.negatives)]
        rows = torch.cat([batch.items.flatten(), batch.negatives])
        w, negative_w = self._w(rows).split_with_sizes(sizes)
        b, negative_b = self.b(rows).squeeze(1).split_with_sizes(sizes)
        w, trend = w.view(*shape, -1), self.windows.trend
        queries = self.query(batch.context, self.v(batch.items) + w)
        own = queries @ self._scaled(w, 1.0).mT + b.view(shape)[:, None]
        own = own + self.beta * trend[batch.periods[:, :, None], batch.items[:, None]]
        others = queries @ self._scaled(negative_w, 1.0).T
        priors = (negative_b + self.beta * trend[:, batch.negatives]).to(others.dtype)
        others += gather(priors, batch.periods) + batch.corrections[:, None].to(others.dtype)
        rest = LogSumExp.apply(others)
        logits = torch.cat([own.masked_fill(~batch.unseen, -1e4), rest], dim=2)
        return -(logits.log_softmax(2)[:, :, :-1] * batch.targets).sum()

    def query(self, context: Tensor, v: Tensor) -> Tensor:
        """[windows, positions, dim], from a `Batch.context` and v as [windows, events, dim]."""
        scaled = context * (context.sum(3, keepdim=True) + SMOOTHING).rsqrt()
        contexts = (scaled.flatten(1, 2) @ v).view(*context.shape[:3], -1)
        if self.training:
            keep = torch.rand_like(contexts[:, :, :1]) >= self.hparams.dropout
            contexts = contexts * (keep / (1 - self.hparams.dropout)).to(contexts.dtype)
        queries = (contexts * self.gates.to(contexts.dtype)).sum(2)
        if self.hparams.hidden:
            switch, value = self.mlp_in(contexts.flatten(2)).chunk(2, dim=2)
            queries = queries + self.mlp_out(switch.relu() * value)
        return self._scaled(queries, self.hparams.radius)

    @torch.no_grad()
    def export(self) -> Arrays:
        """The network's part of a `DefaultScorer`. `items` is [w, b]."""
        w = self._w(torch.arange(len(self.warm), device=self.warm.device))
        biases = torch.where(self.warm[:, None], self.b.weight, COLD_BIAS)
        tensors = {
            "items": torch.cat([self._scaled(w, 1.0), biases], dim=1),
            "context": self.v.weight * self.warm[:, None] + w,
            "gates": self.gates,
        }
        if self.hparams.hidden:
            for name, layer in (("in", self.mlp_in), ("out", self.mlp_out)):
                tensors |= {f"mlp.{name}": layer.weight, f"mlp.{name}_bias": layer.bias}
        return {name: array(tensor) for name, tensor in tensors.items()}

    def _w(self, rows: Tensor) -> Tensor:
        own: Tensor = self.w(rows)
        if not self.features.numel():
            return own if self.training else own * self.warm[rows, None]
        features, weights = self.features[rows], self.feature_weights[rows]
        described = functional.embedding_bag(
            features, self.e.weight, mode="sum", sparse=self.e.sparse, per_sample_weights=weights
        )
        kept = (
            torch.rand_like(own[:, :1]) >= CONTENT_ONLY if self.training else self.warm[rows, None]
        )
        return own * kept + described

    def _scaled(self, vectors: Tensor, length: float) -> Tensor:
        if not self.hparams.radius:
            return vectors
        vectors = vectors.float()
        scales: Tensor = length / (vectors.norm(dim=-1, keepdim=True) + 1e-6)
        return vectors * scales
