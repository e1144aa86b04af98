"""The default model's time features: the recency of events, and the trend of items."""

import numpy as np
from numpy.typing import ArrayLike

from nextpick.arrays import Floats, Ints
from nextpick_training.data.interactions import Interactions
from nextpick_training.models.default.hyperparameters import Hyperparameters

TREND_HALF_LIVES = (0.3, 1.0, 4.0, np.inf)
"""The trend's half-lives, as multiples of the log's own. The network trains with the second."""
TABLE_CELLS = 1 << 25


def recency(log: Interactions, hparams: Hyperparameters) -> Floats:
    """[events]: each one's sample weight, 1 for the latest."""
    return log.popularity.decay(hparams.memory * log.popularity.span)


def trend_count(hparams: Hyperparameters) -> int:
    return len(TREND_HALF_LIVES) if hparams.trend else 1


def trends(log: Interactions, hparams: Hyperparameters) -> Floats:
    """[items, trends]: log popularity at the end of the log, at each half-life."""
    popularity, weights = log.popularity, _size_discount(log)
    multiples = TREND_HALF_LIVES[-trend_count(hparams) :]
    return _centred_log([popularity.users(k * popularity.half_life, weights) for k in multiples]).T


def past_trends(log: Interactions, hparams: Hyperparameters) -> tuple[Ints, Floats]:
    """Each event's period, and [periods, items] log popularity as each period began."""
    if not hparams.trend:
        return np.zeros(len(log), np.int16), trends(log, hparams).T
    half_lives = log.popularity.span / log.popularity.half_life
    count = int(np.clip(min(half_lives, TABLE_CELLS / log.n_items), 2, 256))
    periods, counts = log.popularity.by_period(count, _size_discount(log))
    return periods.astype(np.int16), _centred_log(counts)


def _size_discount(log: Interactions) -> Floats:
    """[events]: each one's weight in a count. A line of a huge order counts for less."""
    by_order = np.bincount(log.order + 1).clip(1).astype(np.float32) ** -0.5
    by_order[0] = 1
    discount = by_order[log.order + 1]
    counted = discount[log.popularity.firsts]
    shares: Floats = discount / (counted.mean() if len(counted) else 1)
    return shares


def _centred_log(counts: ArrayLike) -> Floats:
    logs: Floats = np.log1p(np.asarray(counts), dtype=np.float32)
    logs -= logs.mean(axis=-1, keepdims=True)
    return logs
