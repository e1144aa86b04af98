"""The blend: the weights of the default model's signals, fitted to held-out events.

The current blend lists candidates for each query. The new blend maximises the softmax
likelihood of the targets among them, so it is fitted to the top of the list, where it matters.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nextpick.arrays import Floats, Ints, locate
from nextpick.data.history import History
from nextpick.scorers.default import Blend, DefaultScorer
from nextpick_training.evaluation.metrics import QueryMetrics
from nextpick_training.evaluation.sets import EvaluationSet

CANDIDATES = 60
TOP = 10
"""The k of the nDCG@k whose gain weighs each target in the loss."""
PRIOR_WEIGHT = 1.0
"""The L2 pull towards the usual blend, in queries. It decides alone on a tiny log."""


def usual_blend(trends: int, scales: int, repeats: bool) -> Blend:
    """The prior: a blend that does well enough on most logs."""
    trend = np.zeros(trends, np.float32)
    trend[min(1, trends - 1)] = 0.5 if trends > 1 else 0.0
    gains, mixes = np.array([1, repeats], np.float32), np.full((2, scales), 6 / scales, np.float32)
    return Blend(np.array(0.6, np.float32), trend, gains, mixes)


def fit_blend(scorer: DefaultScorer, sets: Sequence[EvaluationSet], usual: Blend) -> Blend:
    *signals, targets = (
        torch.cat(parts) for parts in zip(*(_signals(scorer, q) for q in sets), strict=True)
    )
    if not targets.any():
        return usual
    prior = [torch.tensor(weights) for weights in usual]
    steps = [torch.zeros_like(weights, requires_grad=True) for weights in prior]

    def weights() -> list[Tensor]:
        """The blend's parts. Only trend may change its sign."""
        return [p + s if p is prior[1] else p * s.exp() for p, s in zip(prior, steps, strict=True)]

    def loss() -> Tensor:
        search.zero_grad()
        misses = -(_scores(signals, weights()).log_softmax(1) * targets).sum()
        total = (misses + PRIOR_WEIGHT * sum(step.square().sum() for step in steps)) / targets.sum()
        torch.autograd.backward(total)
        return total

    search = torch.optim.LBFGS(steps, max_iter=25, line_search_fn="strong_wolfe")
    search.step(loss)  # type: ignore[no-untyped-call]
    fitted = Blend(*(part.detach().numpy() for part in weights()))
    return fitted if all(np.isfinite(part).all() for part in fitted) else usual


def _scores(signals: Sequence[Tensor], weights: Sequence[Tensor]) -> Tensor:
    """The scorer's formula, for [queries, candidates]."""
    network, trends, item_item, own, padding = signals
    k, trend, gains, mixes = weights
    sparse_term = gains[0] * (item_item @ mixes[0]).log1p() + gains[1] * (own @ mixes[1]).log1p()
    return k * network + trends @ trend + sparse_term + padding


def _signals(scorer: DefaultScorer, queries: EvaluationSet) -> list[Tensor]:
    """Each candidate's signals and share of the loss, for queries with a target among them."""
    lists = np.sort(queries.lists(scorer, CANDIDATES), axis=1)
    per_query = QueryMetrics.of(lists, queries.targets)
    useful = np.flatnonzero(per_query.hits.any(axis=1))
    scales, trends = scorer.blends.mixes.shape[-1], scorer.blends.trend.shape[-1]
    network = np.zeros((len(useful), CANDIDATES), np.float32)
    item_item, own = np.zeros((2, *network.shape, scales), np.float32)
    for i, place in enumerate(useful.tolist()):
        network[i], item_item[i], own[i] = _candidate_signals(
            scorer, queries.histories[place], lists[place]
        )
    lists = lists[useful]
    targets = per_query.hits[useful] / per_query.ideal(TOP)[useful, None]
    columns = network, scorer.items[lists, -trends:], item_item, own, -1e4 * (lists < 0), targets
    return [torch.as_tensor(column, dtype=torch.float32) for column in columns]


def _candidate_signals(
    scorer: DefaultScorer, history: History, rows: Ints
) -> tuple[Floats, Floats, Floats]:
    """The network's score of each row, and its item-item and repeat sums at each scale."""
    events = scorer.decay([history])
    query = np.append(scorer.queries(events), np.float32(1))
    item_item, own = np.zeros((2, len(rows), len(events.items)), np.float32)
    places, found = locate(rows, scorer.neighbours[events.items].ravel())
    strengths = scorer.neighbour_weights[events.items].ravel()[found]
    item_item[places, found.nonzero()[0] // scorer.neighbours.shape[1]] = strengths
    places, found = locate(rows, events.items)
    own[places, found.nonzero()[0]] = 1
    return scorer.items[rows, : len(query)] @ query, item_item @ events.scaled, own @ events.raw
