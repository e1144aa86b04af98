"""What is popular now: the list for a visitor of whom nothing is known."""

import numpy as np

from nextpick.arrays import Floats
from nextpick.scorers.simple import Fixed
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import DAY

LONGEST_HALF_LIFE = 7 * DAY
HALF_LIVES_IN_A_LOG = 10
"""A log shorter than ten weeks gets a half-life of a tenth of its span."""
FEWEST_RECENT_EVENTS = 1000
"""A quiet log gets a half-life long enough to hold this many events."""
FLOOR = 0.01
"""Added to each count, so that an item with no events has a finite score."""


def trending(log: Interactions, half_life_days: float | None = None) -> Fixed:
    """score = log(the item's weighted events, each halved for every half-life of its age).

    Without dates, events do not age. By default the half-life is one that suits the log.
    """
    half_life = half_life_days * DAY if half_life_days else suitable_half_life(log)
    counts = np.bincount(log.item, log.weight * decay(log, half_life), log.n_items)
    ever = np.bincount(log.item, log.weight, log.n_items)
    return Fixed.of(np.log(counts + FLOOR * (1 + ever / max(ever.max(), 1))))


def decay(log: Interactions, half_life: float) -> Floats:
    """[events]: 1 at the end of the log, and half as much for each `half_life` before that."""
    if log.clock != "dates" or not len(log):
        return np.ones(len(log))
    return halved(end_of(log) - log.time, half_life)


def halved(ages: Floats, half_life: float) -> Floats:
    """A negative age counts as none."""
    shares: Floats = np.exp2(-ages.clip(0) / half_life)
    return shares


def end_of(log: Interactions) -> float:
    """The latest time but for the last thousandth of the events, which may be misdated."""
    return float(np.quantile(log.time, 0.999, method="higher"))


def suitable_half_life(log: Interactions) -> float:
    if log.clock != "dates" or not len(log):
        return np.inf
    recent = max(1 - FEWEST_RECENT_EVENTS / len(log), 0)
    span, quiet = end_of(log) - np.quantile(log.time, [0, recent])
    return float(max(min(span / HALF_LIVES_IN_A_LOG, LONGEST_HALF_LIFE), quiet, 1))
