"""Fitting the reranker, and deciding whether a model gets one."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from nextpick.arrays import nested
from nextpick.ranking.features import Features
from nextpick.ranking.reranker import Reranker
from nextpick.scorers.base import Scorer
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import Split
from nextpick_training.engine.trainer import Schedule, Trainer
from nextpick_training.models.reranker.examples import REPORTED, Examples, collect
from nextpick_training.models.reranker.network import RerankerNetwork
from nextpick_training.models.reranker.statistics import features_of, text_vectors
from nextpick_training.settings import Settings

FEWEST_EXAMPLES = 400
"""For each half of the held-out users."""
STEPS, MOST_EPOCHS = 400, 10
LEARNING_RATE, WEIGHT_DECAY = 0.01, 0.05


class Reranking:
    """The recipe calls `fit`, then `refit`. It is small work, so it stays on one CPU."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings.model_copy(update={"device": "cpu"})
        self._network: RerankerNetwork | None = None

    def fit(self, split: Split, scorers: Mapping[str, Scorer]) -> Reranker | None:
        """Learn from all but the reported half of the future, and keep it if it gains there."""
        is_small = len(split.future) < 2 * FEWEST_EXAMPLES
        if scorers["personal"].published or split.method == "random" or is_small:
            return None
        self._text, self._dated = text_vectors(split.past), split.method == "future"
        features = features_of(split.past, self._text, self._dated)
        if not (examples := collect(split, scorers, features, self._text)):
            return None
        reported = examples.origins == REPORTED
        if min(reported.sum().item(), (~reported).sum().item()) < FEWEST_EXAMPLES:
            return None
        self._trainer = Trainer(self._settings)
        network = RerankerNetwork(examples, (~reported).nonzero()[:, 0])
        self._train("Reranker", network, 1)
        if not _gains(network, examples, reported.nonzero()[:, 0]):
            return None
        self._network = network
        return _served(network, features)

    def refit(self, log: Interactions) -> Reranker | None:
        """Carry on with the reported half too, and take the statistics of the whole log."""
        if not (network := self._network):
            return None
        network.chosen = torch.arange(len(network.examples.origins))
        self._train("Reranker, all held-out users", network, 1 / 2)
        return _served(network, features_of(log, self._text, self._dated))

    def _train(self, stage: str, network: RerankerNetwork, share: float) -> None:
        epochs = int(np.clip(round(share * STEPS / network.steps()), 1, share * MOST_EPOCHS))
        schedule = Schedule(epochs, share * LEARNING_RATE, WEIGHT_DECAY, anneal=True)
        self._trainer.fit(stage, network, schedule)


def _served(network: RerankerNetwork, features: Features) -> Reranker:
    return Reranker({**network.export(), **nested("features", features.arrays)})


@torch.no_grad()
def _gains(network: RerankerNetwork, examples: Examples, places: Tensor) -> bool:
    """Whether nDCG@10 is higher with the reranker, by more than its standard error."""

    def ndcg(scores: Tensor, batch: Examples) -> Tensor:
        return batch.gains.gather(1, scores.topk(10).indices) @ (1 / torch.arange(2, 12).log2())

    batches = map(examples.at, places.split(1024))
    gaps = torch.cat([ndcg(network.scores(b), b) - ndcg(b.plain, b) for b in batches])
    return bool(gaps.mean() > gaps.std() / len(gaps) ** 0.5)
