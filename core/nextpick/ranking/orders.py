"""The orders of lists that no retriever makes, and the caller's own items."""

import time
from typing import NamedTuple

import numpy as np

from nextpick.arrays import NO_ROWS, Floats, Ints, Mask, best_first, distinct, locate
from nextpick.data.catalogue import Catalogue
from nextpick.queries import Pick, Query
from nextpick.ranking.arrivals import DAY, Arrivals
from nextpick.ranking.histories import UserHistories
from nextpick.ranking.repurchase import repurchase_scores
from nextpick.retrieval.eligibility import EligibleSet
from nextpick.retrieval.scan import Ranked, Request

IDLE = 180 * DAY
"""With no event for this long, a shop's time is that of its last events, and not the clock's."""
NOTHING: Ranked = NO_ROWS, np.zeros(0)


class Asked(NamedTuple):
    """All that an order may draw on."""

    histories: UserHistories
    arrivals: Arrivals
    request: Request


def newest(asked: Asked) -> Ranked:
    """By when each item arrived."""
    request = asked.request
    rows, scores = asked.arrivals.newest(request.eligible, request.k + len(request.excluded))
    keep = _is_wanted(request, rows).nonzero()[0][: request.k]
    return rows[keep], scores[keep]


def latest(asked: Asked) -> Ranked:
    """By the user's last liking of each item. The score is -log(place)."""
    history = asked.request.history
    liked = history.items[history.weights > 0][::-1]
    rows = liked[np.sort(np.unique(liked, return_index=True)[1])]
    return _best(asked.request, rows, 0 - np.log(np.arange(1, len(rows) + 1)))


def due(asked: Asked) -> Ranked:
    """The user's purchases, by how likely each is to be bought next."""
    history = asked.request.history
    if not (bought := asked.histories.purchases(history)).any():
        return NOTHING
    now, clock = max(asked.histories.now, history.times[-1]), time.time()
    if clock - now < IDLE:
        now = max(now, clock // 3600 * 3600)  # By the hour, so that pages agree.
    return _best(asked.request, *repurchase_scores(history.at(bought), now))


def given_rows(query: Query, catalogue: Catalogue, request: Request) -> Ints:
    """Those of the query's own items that are products, and that its list may hold."""
    rows = np.array(list(map(catalogue.product_row, dict.fromkeys(query.all_items))), np.int32)
    rows = rows[rows >= 0]
    return rows[_is_wanted(request, rows)]


def unknown_picks(
    query: Query, catalogue: Catalogue, eligible: EligibleSet, known: Ranked
) -> list[Pick]:
    """A page's share of the given items that are no known product. They pass no filter."""
    options, (rows, scores) = query.options, known
    if options.filters or len(rows) == len(query.all_items):
        return []
    unwanted = {part for entry in options.exclude for part in (entry, *entry.split(","))}
    unknown = [
        item
        for item in dict.fromkeys(query.all_items)
        if item not in unwanted and not 0 <= catalogue.product_row(item) < len(eligible.mask)
    ]
    start, end = (max(n - len(rows), 0) for n in (options.offset, options.offset + options.n))
    score = scores[-1].item() if len(rows) else 0.0
    return [{"item": item, "score": score, "title": None} for item in unknown[start:end]]


def _best(request: Request, rows: Ints, scores: Floats) -> Ranked:
    """The request's best among some rows, with its filters, exclusions and boosts."""
    keep = _is_wanted(request, rows)
    rows, scores, boosts = rows[keep], scores[keep], request.eligible.boosts
    scores = scores if boosts is None else scores + boosts[rows]
    order = best_first(scores, request.k)
    return rows[order], scores[order].round(5)


def _is_wanted(request: Request, rows: Ints) -> Mask:
    wanted = request.eligible.mask[rows]
    if len(request.excluded):
        wanted &= ~locate(distinct(request.excluded), rows)[1]
    return wanted
