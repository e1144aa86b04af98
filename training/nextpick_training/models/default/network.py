"""The NPE term of the default model, trained by sampled softmax to predict what is picked next.

    logit_i = w_i . q + b_i + beta * trend_i(time of the prediction)
    w_i = W[i] + content_i,  v_i = V[i] + w_i,  content_i = sum of E[f] over i's features / sqrt(n)

Items that the user has already picked stay out of the softmax, as they stay out of a list.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from nextpick.arrays import Arrays, nested, part
from nextpick.data.content import item_features, terms, vocabulary
from nextpick.data.items import Item
from nextpick.data.strings import Strings
from nextpick.scorers.default import SMOOTHING
from nextpick_training.data.interactions import Interactions
from nextpick_training.engine.optimiser import Table, gather
from nextpick_training.engine.trainer import Trainable
from nextpick_training.models.default.hyperparameters import Hyperparameters
from nextpick_training.models.default.windows import Batch, Chosen, Windows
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

    def __init__(self, catalogue: Sequence[Item], hparams: Hyperparameters) -> None:
        super().__init__()
        self.hparams, dim, scales = hparams, hparams.dim, len(hparams.context_half_lives)
        self.w, self.v = Table(len(catalogue), dim, std=0.05), Table(len(catalogue), dim, std=0.05)
        self.b = Table(len(catalogue), 1, std=0)
        self.beta = nn.Parameter(torch.tensor(0.7))
        self.gates = nn.Parameter(torch.full((scales, dim), scales**-0.5))
        features = torch.as_tensor(item_features(catalogue))
        weights = (features >= 0) / (features >= 0).sum(1, keepdim=True).clamp(min=1).sqrt()
        self.register_buffer("features", features.clamp(min=0), persistent=False)
        self.register_buffer("feature_weights", weights, persistent=False)
        self.terms = vocabulary(map(terms, catalogue))
        if self.terms:
            self.e = Table(len(self.terms), dim, std=0.05)
        if hparams.hidden:
            self.mlp_in = nn.Linear(scales * dim, 2 * hparams.hidden)
            self.mlp_out = nn.Linear(hparams.hidden, dim)
            nn.init.zeros_(self.mlp_out.weight)

    @contextmanager
    def learning_from(self, log: Interactions, since: float = -np.inf) -> Iterator[None]:
        """Hold a log as the training data. The weights have learned its events up to `since`."""
        self.windows = Windows(log, self.hparams, since)
        self.register_buffer("warm", self.windows.inclusion > 0, persistent=False)
        yield
        del self.windows

    def steps(self) -> int:
        return len(self.windows.groups)

    def batches(self, random: torch.Generator) -> Iterator[Chosen]:
        return self.windows.epoch(random)

    def draw(self, batch: Chosen) -> Batch:
        return self.windows.draw(batch)

    def hidden_layers(self) -> list[nn.Linear]:
        return [self.mlp_in, self.mlp_out] if self.hparams.hidden else []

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
        scales = (context.sum(3, keepdim=True) + SMOOTHING).rsqrt()
        if self.training and self.hparams.dropout:
            scales *= (torch.rand_like(scales) >= self.hparams.dropout) / (1 - self.hparams.dropout)
        contexts = ((context * scales).flatten(1, 2) @ v).view(*context.shape[:3], -1)
        queries = (contexts * self.gates.to(contexts.dtype)).sum(2)
        if self.hparams.hidden:
            switch, value = self.mlp_in(contexts.flatten(2)).chunk(2, dim=2)
            queries = queries + self.mlp_out(switch.relu() * value)
        return self._scaled(queries, self.hparams.radius)

    @torch.no_grad()
    def export(self) -> Arrays:
        """The network's part of a `DefaultScorer`. `items` is [w, b].

        The arrays under `training` are not served. They are what else `restore` needs.
        """
        w = self._w(torch.arange(len(self.warm), device=self.warm.device))
        biases = torch.where(self.warm[:, None], self.b.weight, COLD_BIAS)
        tensors = {
            "items": torch.cat([self._scaled(w, 1.0), biases], dim=1),
            "context": self.v.weight * self.warm[:, None] + w,
            "training.lengths": w.norm(dim=1) * self.warm,
            **self._shared_weights(),
        }
        if self.terms:
            tensors["training.e"] = self.e.weight
        arrays = {name: array(tensor) for name, tensor in tensors.items()}
        return {**arrays, **nested("training.terms", Strings.pack(self.terms))}

    @torch.no_grad()
    def restore(self, served: Arrays) -> None:
        """The inverse of `export`. Items and terms that it had not learned stay as they are."""
        for name, weight in self._shared_weights().items():
            weight.copy_(torch.tensor(served[name]))
        numbers = {term: k for k, term in enumerate(Strings(part("training.terms", served)))}
        if kept := [k for k, term in enumerate(self.terms) if term in numbers]:
            vectors = served["training.e"][[numbers[self.terms[k]] for k in kept]]
            self.e.weight[kept] = torch.tensor(vectors)
        rows, dim = np.flatnonzero(served["training.lengths"]), self.hparams.dim
        items, context, lengths = (
            torch.tensor(served[name][rows]) for name in ("items", "context", "training.lengths")
        )
        w, own = functional.normalize(items[:, :dim]) * lengths[:, None], torch.tensor(rows)
        self.w.weight[own] = w - self._content(own) if self.terms else w
        self.v.weight[own], self.b.weight[own, 0] = context - w, items[:, dim]

    def _shared_weights(self) -> dict[str, Tensor]:
        """Those that belong to no item or term, by their names in a scorer."""
        weights: dict[str, Tensor] = {"gates": self.gates, "training.beta": self.beta[None]}
        if self.hparams.hidden:
            for name, layer in (("in", self.mlp_in), ("out", self.mlp_out)):
                weights |= {f"mlp.{name}": layer.weight, f"mlp.{name}_bias": layer.bias}
        return weights

    def _content(self, rows: Tensor) -> Tensor:
        features, weights = self.features[rows], self.feature_weights[rows]
        return functional.embedding_bag(
            features, self.e.weight, mode="sum", sparse=self.e.sparse, per_sample_weights=weights
        )

    def _w(self, rows: Tensor) -> Tensor:
        own: Tensor = self.w(rows)
        if not self.terms:
            return own if self.training else own * self.warm[rows, None]
        kept = (
            torch.rand_like(own[:, :1]) >= CONTENT_ONLY if self.training else self.warm[rows, None]
        )
        return own * kept + self._content(rows)

    def _scaled(self, vectors: Tensor, length: float) -> Tensor:
        if not self.hparams.radius:
            return vectors
        vectors = vectors.float()
        scales: Tensor = length / (vectors.norm(dim=-1, keepdim=True) + 1e-6)
        return vectors * scales
