"""Why an item is in a list: score it again without each history item, and see how far it falls."""

from dataclasses import replace

import numpy as np

from nextpick.arrays import Ints
from nextpick.ranking import Ranker
from nextpick.scoring import Ask

SUSPECTS = 64
"""How many of the latest distinct history items are tried."""
REASONS = 3


def reasons(ranker: Ranker, ask: Ask, rows: Ints) -> list[list[tuple[int, float]]]:
    """For each of `rows`, the history rows that lift it most, and by how much."""
    history = ask.history
    liked = history.items[history.weights > 0]
    suspects = list(dict.fromkeys(liked[::-1][: 16 * SUSPECTS].tolist()))[:SUSPECTS]
    without = [
        replace(ask, history=history._replace(weights=history.weights * (history.items != suspect)))
        for suspect in suspects
    ]
    scores = ranker.score([ask, *without], rows)
    drops = (scores[0] - scores[1:]).T.astype(float).round(5)
    return [
        [(suspects[i], float(drop[i])) for i in np.argsort(-drop)[:REASONS] if drop[i] > 0]
        for drop in drops
    ]
