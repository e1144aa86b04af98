"""Leave-one-out explanations: how far an item's score falls without each history item."""

from dataclasses import replace

import numpy as np

from nextpick.arrays import NO_ROWS, Ints
from nextpick.data.catalogue import Catalogue
from nextpick.queries import Pick
from nextpick.retrieval.retriever import Retriever
from nextpick.retrieval.scan import Request

MAX_CANDIDATES = 64
"""How many of the latest distinct liked items are left out, one at a time."""
REASONS = 3
EVENTS_AT_ONCE = 1 << 21
"""A cap on the total length of the histories that are scored in one batch."""


def reasons(retriever: Retriever, request: Request, rows: Ints) -> list[list[tuple[int, float]]]:
    """For each of `rows`, the history rows that raise it most, and by how much."""
    history = request.history
    liked = history.items[history.weights > 0]
    candidates = list(dict.fromkeys(liked[::-1][: 16 * MAX_CANDIDATES].tolist()))[:MAX_CANDIDATES]

    def without(candidate: int) -> Request:
        weights = history.weights * (history.items != candidate)
        return replace(request, history=history._replace(weights=weights), excluded=NO_ROWS)

    # Leaving out row -1 changes nothing, so the first trial gives the full scores.
    trials, step = [-1, *candidates], max(EVENTS_AT_ONCE // max(len(history.items), 1), 1)
    batches = (list(map(without, trials[i : i + step])) for i in range(0, len(trials), step))
    scores = np.concatenate([retriever.score(batch, rows) for batch in batches])
    drops = (scores[0] - scores[1:]).T.astype(float).round(5)
    return [
        [(candidates[i], float(drop[i])) for i in np.argsort(-drop)[:REASONS] if drop[i] > 0]
        for drop in drops
    ]


def explain(
    picks: list[Pick], found: list[list[tuple[int, float]]], named: list[str], catalogue: Catalogue
) -> None:
    """Give each pick its reasons. A proxy is shown as the `named` item that it stood for."""
    picked = {catalogue.source(row): row for row in map(catalogue.row, named)}
    for pick, own in zip(picks, found, strict=True):
        labels = [(*catalogue.label(picked.get(row, row)), drop) for row, drop in own]
        pick["reasons"] = [{"item": i, "title": title, "contribution": c} for i, title, c in labels]
