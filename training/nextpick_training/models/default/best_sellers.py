"""The best-seller correction of bought-together: what goes with everything says little.

    score_i -= doubt_j * log(1 + recent orders of i) + hub_i

The less the model knows of the cart's item j, the more it falls back on best-sellers, and the
larger doubt_j is. hub_i is 0 but for an item that would still be in too many lists: it takes that
item out of those where it fits least. Each term is one more column of the scorer's tables.
A variant that few have bought shares its siblings' context vector, and so their doubt.
"""

import numpy as np

from nextpick.arrays import Floats, Ints, best_first
from nextpick.data.history import History
from nextpick.retrieval.eligibility import EligibleSet
from nextpick.retrieval.retriever import Retriever
from nextpick.retrieval.scan import Request
from nextpick.scorers.default import DefaultScorer
from nextpick_training.data.dormancy import dormant
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.variants import pooled
from nextpick_training.evaluation.sets import fixed_sample

DOUBT, BUYERS = 0.55, 3
"""doubt_j of an item that nobody has bought lately, and the buyers that halve it."""
MOST_LISTS = 0.25
"""The share of the top tens that one item may be in, unless there are too few items for that."""
BEST_SELLERS, PROBES = 500, 3000
"""That share holds among the lists of the best-sellers, and in a sample of all."""
OF_A_CART = 0.3
"""How much of hub_i a cart of several items gets. It says more, so needs less."""
SHOWN, DEPTH, ROUNDS = 10, 80, 15


def corrected(scorer: DefaultScorer, orders: Interactions) -> DefaultScorer:
    """The scorer of carts with the correction. Its queries must be sums of their contexts."""
    scorer, users = _with_doubt(scorer, orders), orders.popularity.users()
    sold, selling = np.flatnonzero(users), EligibleSet((users > 0) & ~dormant(orders))
    hubs: Floats = np.zeros(orders.n_items)
    if (most := max(MOST_LISTS, 1.5 * SHOWN / max(int(selling.mask.sum()), 1))) < 1:
        probes = sold[best_first(users[sold], BEST_SELLERS)], fixed_sample(sold, PROBES)
        hubs = _hubs([_lists(scorer, items, selling) for items in probes], most, len(hubs))
    weights = np.tile(np.array([[-1], [-OF_A_CART]], np.float32), (2, 1, 1))
    items, trend = _widened(scorer.items, hubs), np.dstack([scorer.blends.trend, weights])
    return DefaultScorer({**scorer.arrays, "items": items, "blend.trend": trend})


def _with_doubt(scorer: DefaultScorer, orders: Interactions) -> DefaultScorer:
    popularity, context = orders.popularity, scorer.arrays["context"]
    doubt = DOUBT * BUYERS / (BUYERS + popularity.users(4 * popularity.half_life))
    counts = np.log1p(popularity.users(popularity.half_life))
    gates, gate = scorer.arrays["gates"], 1 / scorer.blends.network[0, 0]
    changed = {
        "context": pooled(_widened(context, doubt * context.any(axis=1)), orders),
        "gates": _widened(gates, np.full(len(gates), gate)),
        "items": np.insert(scorer.items, context.shape[1], -counts, axis=1),
    }
    return DefaultScorer({**scorer.arrays, **changed})


def _widened(table: Floats, column: Floats) -> Floats:
    return np.column_stack([table, column.astype(np.float32)])


def _lists(scorer: DefaultScorer, probes: Ints, eligible: EligibleSet) -> tuple[Ints, Floats]:
    """[probes, depth] rows and scores, for carts of one item."""
    depth = min(DEPTH, int(eligible.mask.sum()) - 1)
    requests = [Request(History.of(cart), eligible, depth, cart) for cart in probes[:, None]]
    rows, scores = zip(*Retriever(scorer).rank(requests), strict=True)
    return np.array(rows), np.array(scores)


def _hubs(lists: list[tuple[Ints, Floats]], most: float, size: int) -> Floats:
    """[items]: the least that keeps each out of all but `most` of every set of lists.

    An item that leaves a list makes room for another, so this takes several rounds.
    """
    hubs = np.zeros(size)
    for rows, scores in lists * ROUNDS:
        lowered, allowed = scores - hubs[rows], int(most * len(rows))
        leads = lowered - np.sort(lowered)[:, -SHOWN - 1, None]
        for row in np.flatnonzero(np.bincount(rows[leads > 0]) > allowed):
            hubs[row] += np.sort(leads[rows == row])[-allowed - 1] + 1e-4
    return hubs
