"""The interface between a model and the training recipe."""

from abc import ABC, abstractmethod

from nextpick.scorers.base import Scorer
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import Split
from nextpick_training.engine.trainer import Trainer
from nextpick_training.settings import Settings


class Model(ABC):
    """A trainable model. The recipe calls `fit`, `retune` and `refit`, once each."""

    def __init__(self, settings: Settings, trainer: Trainer) -> None:
        self.settings = settings
        self.trainer = trainer

    @abstractmethod
    def fit(self, split: Split) -> Scorer:
        """Learn from the past, and return the scorer of personal lists.

        The future, which may hold no targets, sets only the stopping point and the blend.
        """

    def retune(self, split: Split) -> None:  # noqa: B027
        """Fit whatever else needs validation events, now that all of the future may serve."""

    @abstractmethod
    def refit(self, log: Interactions) -> dict[str, Scorer]:
        """Learn the whole log, and return the "personal", "similar" and any "together" scorer."""
