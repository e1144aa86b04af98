"""Embedding tables and Adam, such that a step's cost follows the batch and not the tables."""

from collections.abc import Iterable, Sequence
from itertools import chain

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

LARGE = 20_000
"""The rows above which a table has sparse gradients on a CPU. On a GPU, updating a whole table
costs less than waiting for the host to learn how many rows a batch touched."""


class Table(nn.Embedding):
    """An embedding table with Gaussian initial values. In a loss, read its rows by calling it."""

    def __init__(self, rows: int, dim: int, std: float = 0.01) -> None:
        super().__init__(rows, dim, _weight=std * torch.randn(rows, dim))

    @property
    def sparse(self) -> bool:
        """Whether the gradient is sparse. DistributedDataParallel goes by this too."""
        return self.weight.is_cpu and len(self.weight) > LARGE

    @sparse.setter
    def sparse(self, _: bool) -> None:
        """`nn.Embedding` sets it once, but it follows the device."""

    def forward(self, rows: Tensor) -> Tensor:
        """[*rows.shape, dim]."""
        return super().forward(rows) if self.sparse else gather(self.weight, rows)


def gather(vectors: Tensor, rows: Tensor) -> Tensor:
    """`vectors[rows]`, with a backward pass that is quick and needs no answer from the device."""
    return vectors.index_select(0, rows.flatten()).view(*rows.shape, vectors.shape[1])


class Adam:
    """Fused AdamW. With a sparse gradient, only the rows that it names move or decay."""

    def __init__(self, parameters: Iterable[nn.Parameter], weight_decay: float = 0.0) -> None:
        self.weights = [weight for weight in parameters if weight.requires_grad]
        self.weight_decay = weight_decay
        self.state = [
            (torch.zeros_like(weight), torch.zeros_like(weight), weight.new_zeros(()))
            for weight in self.weights
        ]
        """For each weight: the mean gradient, its mean square and the number of steps."""

    def restore(self, state: Sequence[Sequence[Tensor]]) -> None:
        """Take over a saved `state`, which may be empty."""
        for own, saved in zip(chain(*self.state), chain(*state), strict=False):
            own.copy_(saved)

    @torch.no_grad()
    def step(self, learning_rate: float | Tensor) -> None:
        """Apply the gradients, and clear them."""
        dense = []
        for weight, (mean, square, steps) in zip(self.weights, self.state, strict=True):
            gradient, weight.grad = weight.grad, None
            if gradient is not None and gradient.is_sparse:
                self._update_rows((weight, mean, square), gradient, steps, learning_rate)
            elif gradient is not None:
                dense.append((gradient, weight, mean, square, steps))
        self._update(dense, learning_rate)

    def _update_rows(
        self,
        tables: Sequence[Tensor],
        gradient: Tensor,
        steps: Tensor,
        learning_rate: float | Tensor,
    ) -> None:
        gradient = gradient.coalesce()
        rows = gradient.indices()[0]
        parts = [table.index_select(0, rows) for table in tables]
        self._update([(gradient.values(), *parts, steps)], learning_rate)
        for table, part in zip(tables, parts, strict=True):
            table.index_copy_(0, rows, part)

    def _update(self, groups: Sequence[Sequence[Tensor]], learning_rate: float | Tensor) -> None:
        gradients, weights, means, squares, steps = ([g[k] for g in groups] for k in range(5))
        adamw(
            *(weights, gradients, means, squares, [], steps),
            fused=True,
            lr=learning_rate,
            weight_decay=self.weight_decay,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
