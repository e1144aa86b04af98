"""What GMF, MLP and NeuMF share (He et al., 2017): one scorer, and one way to train."""

from abc import abstractmethod

import numpy as np
from scipy import sparse

from nextpick.arrays import Floats, offsets
from nextpick.scorers.base import Scorer
from nextpick.scorers.ncf import NcfScorer, Weights
from nextpick_training.engine.trainer import Schedule
from nextpick_training.models.papers.pointwise import Network, PointwiseModel
from nextpick_training.models.papers.sampling import Pairs


class NcfNetwork(Network):
    @abstractmethod
    def weights(self) -> Weights:
        """The network's arrays, guests included."""

    def scorer(self, pairs: Pairs) -> Scorer:
        weights = self.weights()
        average, tastes = _tastes(weights.users, pairs)
        known = weights.users[: pairs.known_users]
        return NcfScorer.of(weights._replace(users=known), average, tastes)


class NcfModel(PointwiseModel):
    @property
    def factors(self) -> int:
        return self.settings.dim or (64 if self.settings.preset == "paper" else 32)

    @property
    def scarcity(self) -> float:
        """How small the log is: 1 from a million pairs up, rising to 2 for a sixteenth of that."""
        return float(np.clip((10**6 / len(self.pairs)) ** 0.25, 1, 2))

    def plan(self, *, tower: bool) -> Schedule:
        """The schedule: shorter with a tower, which overfits, and stronger on a small log."""
        scarcity = self.scarcity
        epochs = 20 if self.settings.preset == "paper" and not tower else 12
        return Schedule(
            epochs=round(epochs * scarcity),
            learning_rate=0.005 * scarcity,
            weight_decay=0.15 * scarcity**2,
            patience=3,
            validate_every=4,
            tolerance=0.03,
            anneal=True,
            mixed_precision=True,
        )


def _tastes(users: Floats, pairs: Pairs) -> tuple[Floats, Floats]:
    """The average user's vector, and [items, width]: how each item's users differ from it.

    Someone who picked few items says more about each of them, and so weighs more.
    """
    rows, items = pairs.users.cpu().numpy(), pairs.items.cpu().numpy()
    counts = np.bincount(rows, minlength=pairs.n_users)
    shares = (pairs.targets.cpu().numpy() / counts[rows]).astype(np.float32)
    likers = sparse.csc_array((shares, items, offsets(counts)), (pairs.n_items, pairs.n_users))
    average = users[counts > 0].mean(axis=0)
    tastes = likers @ (users - average) / (likers.sum(axis=1)[:, None] + 1e-3)
    return average, tastes.astype(np.float32)
