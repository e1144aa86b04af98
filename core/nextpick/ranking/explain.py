"""Why an item is in a list: score it again without each history item, and see how far it falls."""

from dataclasses import replace

import numpy as np

from nextpick.arrays import NO_ROWS, Ints
from nextpick.data.catalogue import Catalogue
from nextpick.queries import Personal, Pick, Query, Similar
from nextpick.retrieval.retriever import Retriever
from nextpick.retrieval.scan import Request

SUSPECTS = 64
"""How many of the latest distinct history items are tried."""
REASONS = 3
EVENTS_AT_ONCE = 1 << 21


def reasons(retriever: Retriever, request: Request, rows: Ints) -> list[list[tuple[int, float]]]:
    """For each of `rows`, the history rows that raise it most, and by how much."""
    history = request.history
    liked = history.items[history.weights > 0]
    suspects = list(dict.fromkeys(liked[::-1][: 16 * SUSPECTS].tolist()))[:SUSPECTS]

    def without(suspect: int) -> Request:
        weights = history.weights * (history.items != suspect)
        return replace(request, history=history._replace(weights=weights), excluded=NO_ROWS)

    trials, step = [-1, *suspects], max(EVENTS_AT_ONCE // max(len(history.items), 1), 1)
    batches = (list(map(without, trials[i : i + step])) for i in range(0, len(trials), step))
    scores = np.concatenate([retriever.score(batch, rows) for batch in batches])
    drops = (scores[0] - scores[1:]).T.astype(float).round(5)
    return [
        [(suspects[i], float(drop[i])) for i in np.argsort(-drop)[:REASONS] if drop[i] > 0]
        for drop in drops
    ]


def explain(
    picks: list[Pick], found: list[list[tuple[int, float]]], query: Query, catalogue: Catalogue
) -> None:
    """Give each pick its reasons. A proxy is named as the added item that it stood for."""
    if isinstance(query, Personal):
        named = [*(event.item for event in query.events), *query.session]
    else:
        named = [query.item] if isinstance(query, Similar) else list(query.items)
    picked = {catalogue.source(row): row for row in map(catalogue.row, named)}
    for pick, own in zip(picks, found, strict=True):
        labels = [(*catalogue.label(picked.get(row, row)), drop) for row, drop in own]
        pick["reasons"] = [{"item": i, "title": title, "contribution": c} for i, title, c in labels]
