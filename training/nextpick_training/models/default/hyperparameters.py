"""The default model's hyperparameters. They follow from the kind of log, never from which log."""

from dataclasses import dataclass, replace

import numpy as np

from nextpick.arrays import Floats
from nextpick.data.events import CLICK, PURCHASE
from nextpick_training.data.interactions import Interactions


@dataclass(frozen=True)
class Hyperparameters:
    ordered: bool
    """Whether to predict what comes next. If not, any part of a history predicts the rest."""
    half_lives: tuple[float, ...] = (np.inf,)
    """A history's time scales, in events. Of several, the last is too long for the network."""
    dim: int = 128
    hidden: int = 0
    """The width of the MLP on the context, if any."""
    radius: float = 0.0
    """The length of a query, with items of length 1. At 0, neither is normalised."""
    dropout: float = 0.3
    weight_decay: float = 0.5
    learning_rate: float = 0.006
    beta2: float = 0.999
    passes: int = 6
    """The epochs that suit a log of middling size. A tiny one gets more, and a large one fewer."""
    most_steps: int = 4000
    """A log with more in one epoch still gets that epoch."""
    epochs: int = 40
    """The most, whatever the log."""
    batch_size: int = 4096
    """Events in each step."""
    negatives: int = 768
    window: int = 192
    """The longest run of events in one example."""
    positions: float = 1 / 8
    """A window's prediction positions, as a share of its events."""
    coverage: float = np.inf
    """An epoch takes a window with a probability of this times its events' mean sample weight."""
    short_contexts: bool = False
    """Without order: whether to favour contexts of a few items, as carts are."""
    unit: float = CLICK
    """The weight of the log's usual event: a click's, or a purchase's."""
    pause_age: float = 0.0
    """The age, in events, that a pause adds for each unit of log(1 + its hours)."""
    order_age: float = 0.0
    """The age, in events, that a history gains when an order is completed."""
    trend: bool = False
    """Whether the network is told what was popular at each example's time."""
    memory: float = np.inf
    """The half-life of an event's sample weight, as a share of the log's span."""
    length_discount: float = 0.0
    """The power of its history's length by which an event's sample weight is divided."""
    visit_from: int = 1
    """The fresh events from which a history is scored with the in-session blend."""
    pair_distance: int = 0
    """The distance within which items co-occur. At 0, item-item weights come from regression."""
    ridge: float = 30.0
    """That regression's L2 penalty."""
    row_discount: float = 0.25
    """The power of its length by which a history's row is divided in that regression."""
    candidates: int = 64
    """How many of its nearest items each item is regressed on."""
    neighbours: int = 32
    """How many item-item weights each item keeps."""

    @property
    def context_half_lives(self) -> tuple[float, ...]:
        return self.half_lives[:-1] or self.half_lives


SETS = Hyperparameters(ordered=False, learning_rate=0.01, passes=20, window=256, positions=1 / 16)
ORDERS = Hyperparameters(
    ordered=True,
    half_lives=(0.6, 3.0, 15.0, 100.0, 3000.0),
    dim=64,
    dropout=0.1,
    window=96,
    coverage=2.0,
    order_age=30.0,
    ridge=100.0,
    neighbours=16,
)
CLICKS = Hyperparameters(
    ordered=True,
    half_lives=(0.35, 1.5, 7.0, 50.0, 3000.0),
    dim=64,
    hidden=128,
    radius=12.0,
    dropout=0.0,
    weight_decay=0.2,
    learning_rate=0.01,
    beta2=0.98,
    passes=10,
    most_steps=2600,
    window=128,
    positions=1 / 2,
    neighbours=16,
)
CARTS = replace(
    SETS,
    dropout=0.0,
    passes=3,
    window=64,
    positions=1 / 8,
    coverage=0.7,
    short_contexts=True,
    length_discount=0.5,
    visit_from=2,
    pair_distance=5,
    neighbours=64,
)


def personal_hparams(log: Interactions, trend: bool) -> Hyperparameters:
    hparams = SETS if log.clock == "none" else ORDERS if np.mean(log.order >= 0) > 0.5 else CLICKS
    hparams = replace(
        hparams, unit=_unit(log.weight), pause_age=2.0 if log.clock == "dates" else 0.0
    )
    return replace(hparams, trend=True, memory=1 / 3) if trend else hparams


def cart_hparams(weights: Floats, trend: bool) -> Hyperparameters:
    hparams = replace(CARTS, unit=_unit(weights))
    return replace(hparams, trend=True, memory=1 / 5) if trend else hparams


def _unit(weights: Floats) -> float:
    purchases, likings = np.count_nonzero(weights >= PURCHASE), np.count_nonzero(weights)
    return PURCHASE if 2 * purchases > likings else CLICK
