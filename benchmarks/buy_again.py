"""Buy-again's order on Online Retail, beside plain frequency and recency.

Each of a period's orders that repeats an item is a question: its customer's earlier purchases are
ranked at the order's time. Run it with `python -m benchmarks.buy_again`.
"""

from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.datasets import retail
from nextpick.arrays import Floats, Ints, best_first, totals
from nextpick.data.history import History
from nextpick.ranking.repurchase import DAY, SAME_OCCASION, repurchase_scores
from nextpick.retrieval.scan import Ranked

PERIODS = {"validation": (104, 14), "test": (14, 0)}
"""In days before the log's end."""
DISCOUNTS = 1 / np.log2(np.arange(10) + 2)


def _counts(past: History) -> tuple[Ints, Floats, Floats]:
    """The distinct items, the number of days on which each was bought, and the last time."""
    days = np.unique(np.stack([past.items, past.times // DAY]).astype(np.int64), axis=1)
    rows, counts = totals(days[0], np.ones(days.shape[1]))
    last = np.zeros(len(rows))
    last[rows.searchsorted(past.items)] = past.times
    return rows, counts, last


def frequency(past: History, now: float) -> Ranked:
    """Ties go to the later purchase."""
    rows, counts, last = _counts(past)
    return rows, counts + last / now


def recency(past: History, now: float) -> Ranked:
    """Ties go to the more frequent item."""
    rows, counts, last = _counts(past)
    return rows, last + counts / 1000


def questions(start: float, end: float) -> Iterator[tuple[History, float, Ints]]:
    """A customer's past, the time of their next order, and the items of it that are repeats."""
    histories, pause = retail().histories, SAME_OCCASION * DAY
    for history in map(histories.__getitem__, range(len(histories))):
        for first in (np.flatnonzero(np.diff(history.times) > pause) + 1).tolist():
            if start < (now := history.times[first]) <= end:
                order = history.items[first : history.times.searchsorted(now + pause)]
                if len(repeats := np.intersect1d(history.items[:first], order)):
                    yield history.at(slice(first)), now, repeats


def ndcg(ranked: Ranked, targets: Ints) -> float:
    hits = np.isin(ranked[0][best_first(ranked[1], len(DISCOUNTS))], targets)
    return float(hits @ DISCOUNTS[: len(hits)] / DISCOUNTS[: len(targets)].sum())


def main() -> None:
    orders: dict[str, Callable[[History, float], Ranked]]
    orders = {"buy-again": repurchase_scores, "frequency": frequency, "recency": recency}
    for period, days in PERIODS.items():
        asked = list(questions(*(retail().time.max() - DAY * np.array(days))))
        marks = np.array([[ndcg(f(*q[:2]), q[2]) for q in asked] for f in orders.values()])
        print(f"{period}: {len(asked):,} orders, nDCG@10, and buy-again's lead with its 95% margin")
        for name, own in zip(orders, marks, strict=True):
            lead = marks[0] - own
            margin = 1.96 * lead.std() / len(lead) ** 0.5
            print(f"  {name:10} {own.mean():.3f}  {lead.mean():+.3f} ± {margin:.3f}")


if __name__ == "__main__":
    main()
