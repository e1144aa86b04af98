"""Fitting the reranker, and deciding whether a model gets one."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from nextpick.arrays import Arrays, nested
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
"""To learn from, and to judge by."""
STEPS, MOST_EPOCHS = 800, 10
LEARNING_RATE, WEIGHT_DECAY = 0.01, 0.05


class Reranking:
    """The reranker's training: `fit`, then `refit`. It is small, so it stays on one CPU.

    It trains a network for requests between visits and one for those within a visit. If only one
    kind has enough examples, its network serves both.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings.model_copy(update={"device": "cpu"})
        self._networks: dict[str, RerankerNetwork] = {}

    def fit(self, split: Split, scorers: Mapping[str, Scorer]) -> Reranker | None:
        """Learn from all but the reported half of the future. None, unless it gains on that."""
        likings = min(np.count_nonzero(log.weight) for log in (split.past, split.future))
        is_small = likings < 2 * FEWEST_EXAMPLES
        if scorers["personal"].published or split.method == "random" or is_small:
            return None
        text, self._dated = text_vectors(split.past), split.method == "future"
        features = features_of(split.past, text, self._dated)
        self._trainer, gaps = Trainer(self._settings), [torch.zeros(0)]
        for name, examples in collect(split, scorers, features, text).items():
            if (examples.origins != REPORTED).sum() >= FEWEST_EXAMPLES:
                network = self._networks[name] = RerankerNetwork(examples)
                self._train(f"Reranker, {name}", network, 1)
                gaps += _gains(network)
        gains = torch.cat(gaps)
        if len(gains) < FEWEST_EXAMPLES or gains.mean() <= 2 * gains.std() / len(gains) ** 0.5:
            self._networks.clear()
        return _served(self._weights(), features) if self._networks else None

    def refit(self) -> Arrays:
        """Carry on with the reported half too. The result is for `carried_over`."""
        for name, network in self._networks.items():
            network.chosen = torch.arange(len(network.examples.origins))
            self._train(f"Reranker, {name}, all users", network, 1 / 2)
        return (
            {**self._weights(), "features.dated": np.array([self._dated])} if self._networks else {}
        )

    def _train(self, stage: str, network: RerankerNetwork, share: float) -> None:
        epochs = int(np.clip(round(share * STEPS / network.steps()), 1, share * MOST_EPOCHS))
        schedule = Schedule(epochs, share * LEARNING_RATE, WEIGHT_DECAY, anneal=True)
        self._trainer.fit(stage, network, schedule)

    def _weights(self) -> Arrays:
        exported = [network.export() for network in self._networks.values()]
        return {name: np.stack([exported[0][name], exported[-1][name]]) for name in exported[0]}


def carried_over(reranker: Arrays, log: Interactions) -> Reranker | None:
    """A reranker's weights, if it has any, with the statistics of another log."""
    if not reranker:
        return None
    return _served(reranker, features_of(log, text_vectors(log), reranker["features.dated"].item()))


def _served(weights: Arrays, features: Features) -> Reranker:
    return Reranker({**weights, **nested("features", features.arrays)})


@torch.no_grad()
def _gains(network: RerankerNetwork) -> list[Tensor]:
    """How much the network adds to the nDCG@10 of each of the reported half's requests."""

    def ndcg(scores: Tensor, batch: Examples) -> Tensor:
        return batch.gains.gather(1, scores.topk(10).indices) @ (1 / torch.arange(2, 12).log2())

    places = (network.examples.origins == REPORTED).nonzero()[:, 0]
    batches = map(network.examples.at, torch.split(places, 1024))
    return [ndcg(network.scores(batch), batch) - ndcg(batch.plain, batch) for batch in batches]
