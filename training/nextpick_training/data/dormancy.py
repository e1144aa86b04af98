"""Dormant items: those that have stopped selling, and bare codes that no shopper picks.

They stay out of lists, unless the catalogue has them on offer or the crowd picks them.
"""

import numpy as np

from nextpick.arrays import Floats, Ints, Mask, best_first, run_starts, stable_order
from nextpick.data.events import FEWEST_USERS
from nextpick.scorers.simple import Fixed
from nextpick_training.data.interactions import Interactions

RARE_SILENCE = 0.99
"""No item has faded within a silence that this share of all picks came after at most."""
SHORTEST_SILENCE, SHORTEST_SHARE = 21 * 86400.0, 0.15
"""Nor within three weeks or, in a short log, that share of its span."""
MISSED_PICKS, PATIENCE = 10, 3
"""Past that, an item has faded once it has missed so many of its usual picks, or after so many
times that silence."""
FEWEST_LEFT = 20
"""The latest items never fade, so that the smallest shop has lists."""
NEARLY_ALL = 0.8
"""A log has titles, or prices, if this share of its picks do."""
JUDGED_PICKS = 2_000_000


def trending_scorer(log: Interactions) -> Fixed:
    """The scorer that every model has. It also carries the rows of the dormant items."""
    arrays = Fixed.of(log.popularity.trending()).arrays
    return Fixed({**arrays, "dormant": np.flatnonzero(dormant(log))})


def dormant(log: Interactions) -> Mask:
    """[items]: those that lists leave out."""
    return (faded(log) | undescribed(log)) & ~offered(log)


def offered(log: Interactions) -> Mask:
    """[items]: those that the shop's catalogue has on offer."""
    return np.array([item.get("available") is True for item in log.catalogue])


def faded(log: Interactions) -> Mask:
    """[items]: those whose silence is too long for their own pace, and for the log's."""
    rows = np.flatnonzero(log.weight > 0)
    if log.clock != "dates" or len(rows) < 2:
        return np.zeros(log.n_items, np.bool_)
    rows = rows[log.time[rows].argsort()]
    items, clock = log.item[rows], _busy_clock(log.time[rows].clip(max=log.popularity.end))
    picks, (first, last) = np.bincount(items, minlength=log.n_items), np.zeros((2, log.n_items))
    first[items[::-1]], last[items] = clock[::-1], clock
    shortest = max(_rare_silence(items, clock), min(SHORTEST_SILENCE, SHORTEST_SHARE * clock[-1]))
    missed = MISSED_PICKS * (last - first + shortest) / picks.clip(1)
    found: Mask = (picks > 0) & (clock[-1] - last > missed.clip(shortest, PATIENCE * shortest))
    found[best_first(last, FEWEST_LEFT)] = False
    return found


def undescribed(log: Interactions) -> Mask:
    """[items]: those that lack a title or a price which others have, and that few shoppers pick.

    Stock adjustments have no customer, so guests count only where they are nearly everybody.
    """
    picks = np.bincount(log.item[log.weight > 0], minlength=log.n_items)
    lacking = np.array([[not item.get(f) for f in ("title", "price")] for item in log.catalogue])
    is_usual = picks @ ~lacking > NEARLY_ALL * picks.sum()
    shoppers = log.popularity.firsts & ((log.user >= 0) | (np.mean(log.user < 0) > NEARLY_ALL))
    few = np.bincount(log.item[shoppers], minlength=log.n_items) < FEWEST_USERS
    found: Mask = few & lacking[:, is_usual].any(axis=1)
    return found


def _busy_clock(times: Floats) -> Floats:
    """Seconds since the first of ascending times, less those in which the shop stood nearly still.

    No thousandth of the picks takes over ten times as long as its usual share. So a closure, or a
    trickle of clicks years after the log's end, is no evidence against any item.
    """
    places = np.linspace(0, len(times) - 1, min(1000, len(times))).astype(int)
    usual = np.median(np.diff(times[np.linspace(0, len(times) - 1, 9).astype(int)])) * 8
    lengths = np.diff(times[places]).clip(max=10 * usual / len(places))
    clock: Floats = np.interp(np.arange(len(times)), places, np.append(0, lengths.cumsum()))
    return clock


def _rare_silence(items: Ints, clock: Floats) -> float:
    """Of the silences that the latest picks ended."""
    items, clock = items[-JUDGED_PICKS:], clock[-JUDGED_PICKS:]
    order = stable_order(items)
    silences = np.diff(clock[order])[~run_starts(items[order])[1:]]
    return float(np.quantile(silences, RARE_SILENCE)) if len(silences) else np.inf
