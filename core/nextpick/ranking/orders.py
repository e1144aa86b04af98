"""The orders of lists that no retriever makes, and a list's leaning to a user's taste."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nextpick.arrays import NO_ROWS, Floats, Ints, Mask, best_first, distinct, locate
from nextpick.crowd.counts import Counts
from nextpick.data.catalogue import Catalogue
from nextpick.data.history import History
from nextpick.queries import Pick, Query
from nextpick.ranking.arrivals import DAY, Arrivals
from nextpick.ranking.histories import UserHistories
from nextpick.ranking.ranker import RETRIEVED, Ranker
from nextpick.ranking.repurchase import repurchase_scores
from nextpick.retrieval.eligibility import EligibleSet
from nextpick.retrieval.scan import Ranked, Request

LEAN = 0.6
"""The most that taste adds to a score, as a share of the spread of the list's head."""
IDLE = 180 * DAY
"""With no event for this long, a shop's time is that of its last events, and not the clock's."""
NOTHING: Ranked = NO_ROWS, np.zeros(0)


class Asked(NamedTuple):
    """All that an order may draw on."""

    histories: UserHistories
    arrivals: Arrivals
    query: Query
    ranker: Ranker
    request: Request
    counts: Counts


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


def given(asked: Asked) -> Ranked:
    """The query's own items, as the user's personal list would order them."""
    request, row = asked.request, asked.histories.catalogue.product_row
    rows = np.array(list(map(row, dict.fromkeys(asked.query.all_items))), np.int32)
    rows = rows[(rows >= 0) & (rows < len(request.eligible.mask))]
    if not len(rows := rows[_is_wanted(request, rows)]):
        return NOTHING
    [[scores]] = asked.ranker.score([request], rows, [asked.counts])
    return _top(rows, scores, request.k)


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


def leaning(ranked: Ranked, ranker: Ranker, taste: Request) -> Ranked:
    """A list whose head is reordered by how much a user's history lifts each item.

    Scores only rise, so the head stays above the rest, and pages agree.
    """
    rows, scores = ranked
    head = rows[:RETRIEVED]
    if ranker.retriever.scorer.is_fixed or len(head) < 2:
        return ranked
    last = taste.history.at(slice(-1, None))
    stranger = replace(taste, history=History(last.items, last.times, 0 * last.weights))
    own, usual = ranker.retriever.score([taste, stranger], head)
    lifts = own - usual
    lifts -= lifts.min()
    scores = scores.copy()
    scores[: len(head)] += lifts * (LEAN * (scores[0] - scores[len(head) - 1]) / (lifts.max() or 1))
    return _top(rows, scores, len(rows))


def _best(request: Request, rows: Ints, scores: Floats) -> Ranked:
    """The request's best among some rows, with its filters, exclusions and boosts."""
    keep = _is_wanted(request, rows)
    rows, scores, boosts = rows[keep], scores[keep], request.eligible.boosts
    return _top(rows, scores if boosts is None else scores + boosts[rows], request.k)


def _is_wanted(request: Request, rows: Ints) -> Mask:
    wanted = request.eligible.mask[rows]
    if len(request.excluded):
        wanted &= ~locate(distinct(request.excluded), rows)[1]
    return wanted


def _top(rows: Ints, scores: Floats, k: int) -> Ranked:
    order = best_first(scores, k)
    return rows[order], scores[order].astype(float).round(5)
