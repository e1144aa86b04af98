"""Scores of any items, and for changed requests, that can be compared with a list's own."""

from collections.abc import Sequence

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.crowd.counts import Counts
from nextpick.ranking.candidates import Candidates
from nextpick.ranking.ranker import WIDTH_WITHOUT_HISTORY, Ranker
from nextpick.retrieval.scan import Request


class Rescorer:
    """It holds what the heads of some requests' lists fix: which items are in them, the best of
    the model's scores, the mixture's normaliser, and the shift of the scores behind the head.
    """

    def __init__(self, ranker: Ranker, requests: Sequence[Request], counts: Counts) -> None:
        self._ranker, self._reorders = ranker, ranker.reorders(counts)
        self._heads = np.full((len(requests), WIDTH_WITHOUT_HISTORY), -1)
        self._best, self._normalisers, self._shifts = np.zeros((3, len(requests)), np.float32)
        for places, matrix in ranker.retriever.batches(requests) if self._reorders else ():
            head, retrieved = ranker.head(matrix, counts, ranker.features)
            scores, normalisers = ranker.scores(head, counts)
            self._heads[places, : head.shape[1]], self._best[places] = head.rows, head.best
            self._normalisers[places] = 0 if normalisers is None else normalisers
            for place, own, (found, best) in zip(places, scores, retrieved, strict=True):
                self._shifts[place] = own[: len(found)].min() - best[-1] if len(found) else 0

    def scores(
        self, requests: Sequence[Request], lists: Ints, rows: Ints, counts: Counts
    ) -> Floats:
        """The scores of a [requests, width] table of distinct rows. `lists` has the place of the
        list that each request is a variation of.
        """
        scores = np.empty(rows.shape, np.float32)
        for places, matrix in self._ranker.retriever.batches(requests):
            given, own = rows[places], lists[places]
            in_head = (given[..., None] == self._heads[own, None]).any(axis=2)
            found: Floats = np.zeros(given.shape, np.float32)
            if not in_head.all():
                plain = matrix.exact(np.arange(len(given)).repeat(given.shape[1]), given.ravel())
                found = plain.reshape(given.shape) + self._shifts[own, None]
            if self._reorders:
                candidates = Candidates(matrix, given, counts)
                candidates.best = self._best[own]
                reordered, _ = self._ranker.scores(candidates, counts, self._normalisers[own])
                found = np.where(in_head, reordered, found)
            scores[places] = found
        return scores


def score(ranker: Ranker, request: Request, rows: Ints, counts: Counts) -> Floats:
    """What any rows would score in one request's list."""
    rows, places = np.unique(rows, return_inverse=True)
    table = rows.astype(np.int32)[None]
    rescorer = Rescorer(ranker, [request], counts)
    return rescorer.scores([request], np.zeros(1, int), table, counts).take(places)
