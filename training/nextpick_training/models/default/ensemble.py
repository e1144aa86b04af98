"""A network, links, trend and their blend, fitted to one log."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from nextpick.arrays import Arrays, nested
from nextpick.scorers.default import Blend, DefaultScorer
from nextpick_training.data.interactions import Interactions
from nextpick_training.engine.trainer import Schedule, Trainer
from nextpick_training.evaluation.quality import mean_ndcg
from nextpick_training.evaluation.questions import Questions
from nextpick_training.models.default.blend import fit_blend, usual_blend
from nextpick_training.models.default.hyperparameters import Design
from nextpick_training.models.default.item_item import NO_LINKS, fit_links
from nextpick_training.models.default.network import DefaultNetwork
from nextpick_training.models.default.time_features import trends

Exam: TypeAlias = Mapping[tuple[bool, bool], Sequence[Questions]]
"""Held-out questions for some of the blends, by (repeats, whether a visit is on)."""

STEP_BUDGET = 4000
"""Steps at the full learning rate. A log with more in one epoch still gets that epoch."""
STEPS_BETWEEN_CHECKS = 100
UNCHECKED_EPOCHS = 12
ENOUGH_QUESTIONS = 30


class Ensemble:
    def __init__(self, name: str, log: Interactions, design: Design, trainer: Trainer) -> None:
        self.name, self.log, self.design, self.trainer = name, log, design, trainer
        self.network = DefaultNetwork(log, design)
        self.trends, self.links = trends(log, design), NO_LINKS
        self.usual = [
            usual_blend(self.trends.shape[1], len(design.half_lives), r) for r in (False, True)
        ]
        self.blends: dict[tuple[bool, bool], Blend] = {}
        self.schedule = Schedule(
            1, design.learning_rate, design.weight_decay, anneal=True, mixed_precision=True
        )

    def fit(self, exam: Exam) -> None:
        """Train until held-out lists stop improving, let the weights settle, and blend."""
        if self.network.steps():
            self._train(max([*exam[False, False], *exam[False, True]], key=_usable))
        self.links = fit_links(self.log, self.design)
        self.tune(exam)
        self.tune(exam)

    def tune(self, exam: Exam) -> None:
        """Refit the blends, to the candidates that the current ones find."""
        scorer = self.scorer()
        for (repeats, visiting), asked in exam.items():
            if asked := [questions for questions in asked if len(questions)]:
                self.blends[repeats, visiting] = fit_blend(scorer, asked, self.usual[repeats])

    def refit(self, log: Interactions) -> None:
        """Carry on briefly with a longer log. The blends stay."""
        self.network.learn_from(log)
        if self.network.steps():
            self.trainer.fit(f"{self.name}, whole log", self.network, self.schedule)
        self.trends, self.links = trends(log, self.design), fit_links(log, self.design)

    def scorer(self) -> DefaultScorer:
        blends = [[self._blend(repeats, on) for on in (False, True)] for repeats in (False, True)]
        return self._scorer(blends)

    def _train(self, questions: Questions) -> None:
        steps = self.network.steps()
        epochs = min(self.design.epochs, max(STEP_BUDGET // steps, 1))
        checked = len(questions) >= ENOUGH_QUESTIONS and epochs > 2
        searching = replace(
            self.schedule,
            epochs=epochs if checked else min(epochs, UNCHECKED_EPOCHS),
            anneal=False,
            patience=3,
            margin=self.design.margin,
            validate_every=min(max(STEPS_BETWEEN_CHECKS // steps, 1), epochs),
        )
        validate = (lambda: mean_ndcg(self._network_alone(), questions, 50)) if checked else None
        best = self.trainer.fit(self.name, self.network, searching, validate)
        self.schedule = replace(self.schedule, epochs=max(-(-best // 3), min(epochs // 4, 3)))
        self.trainer.fit(f"{self.name}, settling", self.network, self.schedule)

    def _blend(self, repeats: bool, visiting: bool) -> Blend:
        """A blend with no questions of its own borrows the nearest one."""
        for key in ((repeats, visiting), (repeats, not visiting)):
            if key in self.blends:
                return self.blends[key]
        return self._blend(False, visiting) if repeats and self.blends else self.usual[repeats]

    def _network_alone(self) -> DefaultScorer:
        trend = np.zeros(self.trends.shape[1], np.float32)
        trend[min(1, len(trend) - 1)] = self.network.beta.item()
        blend = self.usual[0]._replace(network=np.array(1, np.float32), trend=trend)
        return self._scorer([[blend] * 2] * 2)

    def _scorer(self, blends: Sequence[Sequence[Blend]]) -> DefaultScorer:
        network, design = self.network.export(), self.design
        stored: Arrays = {
            name: np.array([[getattr(blend, name) for blend in row] for row in blends])
            for name in Blend._fields
        }
        return DefaultScorer(
            {
                **network,
                **self.links,
                **nested("blend", stored),
                "items": np.hstack([network["items"], self.trends]),
                "half_lives": np.array(design.half_lives),
                "pause_ticks": np.array([design.pause_ticks]),
                "order_ticks": np.array([design.order_ticks]),
                "visit_from": np.array([design.visit_from]),
                "radius": np.array([design.radius]),
            }
        )


def _usable(questions: Questions) -> int:
    return min(len(questions), 5 * ENOUGH_QUESTIONS)
