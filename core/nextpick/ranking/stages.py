"""A model's rankers, and the choice among them. Requests, training and evaluation all use it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from nextpick.arrays import NO_ROWS, Ints
from nextpick.crowd.counts import Counts
from nextpick.data.history import WINDOW, Batch, History
from nextpick.queries import Source
from nextpick.ranking.kinds import KINDS, Kind, Stage
from nextpick.ranking.mixture import SLIGHT
from nextpick.ranking.ranker import Ranker
from nextpick.ranking.reranker import Reranker
from nextpick.retrieval.index import FixedIndex, Index
from nextpick.retrieval.retriever import Retriever
from nextpick.retrieval.scan import Ranked, Request
from nextpick.scorers.base import Scorer


class Plan(NamedTuple):
    """How a request is answered."""

    source: Source
    ranker: Ranker
    request: Request
    order: Callable[[Request], Ranked] | None = None
    """What makes the list, if the ranker does not."""
    given: Ints | None = None
    """The only rows to rank, if the caller chose them."""
    taste: Plan | None = None
    """The personal list of a user to whose taste this one leans."""
    grouped: bool = False
    """Whether the list may hold variants of one product, of which only the best stays."""


class Stages:
    """A ranker for each stage in `KINDS` whose scorer the model has. All have "trending"."""

    def __init__(
        self,
        scorers: Mapping[str, Scorer],
        reranker: Reranker | None = None,
        indexes: Mapping[str, Index] | None = None,
    ) -> None:
        self.dormant: Ints = scorers["trending"].arrays.get("dormant", NO_ROWS)
        """The rows that had stopped selling when the model was trained."""
        indexes = {**(indexes or {}), "trending": FixedIndex(scorers["trending"])}
        self._rankers = {
            stage: _ranker(stage, Retriever(scorer, indexes.get(stage.scorer)), reranker)
            for kind in KINDS.values()
            for stage in (*kind.stages, kind.fallback)
            if (scorer := scorers.get(stage.scorer))
        }

    def plan(self, kind: Kind, request: Request, counts: Counts) -> Plan:
        """The first stage whose scorer knows something of the history, or else the fallback."""
        history = request.eligible.as_trained(request.history)
        if len(history.weights) and (history.weights[-1] or history.weights[-WINDOW:].any()):
            for stage in kind.stages:
                ranker = self._rankers.get(stage)
                if ranker and ranker.retriever.scorer.knows(history.items):
                    return Plan(stage.source, ranker, request)
        stage = kind.fallback
        source = stage.source if _crowd_knows(request.history, stage, counts) else "trending"
        return Plan(source, self._rankers[stage], request)

    def rank(self, plans: Sequence[Plan], counts: Counts) -> list[Ranked]:
        by_ranker = defaultdict(list)
        ranked: dict[int, Ranked] = {}
        for place, plan in enumerate(plans):
            if plan.order:
                ranked[place] = plan.order(plan.request)
            else:
                by_ranker[plan.ranker, plan.given is None].append(place)
        for (ranker, is_open), places in by_ranker.items():
            requests = [plans[place].request for place in places]
            if is_open:
                lists = ranker.rank(requests, counts)
            else:
                given: Any = [plans[place].given for place in places]
                lists = ranker.rank_among(requests, given, counts)
            ranked.update(zip(places, lists, strict=True))
        return [ranked[place] for place in range(len(plans))]


def _ranker(stage: Stage, retriever: Retriever, reranker: Reranker | None) -> Ranker:
    """A stage's ranker. Only a reranker trained on a replay has learned to weigh the crowd, and to
    rank for a history that the model does not know.
    """
    if retriever.scorer.published:
        return Ranker(retriever)
    if reranker and stage.reranked and reranker.features.dated:
        return Ranker(retriever, SLIGHT, reranker)
    is_warm = stage.reranked and stage.scorer != "trending"
    return Ranker(retriever, stage.mixture, reranker if is_warm else None)


def _crowd_knows(history: History, stage: Stage, counts: Counts) -> bool:
    if not (len(history.items) and counts.is_live):
        return False
    latest = Batch.of([history]).latest
    return any((table.lines(latest) >= 0).any() for table in stage.mixture.tables(counts))
