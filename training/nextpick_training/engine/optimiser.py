"""Embedding tables and Adam, such that a step's cost follows the batch and not the tables."""

from collections.abc import Iterable, Sequence
from itertools import chain

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

LARGE = 20_000
"""The rows above which a table has sparse gradients on a CPU. On a GPU, updating a whole table
costs less than waiting for the host to learn how many rows a batch touched."""

MUON_RATE, MUON_MOMENTUM, MUON_ITERATIONS = 0.5, 0.95, 5
"""The first is Muon's share of the learning rate."""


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
    """Fused AdamW. With a sparse gradient, only the rows that it names move or decay.

    The weights of `layers` are updated by Muon instead, which learns them in far fewer steps.
    """

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        weight_decay: float = 0.0,
        beta2: float = 0.999,
        layers: Iterable[nn.Linear] = (),
    ) -> None:
        self.weights = [weight for weight in parameters if weight.requires_grad]
        self.weight_decay, self.beta2 = weight_decay, beta2
        self._matrices = {layer.weight for layer in layers}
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
            elif gradient is not None and weight in self._matrices:
                mean.lerp_(gradient, 1 - MUON_MOMENTUM)
                direction = _orthogonalised(gradient.lerp(mean, MUON_MOMENTUM))
                direction *= 0.2 * max(weight.shape) ** 0.5  # As long as a step of Adam's.
                direction.add_(weight, alpha=self.weight_decay)
                weight.sub_(direction * learning_rate, alpha=MUON_RATE)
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
            beta2=self.beta2,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton-Schulz iteration.

    `torch.optim.Muon` does this in bfloat16, which most CPUs only emulate.
    """
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(MUON_ITERATIONS):
        gram = matrix @ matrix.T
        polynomial = gram.addmm(gram, gram, beta=-4.775, alpha=2.0315)
        matrix = matrix.addmm(polynomial, matrix, beta=3.4445)
    return matrix
