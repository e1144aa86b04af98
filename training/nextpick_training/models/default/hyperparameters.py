"""The default model's settings. They follow from the kind of log, never from which log it is."""

from dataclasses import dataclass, replace

import numpy as np

from nextpick_training.data.interactions import Interactions

HALF_LIVES = (0.6, 3.0, 15.0, 100.0, 3000.0)
"""In ticks. The last outlasts a training window, so only the links and repeats use it."""


@dataclass(frozen=True)
class Design:
    ordered: bool
    """Whether to predict what comes next. If not, any part of a history predicts the rest."""
    dim: int = 128
    hidden: int = 0
    """The width of the MLP on the context, if any."""
    radius: float = 0.0
    """If not 0, queries have this length and items length 1."""
    dropout: float = 0.3
    weight_decay: float = 0.5
    learning_rate: float = 0.006
    epochs: int = 40
    margin: float = 0.015
    """An epoch that gains a smaller share than this counts as no gain."""
    batch_size: int = 4096
    """Events in each step."""
    negatives: int = 768
    window: int = 192
    """The longest run of events in one example."""
    cuts: float = 1 / 8
    """How many predictions a window gives for each of its events."""
    short_contexts: bool = False
    """Without order: whether to favour contexts of a few items, as carts are."""
    pause_ticks: float = 0.0
    order_ticks: float = 0.0
    """How far the clock moves when an order is closed."""
    trend: bool = False
    """Whether the network is told what was popular at each example's time."""
    memory: float = np.inf
    """The half-life of an event's say in training, as a share of the log's span."""
    length_discount: float = 0.0
    """An event's say is divided by its history's length to this power."""
    visit_from: int = 1
    """From this many fresh events on, a history is scored with the blend for visits."""
    link_reach: int = 0
    """If not 0, items are linked by lying this few events apart, and not by regression."""
    link_ridge: float = 30.0
    link_discount: float = 0.25
    link_candidates: int = 64
    links: int = 32

    @property
    def half_lives(self) -> tuple[float, ...]:
        return HALF_LIVES if self.ordered else (np.inf,)

    @property
    def context_half_lives(self) -> tuple[float, ...]:
        return HALF_LIVES[:-1] if self.ordered else (np.inf,)


SETS = Design(ordered=False, learning_rate=0.01, margin=0.0, window=256, cuts=1 / 16)
ORDERS = Design(ordered=True, dim=64, order_ticks=10.0, links=16)
CLICKS = Design(
    ordered=True,
    hidden=128,
    radius=12.0,
    dropout=0.1,
    weight_decay=0.2,
    learning_rate=0.01,
    window=128,
    cuts=1 / 2,
    links=16,
)
CARTS = replace(
    SETS,
    window=64,
    cuts=1 / 8,
    short_contexts=True,
    length_discount=0.5,
    margin=0.015,
    visit_from=2,
    link_reach=5,
)


def personal_design(log: Interactions, trend: bool) -> Design:
    if log.clock == "none":
        return SETS
    design = ORDERS if np.mean(log.order >= 0) > 0.5 else CLICKS
    if log.clock == "dates":
        design = replace(design, pause_ticks=2.0)
    return replace(design, trend=True, memory=1 / 3) if trend else design


def cart_design(trend: bool) -> Design:
    return replace(CARTS, trend=True, memory=1 / 5) if trend else CARTS
