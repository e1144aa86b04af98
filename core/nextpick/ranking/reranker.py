"""The reranker's interface."""

from typing import Protocol

from nextpick.arrays import Floats, Ints
from nextpick.crowd.counts import Counts
from nextpick.crowd.pairs import Neighbours
from nextpick.ranking.candidates import Candidates


class Reranker(Protocol):
    replayed: bool
    tables: list[Neighbours]

    def score(self, candidates: Candidates, latest: Ints, counts: Counts) -> Floats: ...
