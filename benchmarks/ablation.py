"""The default model without each of its parts. Nothing is refitted, so the rest cannot make up."""

from collections.abc import Sequence

import numpy as np

from nextpick.crowd.counts import Counts
from nextpick.ranking.kinds import Kind
from nextpick.ranking.stages import Plan, Stages
from nextpick.retrieval.scan import Ranked, Request
from nextpick.scorers.base import Scorer
from nextpick.scorers.default import DefaultScorer
from nextpick_training.recipe import Trained


def ablated(trained: Trained, counts: Counts) -> dict[str, Stages]:
    """`counts` are the crowd's at the end of the training."""
    scorers = {name: _without_network(scorer) for name, scorer in trained.scorers.items()}
    return {
        "no network": trained._replace(scorers=scorers).stages(),
        "no crowd": _Frozen(trained.stages(), counts),
        "no reranker": trained._replace(reranker=None).stages(),
    }


def _without_network(scorer: Scorer) -> Scorer:
    if not isinstance(scorer, DefaultScorer):
        return scorer
    return DefaultScorer({**scorer.arrays, "blend.network": np.zeros_like(scorer.blends.network)})


class _Frozen(Stages):
    """A model that hears of no event but the asking user's."""

    def __init__(self, stages: Stages, counts: Counts) -> None:
        self._stages, self._counts = stages, counts

    def plan(self, kind: Kind, request: Request, counts: Counts) -> Plan:
        return self._stages.plan(kind, request, self._counts if counts.is_live else counts)

    def rank(self, plans: Sequence[Plan], counts: Counts) -> list[Ranked]:
        return self._stages.rank(plans, self._counts if counts.is_live else counts)
