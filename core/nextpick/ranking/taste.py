"""The leaning of an item's list to the taste of the user who sees it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import batched, pairwise, starmap

import numpy as np

from nextpick.arrays import Floats, best_first, offsets
from nextpick.data.history import History
from nextpick.ranking.ranker import RETRIEVED
from nextpick.ranking.stages import Plan
from nextpick.retrieval.retriever import BATCH
from nextpick.retrieval.scan import Ranked, Request, ScoreMatrix

LEAN = 0.6
"""The most that taste adds to a score, as a share of the spread of the list's head."""


def affinities(plans: Sequence[Plan], ranked: Sequence[Ranked]) -> dict[int, Floats]:
    """By the place of each plan with a taste: how far its user's history raises each item of the
    list's head, in the personal model.
    """
    alike = defaultdict(list)
    for place, plan in enumerate(plans):
        if (taste := plan.taste) and len(ranked[place][0]) > 1:
            user = taste.request
            alike[taste.ranker.retriever.scorer, user.eligible, user.repeats].append((place, user))
    found: dict[int, Floats] = {}
    for (scorer, *_), own in alike.items():
        for some in batched(own, BATCH):
            places, users = zip(*some, strict=True)
            heads = [ranked[place][0][:RETRIEVED] for place in places]
            sizes, rows = np.array(list(map(len, heads))), np.concatenate(heads)
            matrix = ScoreMatrix(scorer, [_stranger(users[0]), *users])
            owners = np.arange(1, 1 + len(users)).repeat(sizes)
            rises = matrix.exact(owners, rows) - matrix.exact(0 * owners, rows)
            spans = starmap(slice, pairwise(offsets(sizes).tolist()))
            found.update(zip(places, map(rises.__getitem__, spans), strict=True))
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
