"""The leaning of an item's list to the taste of the user who sees it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nextpick.arrays import Floats, best_first
from nextpick.data.history import History
from nextpick.ranking.ranker import RETRIEVED
from nextpick.ranking.stages import Plan
from nextpick.retrieval.scan import Ranked, Request

LEAN = 0.6
"""The most that taste adds to a score, as a share of the spread of the list's head."""


def affinities(plans: Sequence[Plan], ranked: Sequence[Ranked]) -> dict[int, Floats]:
    """By the place of each plan with a taste: how far its user's history raises each item of the
    list's head, in the personal model.
    """
    by_retriever = defaultdict(list)
    for place, plan in enumerate(plans):
        if (taste := plan.taste) and len(head := ranked[place][0][:RETRIEVED]) > 1:
            by_retriever[taste.ranker.retriever].append((place, taste.request, head))
    found: dict[int, Floats] = {}
    for retriever, own in by_retriever.items():
        places, users, heads = zip(*own, strict=True)
        requests, scores = [*users, *map(_stranger, users)], dict[int, Floats]()
        for batch, matrix in retriever.batches(requests):
            rows = np.array([np.resize(heads[i % len(heads)], RETRIEVED) for i in batch])
            exact = matrix.exact(np.arange(len(batch)).repeat(RETRIEVED), rows.ravel())
            scores.update(zip(batch, exact.reshape(rows.shape), strict=True))
        for i, place in enumerate(places):
            found[place] = (scores[i] - scores[i + len(heads)])[: len(heads[i])]
    return found


def leaning(ranked: Ranked, affinity: Floats) -> Ranked:
    """The list with its head reordered. Scores only rise, so the head stays above the rest."""
    rows, scores = ranked[0], ranked[1].copy()
    affinity = affinity - affinity.min()
    spread = scores[0] - scores[len(affinity) - 1]
    scores[: len(affinity)] += affinity * (LEAN * spread / (affinity.max() or 1))
    order = best_first(scores, len(rows))
    return rows[order], scores[order].round(5)


def _stranger(request: Request) -> Request:
    """The same request from someone with no likings, whose scores are those of popularity."""
    items, times, weights = request.history.at(slice(-1, None))[:3]
    return replace(request, history=History(items, times, 0 * weights))
