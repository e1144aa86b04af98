"""How likely a user is to buy each of their past purchases next."""

import numpy as np

from nextpick.arrays import totals
from nextpick.data.history import History
from nextpick.retrieval.scan import Ranked

DAY = 86400.0


def repurchase_scores(purchases: History, now: float) -> Ranked:
    rows, counts = totals(purchases.items, 1 / (1 + (now - purchases.times) / (60 * DAY)))
    return rows, np.log(counts)
