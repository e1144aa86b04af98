"""What the dates of a log say: which events are recent, and which items were popular when."""

import numpy as np
from numpy.typing import ArrayLike

from nextpick.arrays import Floats, Ints
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.popularity import decay, end_of, suitable_half_life
from nextpick_training.models.default.hyperparameters import Hyperparameters

TREND_HALF_LIVES = (0.3, 1.0, 4.0, np.inf)
"""As multiples of the one that suits the log. The network trains with the second."""
TABLE_CELLS = 1 << 25


def recency(log: Interactions, hparams: Hyperparameters) -> Floats:
    """[events]: each one's sample weight, 1 for the latest."""
    return decay(log, hparams.memory * _span(log)) if hparams.trend else np.ones(len(log))


def size_discount(log: Interactions) -> Floats:
    """[events]: each one's weight as a count. A line of a huge order counts for less."""
    sizes = np.bincount(log.order + 1)[log.order + 1]
    discount = np.where(log.order >= 0, sizes, 1) ** -0.5
    shares: Floats = discount / discount.mean()
    return shares


def trends(log: Interactions, hparams: Hyperparameters) -> Floats:
    """[items, trends]: log popularity at the end of the log, at each half-life."""
    amounts = (log.weight > 0) * size_discount(log)
    if not hparams.trend:
        return _centred_log(np.bincount(log.item, amounts, log.n_items))[:, None]
    usual = suitable_half_life(log)
    counts = [
        np.bincount(log.item, amounts * decay(log, usual * k), log.n_items)
        for k in TREND_HALF_LIVES
    ]
    return _centred_log(np.array(counts)).T


def past_trends(log: Interactions, hparams: Hyperparameters) -> tuple[Ints, Floats]:
    """Each event's period, and [periods, items] log popularity as each period began."""
    if not hparams.trend:
        return np.zeros(len(log), np.int64), trends(log, hparams).T
    span, half_life = _span(log), suitable_half_life(log)
    count = int(np.clip(min(span / half_life, TABLE_CELLS / log.n_items), 2, 256))
    periods = (count * (1 - (end_of(log) - log.time) / span)).clip(0, count - 1).astype(np.int64)
    table = np.zeros((count + 1, log.n_items), np.float32)
    amounts = (log.weight > 0) * size_discount(log)
    np.add.at(table, (periods + 1, log.item), amounts.astype(np.float32))
    for period in range(1, count):
        table[period] += table[period - 1] * 0.5 ** (span / count / half_life)
    return periods, _centred_log(table[:-1])


def _span(log: Interactions) -> float:
    return max(end_of(log) - float(np.quantile(log.time, 0.001)), 1.0)


def _centred_log(counts: ArrayLike) -> Floats:
    logs: Floats = np.log1p(counts, dtype=np.float32)
    logs -= logs.mean(axis=-1, keepdims=True)
    return logs
