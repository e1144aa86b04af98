"""Leave-one-out explanations: how far an item's score falls without each thing that lifts it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import batched, chain
from typing import Any

import numpy as np

from nextpick.arrays import NO_ROWS, Floats, Ints, best_first, offsets
from nextpick.crowd.counts import Counts
from nextpick.data.catalogue import Catalogue
from nextpick.data.history import LATEST, Batch
from nextpick.queries import Reason
from nextpick.ranking.ranker import Ranker
from nextpick.ranking.rescoring import Rescorer
from nextpick.retrieval.scan import Request

MOST_LEFT_OUT = 64
"""How many liked items of a history are left out, one at a time."""
SPARE = 4
"""Where a scorer can tell which matter, that is this many more than the page has items."""
REASONS = 3
EVENTS_AT_ONCE = 1 << 21
"""A cap on the total length of the histories that are scored in one batch."""

type Page = tuple[Ranker, Request, Ints]
type Pairs = set[tuple[int, int]]
type Reasons = list[list[Reason]]
"""For each row of a page, what raises it most."""


def explain(
    pages: Sequence[Page], counts: Counts, trained: Counts, catalogue: Catalogue
) -> list[Reasons]:
    """`trained` is `counts` without the live picks."""
    by_ranker = defaultdict(list)
    for place, (ranker, _, rows) in enumerate(pages):
        if len(rows):
            by_ranker[ranker, len(rows)].append(place)
    found: dict[int, Reasons] = {}
    for (ranker, _), places in by_ranker.items():
        requests = [pages[place][1] for place in places]
        rows = np.array([pages[place][2] for place in places], np.int32)
        explained = _explained(ranker, requests, rows, counts, trained, catalogue)
        found.update(zip(places, explained, strict=True))
    return [found.get(place, []) for place in range(len(pages))]


def _explained(
    ranker: Ranker,
    requests: list[Request],
    rows: Ints,
    counts: Counts,
    trained: Counts,
    catalogue: Catalogue,
) -> Iterator[Reasons]:
    rescorer = Rescorer(ranker, requests, counts)
    left_out = [_shortlist(ranker, *page) for page in zip(requests, rows, strict=True)]
    scores = _without(rescorer, requests, left_out, rows, counts)
    rises = np.zeros(rows.shape, np.float32)
    if counts.is_live:
        lists = np.arange(len(requests))
        before = rescorer.scores(requests, lists, rows, trained.with_pairs_of(counts))
        is_picked = counts.live_shares[counts.lines(rows)] > 0
        rises = (np.array([own[0] for own in scores]) - before) * is_picked
    pairs = _live_pairs(ranker, requests, counts)
    for items, own, rise, page, paired in zip(left_out, scores, rises, rows, pairs, strict=True):
        falls = np.vstack([rise, own[0] - own[1:]]).T.astype(float).round(5)
        causes = None, *items
        strongest = (-falls).argsort(axis=1, kind="stable")[:, :REASONS].tolist()
        yield [
            [_reason(row, causes[c], fall[c], paired, catalogue) for c in best if fall[c] > 0]
            for row, fall, best in zip(page.tolist(), falls.tolist(), strongest, strict=True)
        ]


def _reason(row: int, cause: int | None, fall: float, paired: Pairs, items: Catalogue) -> Reason:
    if cause is None:
        return {"kind": "rising", "item": None, "title": None, "contribution": fall}
    kind: Any = "follows" if (cause, row) in paired else "history"
    item, title = items.label(cause)
    return {"kind": kind, "item": item, "title": title, "contribution": fall}


def _shortlist(ranker: Ranker, request: Request, rows: Ints) -> list[int]:
    """The items to leave out: the latest, those on the page, and those that seem to matter most."""
    history = request.history
    liked = history.items[history.weights > 0][::-1][: 16 * MOST_LEFT_OUT]
    latest = list(dict.fromkeys(liked.tolist()))
    count, eligible = min(len(rows) + SPARE, MOST_LEFT_OUT), request.eligible
    if len(latest) <= count:
        return latest
    known = eligible.as_trained(history)
    parts = ranker.retriever.scorer.influence(known, eligible.sources(rows))
    if parts is None:
        return latest[:MOST_LEFT_OUT]
    events = history.items[eligible.proxies_of(history.items) >= 0][-len(parts) :]
    items, places = np.unique(events, return_inverse=True)
    parts = (places == np.arange(len(items))[:, None]) @ parts
    likeliest = items[best_first((parts / parts.max(axis=0).clip(1e-9)).max(axis=1), count)]
    listed = set(rows.tolist()).intersection(latest)
    chosen = dict.fromkeys([*latest[:LATEST], *sorted(listed), *likeliest.tolist()])
    return list(chosen)[: count + len(listed)]


def _without(
    rescorer: Rescorer,
    requests: list[Request],
    left_out: list[list[int]],
    rows: Ints,
    counts: Counts,
) -> list[Floats]:
    """For each request, [1 + left out, rows]: its own scores, then those without each item."""

    def trials(request: Request, items: list[int]) -> Iterator[Request]:
        history = request.history
        for item in (-1, *items):
            changed = history._replace(weights=history.weights * (history.items != item))
            yield Request(changed, request.eligible, request.k, NO_ROWS, request.repeats)

    sizes = np.array([1 + len(items) for items in left_out])
    owners = np.arange(len(requests)).repeat(sizes)
    step = EVENTS_AT_ONCE // (1 + max(len(request.history.items) for request in requests)) + 1
    batches = batched(chain.from_iterable(map(trials, requests, left_out, strict=True)), step)
    scores = [
        rescorer.scores(some, own, rows[own], counts)
        for some, own in zip(batches, np.split(owners, range(step, len(owners), step)), strict=True)
    ]
    return np.split(np.concatenate(scores), offsets(sizes)[1:-1])


def _live_pairs(ranker: Ranker, requests: list[Request], counts: Counts) -> list[Pairs]:
    """Each request's latest items, with those that the crowd picked after or bought with them."""
    pairs = [set[tuple[int, int]]() for _ in requests]
    latest = Batch.of([request.history for request in requests]).latest
    for table in ranker.mixture.tables(counts) if ranker.mixture and counts.is_live else ():
        lines = table.lines(latest)
        is_live = table.values[lines][..., :: table.values.shape[2] // 2].any(axis=3)
        owners, back, _ = is_live.nonzero()
        ends = latest[owners, back].tolist(), table.targets[lines][is_live].tolist()
        for owner, source, target in zip(owners.tolist(), *ends, strict=True):
            pairs[owner].add((source, target))
    return pairs
