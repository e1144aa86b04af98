"""The NCF paper's two losses. Each takes [pairs, 1 + negatives] logits and gives their mean."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

from nextpick_training.models.papers.sampling import Batch

Loss = Callable[[Tensor, Batch], Tensor]

UNOBSERVED_WEIGHT = 0.5
"""A sampled negative's weight in the squared loss, beside a rating's 1."""


def cross_entropy(logits: Tensor, batch: Batch) -> Tensor:
    """-log sigmoid(x) for an observed item, and -log(1 - sigmoid(x)) for a negative."""
    observed = functional.softplus(-logits[:, 0])
    negatives = functional.softplus(logits[:, 1:]).sum(dim=1)
    return (observed + batch.has_negatives * negatives).mean() / logits.shape[1]


def weighted_squared(logits: Tensor, batch: Batch) -> Tensor:
    """weight * (label - sigmoid(x))^2."""
    predicted = logits.sigmoid()
    observed = (batch.targets - predicted[:, 0]).square()
    negatives = UNOBSERVED_WEIGHT * predicted[:, 1:].square().sum(dim=1)
    return (observed + batch.has_negatives * negatives).mean() / logits.shape[1]
