"""How likely a user is to buy each of their past purchases next. Times are in days.

    score = log sum_j 1 / (1 + age_j / HORIZON)           how often it was bought, and how lately
          + EARLY r log min(x + SLACK, 1)                 it is not due yet
          - LATE log max(x / 2, 1)                        it has probably been given up

x is the time since the last purchase, over the mean gap between purchases. The regularity r runs
from 0 to 1: it grows with the number of gaps, and falls with their relative variance.
"""

import math

import numpy as np

from nextpick.arrays import Floats, Ints, stable_order
from nextpick.data.history import History
from nextpick.kernels import Kernel, Rows, Times
from nextpick.retrieval.scan import Ranked

DAY = 86400.0
HORIZON, EARLY, SLACK, LATE = 120.0, 1.5, 0.1, 0.2
USUAL_GAP = 60.0
"""For an item that was bought once."""
SAME_OCCASION = 0.5
"""Purchases of an item that are no further apart count as one."""


def repurchase_scores(purchases: History, now: float) -> Ranked:
    """The distinct rows of the purchases, and their scores."""
    order = stable_order(purchases.items)
    ages = np.maximum(now - purchases.times[order], 0, dtype=float) / DAY
    return _scores(purchases.items[order].astype(np.int32), ages)


@Kernel
def _scores(items: Rows, ages: Times) -> tuple[Ints, Floats]:
    """Each item's purchases are together, oldest first."""
    rows, scores = np.empty(len(items), np.int32), np.empty(len(items), np.float64)
    count = event = 0
    while event < len(items):
        row, first, last = items[event], ages[event], ages[event]
        rate, gaps, squares = 1 / (1 + last / HORIZON), 0, 0.0
        while event < len(items) and items[event] == row:
            gap = last - ages[event]
            if gap > SAME_OCCASION:
                last, gaps, squares = ages[event], gaps + 1, squares + gap * gap
                rate += 1 / (1 + last / HORIZON)
            event += 1
        mean = (first - last) / gaps if gaps else USUAL_GAP
        variance = squares / (gaps * mean * mean) - 1 if gaps else 0.0
        regularity = (gaps * gaps + 0.5) / (gaps * gaps + 6) / (1 + 10 * variance)
        early = EARLY * regularity * math.log(min(last / mean + SLACK, 1))
        late = LATE * math.log(max(last / mean / 2, 1))
        rows[count], scores[count] = row, math.log(rate) + early - late
        count += 1
    return rows[:count], scores[:count]
