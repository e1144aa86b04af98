"""The default model's parts, fitted to one log: network, item-item weights, trend and blend."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from zlib import crc32

import numpy as np

from nextpick.arrays import Arrays, nested
from nextpick.data.items import Item
from nextpick.scorers.default import Blend, DefaultScorer
from nextpick_training.data.interactions import Interactions
from nextpick_training.engine.trainer import Schedule, Trainer
from nextpick_training.evaluation.metrics import mean_ndcg
from nextpick_training.evaluation.sets import EvaluationSet
from nextpick_training.models.default.blend import fit_blend, usual_blend
from nextpick_training.models.default.hyperparameters import Hyperparameters
from nextpick_training.models.default.item_item import NO_NEIGHBOURS, fit_item_item
from nextpick_training.models.default.network import DefaultNetwork
from nextpick_training.models.default.time_features import trend_count, trends
from nextpick_training.warm import ColdStart

type ValidationSets = Mapping[tuple[bool, bool], Sequence[EvaluationSet]]
"""Validation sets for some of the blends, by (repeats, in session)."""

FEWEST_STEPS = 200
CHECKS, TOLERANCE = 3, 0.1
"""How often a network is validated, and the fall from its best that shows it to be overfitting."""
REFIT_EPOCHS, REFIT_RATE = 3, 0.6
"""How long the whole log is learned, and at what share of the learning rate."""
ENOUGH_QUERIES = 30
WARM_EPOCHS, WARM_RATE = 2, 0.5
"""A warm start's length, and its share of the learning rate."""
SERVED_HPARAMS = ("unit", "pause_age", "order_age", "visit_from", "radius")


class Ensemble:
    """It is fitted or resumed, and then refitted. It keeps no log between those calls."""

    def __init__(
        self, name: str, catalogue: Sequence[Item], hparams: Hyperparameters, trainer: Trainer
    ) -> None:
        self.name, self.hparams, self.trainer = name, hparams, trainer
        self.network, self.item_item = DefaultNetwork(catalogue, hparams), NO_NEIGHBOURS
        counts = trend_count(hparams), len(hparams.half_lives)
        self.usual = [usual_blend(*counts, repeats) for repeats in (False, True)]
        self.blends: dict[tuple[bool, bool], Blend] = {}
        rates = hparams.learning_rate, hparams.weight_decay, hparams.beta2
        self.schedule = Schedule(1, *rates, anneal=True, mixed_precision=True)
        self._design = np.array([crc32(repr(hparams).encode())])
        self._learned_until = -np.inf

    def fit(self, log: Interactions, validation: ValidationSets) -> None:
        """Train the network, and fit the item-item weights and the blends."""
        self.trends = trends(log, self.hparams)
        with self.network.learning_from(log):
            if self.network.steps():
                self._train(max([*validation[False, False], *validation[False, True]], key=_usable))
        self.item_item = fit_item_item(log, self.hparams)
        self.tune(validation)
        self.tune(validation)

    def resume(self, served: Arrays, end: float) -> None:
        """Take the weights and blends of a scorer that has learned the events up to `end`."""
        if served["training.design"] != self._design:
            raise ColdStart("the log is of another kind than the served model's")
        self.network.restore(served)
        for repeats, on in product((0, 1), repeat=2):
            parts = (np.array(served[f"blend.{name}"][repeats, on]) for name in Blend._fields)
            self.blends[bool(repeats), bool(on)] = Blend(*parts)
        rate = WARM_RATE * self.hparams.learning_rate
        self.schedule = replace(self.schedule, epochs=WARM_EPOCHS, learning_rate=rate)
        self._learned_until = end

    def tune(self, validation: ValidationSets) -> None:
        """Refit the blends, to the candidates that the current ones find."""
        scorer = self.scorer()
        for (repeats, in_session), sets in validation.items():
            if sets := [queries for queries in sets if len(queries)]:
                self.blends[repeats, in_session] = fit_blend(scorer, sets, self.usual[repeats])

    def refit(self, log: Interactions) -> DefaultScorer:
        """Carry on briefly with a longer log. The blends stay."""
        with self.network.learning_from(log, self._learned_until):
            if self.network.steps():
                self.trainer.fit(f"{self.name}, whole log", self.network, self.schedule)
        self.trends, self.item_item = trends(log, self.hparams), fit_item_item(log, self.hparams)
        return self.scorer()

    def scorer(self) -> DefaultScorer:
        blends = [[self._blend(repeats, on) for on in (False, True)] for repeats in (False, True)]
        return self._scorer(blends)

    def _train(self, queries: EvaluationSet) -> None:
        hparams, steps = self.hparams, self.network.steps()
        epochs = max(min(hparams.passes, hparams.most_steps // steps), -(-FEWEST_STEPS // steps))
        epochs = min(epochs, hparams.epochs)
        checked = len(queries) >= ENOUGH_QUERIES and epochs >= CHECKS
        every = -(-epochs // CHECKS)
        schedule = replace(
            self.schedule, epochs=epochs, patience=1, validate_every=every, tolerance=TOLERANCE
        )
        validate = (lambda: mean_ndcg(self._network_alone(), queries, 50)) if checked else None
        best = self.trainer.fit(self.name, self.network, schedule, validate)
        rate = REFIT_RATE * hparams.learning_rate
        self.schedule = replace(self.schedule, epochs=min(best, REFIT_EPOCHS), learning_rate=rate)

    def _blend(self, repeats: bool, in_session: bool) -> Blend:
        """The blend for a kind of request or, if it had no validation set, the nearest one."""
        for key in ((repeats, in_session), (repeats, not in_session)):
            if key in self.blends:
                return self.blends[key]
        return self._blend(False, in_session) if repeats and self.blends else self.usual[repeats]

    def _network_alone(self) -> DefaultScorer:
        trend = np.zeros(self.trends.shape[1], np.float32)
        trend[min(1, len(trend) - 1)] = self.network.beta.item()
        blend = self.usual[0]._replace(network=np.array(1, np.float32), trend=trend)
        return self._scorer([[blend] * 2] * 2)

    def _scorer(self, blends: Sequence[Sequence[Blend]]) -> DefaultScorer:
        network, hparams = self.network.export(), self.hparams
        stored: Arrays = {
            name: np.array([[getattr(blend, name) for blend in row] for row in blends])
            for name in Blend._fields
        }
        return DefaultScorer(
            {
                **network,
                **self.item_item,
                **nested("blend", stored),
                "items": np.hstack([network["items"], self.trends]),
                "training.design": self._design,
                "half_lives": np.array(hparams.half_lives),
                **{name: np.array([getattr(hparams, name)]) for name in SERVED_HPARAMS},
            }
        )


def _usable(queries: EvaluationSet) -> int:
    return min(len(queries), 5 * ENOUGH_QUERIES)
