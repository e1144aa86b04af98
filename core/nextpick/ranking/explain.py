"""Leave-one-out explanations: how far an item's score falls without each thing that lifts it."""

from dataclasses import replace
from heapq import nlargest
from operator import itemgetter

import numpy as np

from nextpick.arrays import NO_ROWS, Floats, Ints
from nextpick.crowd.counts import Counts
from nextpick.data.catalogue import Catalogue
from nextpick.data.history import Batch
from nextpick.queries import Reason
from nextpick.ranking.ranker import Ranker
from nextpick.retrieval.scan import Request

MAX_CANDIDATES = 64
"""How many of the latest distinct liked items are left out, one at a time."""
REASONS = 3
EVENTS_AT_ONCE = 1 << 21
"""A cap on the total length of the histories that are scored in one batch."""


def reasons(
    ranker: Ranker, request: Request, rows: Ints, counts: Counts, trained: Counts, items: Catalogue
) -> list[list[Reason]]:
    """For each of `rows`, what raises it most. `trained` is `counts` without the live picks."""
    history = request.history
    liked = history.items[history.weights > 0]
    left_out = list(dict.fromkeys(liked[::-1][: 16 * MAX_CANDIDATES].tolist()))[:MAX_CANDIDATES]
    falls = _falls(ranker, request, rows, left_out, counts).T.astype(float).round(5)
    rises = np.zeros(len(rows))
    if counts.is_live:
        now, before = ranker.score([request], rows, [counts, trained.with_pairs_of(counts)])[:, 0]
        rises = ((now - before) * (counts.live_shares[counts.lines(rows)] > 0)).astype(float)
    pairs = _live_pairs(ranker, request, counts)

    def of_row(row: int, fall: Floats, rise: float) -> list[Reason]:
        found = [Reason(kind="rising", item=None, title=None, contribution=round(rise, 5))]
        for place in np.argsort(-fall)[:REASONS].tolist():
            item, title = items.label(left_out[place])
            found.append(
                Reason(kind="history", item=item, title=title, contribution=fall[place].item())
            )
            if (left_out[place], row) in pairs:
                found[-1]["kind"] = "follows"
        lifting = [reason for reason in found if reason["contribution"] > 0]
        return nlargest(REASONS, lifting, itemgetter("contribution"))

    return list(map(of_row, rows.tolist(), falls, rises.tolist(), strict=False))


def _falls(
    ranker: Ranker, request: Request, rows: Ints, left_out: list[int], counts: Counts
) -> Floats:
    """[left out, rows]."""
    history = request.history

    def without(item: int) -> Request:
        weights = history.weights * (history.items != item)
        return replace(request, history=history._replace(weights=weights), excluded=NO_ROWS)

    falls, step = [np.zeros((0, len(rows)))], max(EVENTS_AT_ONCE // max(len(history.items), 1), 1)
    for start in range(0, len(left_out), step):
        trials = [request, *map(without, left_out[start : start + step])]
        [scores] = ranker.score(trials, rows, [counts])
        falls.append(scores[0] - scores[1:])
    return np.concatenate(falls)


def _live_pairs(ranker: Ranker, request: Request, counts: Counts) -> set[tuple[int, int]]:
    """The latest items, each with those that the crowd has picked after it or bought with it."""
    latest = Batch.of([request.history]).latest
    return {
        (source, target)
        for table in (ranker.mixture.tables(counts) if ranker.mixture and counts.is_live else ())
        for source, line in zip(latest[0].tolist(), table.lines(latest)[0], strict=True)
        for target in table.targets[
            line, table.values[line].reshape(len(table.targets[line]), 2, -1)[..., 0].any(axis=1)
        ].tolist()
    }
