"""Warm starts: when a training may carry on from the served model."""

from typing import NamedTuple

from nextpick.data.owners import Owners
from nextpick_training.data.interactions import Interactions


class Lineage(NamedTuple):
    """How a model descends from the last training from scratch."""

    rounds: int
    """The warm trainings since."""
    events: int
    """The size of that training's log."""
    erasures: int
    """How many erasures it knew of."""

    @classmethod
    def start(cls, log: Interactions, owners: Owners) -> Lineage:
        return cls(0, len(log), sum(map(len, owners.erasures.values())))
