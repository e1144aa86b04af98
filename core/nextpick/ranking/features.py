"""The reranker's features. Training, evaluation and requests all get them from `Features.of`.

Each comes from the request's history, the crowd's counts at its moment, or statistics of the log
as it stood at the training. So none can see past its own moment.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from nextpick.arrays import Arrays, Floats, Ints, Mask, part
from nextpick.crowd.counts import VISIT_GAP, Counts
from nextpick.crowd.pairs import Neighbours
from nextpick.data.history import History
from nextpick.ranking.candidates import Candidates
from nextpick.scorers.default import WINDOW

DECAYS = np.exp2(-np.arange(WINDOW) / np.array([[0.3], [4.0], [150.0]])).clip(1e-12).astype("f4")
"""[scales, age in events]: the last item, the last few, and most of a history."""
HABITS = 4
"""How many of the items' statistics, such as price, are also averaged over a history."""
LOWEST_SCORE = -12.0
"""The furthest below the best that the model's score is told apart."""
DAY, LONGEST_GAP = 86400.0, 90.0
"""A longer absence, in days, tells no more."""
REPEAT_FEATURES = 14


class Inputs(NamedTuple):
    scores: Floats
    """[requests, width]: the model's exact score, less the best one."""
    items: Floats
    """[requests, width, features]. The first is that score."""
    context: Floats
    """[requests, features]: those that all of a request's candidates share."""
    in_visit: Mask
    """[requests]: whether the user has only just picked something."""
    repeats: Floats | None
    """[requests, width, REPEAT_FEATURES] more, or None if they would all be zeros."""


class _Events(NamedTuple):
    """The latest events of a batch's histories, back to back."""

    items: Ints
    weights: Floats
    owners: Ints
    starts: list[int]


class Features:
    """The tables have a last row for an item that the model cannot score.

    `statistics` is [items, S], with the `HABITS` first. The `tastes` of a history's items,
    [items, 2 D + HABITS], are summed and compared with a candidate's `traits`, [items, 2, D]: by
    text, and by who picks it. `follows` is what followed what in the whole log.
    """

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.dated = bool(arrays["dated"].item())
        """Whether they are of a log with dates. If not, times and the crowd say nothing."""
        self.follows = Neighbours(**part("follows", arrays))
        self._statistics, self._tastes = arrays["statistics"], arrays["tastes"]
        self._traits = arrays["traits"]

    def of(self, candidates: Candidates, counts: Counts) -> Inputs:
        histories, rows, proxies = candidates.matrix.histories, candidates.rows, candidates.proxies
        events = _flattened(histories)
        likeness, habits = self._likeness(candidates, events)
        lines = counts.lines(rows)
        if len(candidates.eligible.proxies):  # Until it is picked, an item has its proxy's counts.
            lines = np.where((lines > 0) | (proxies < 0), lines, counts.lines(proxies))
        gaps = np.array([counts.now - h.times[-1] if len(h.times) else 0 for h in histories])
        gaps = (gaps * (self.dated / DAY)).clip(0, LONGEST_GAP)
        scores = np.where(proxies < 0, LOWEST_SCORE, candidates.scores - candidates.best)
        np.maximum(scores, LOWEST_SCORE, out=scores)
        blocks = [
            scores[..., None],
            counts.features.take(lines, axis=0),
            self._statistics.take(proxies, axis=0),
            candidates.paired(counts.follows).reshape(*rows.shape, -1),
            candidates.paired(self.follows).reshape(*rows.shape, -1),
            *likeness.swapaxes(0, 1),
        ]
        context = np.hstack([_situation(candidates, counts, gaps), habits], dtype=np.float32)
        in_visit = (gaps <= VISIT_GAP / DAY) & [history.fresh > 0 for history in histories]
        repeats = _repeats(candidates, events, gaps, self.dated)
        return Inputs(scores, np.concatenate(blocks, axis=2), context, in_visit, repeats)

    def _likeness(self, candidates: Candidates, events: _Events) -> tuple[Floats, Floats]:
        """[requests, 2, width, scales] cosines with the history, and its [requests, HABITS]."""
        ages = np.array(events.starts[1:]).take(events.owners) - np.arange(len(events.items)) - 1
        shares = DECAYS.take(ages, axis=1) * (events.weights > 0)
        rows = candidates.eligible.proxies_of(events.items)
        sums = np.empty((len(events.starts) - 1, len(DECAYS), self._tastes.shape[1]), np.float32)
        for own, (start, end) in zip(sums, pairwise(events.starts), strict=True):
            np.matmul(shares[:, start:end], self._tastes.take(rows[start:end], axis=0), own)
        totals = np.bincount(events.owners, shares[-1], len(sums))
        tastes = sums[..., :-HABITS].reshape(len(sums), len(DECAYS), 2, -1)
        tastes = tastes / (np.sqrt(np.vecdot(tastes, tastes)) + 1e-6)[..., None]
        traits = self._traits.take(candidates.proxies, axis=0)
        likeness = traits.swapaxes(1, 2) @ tastes.transpose(0, 2, 3, 1)
        return likeness, sums[:, -1, -HABITS:] / (totals[:, None] + 1e-6)


def _repeats(candidates: Candidates, events: _Events, gaps: Floats, dated: bool) -> Floats | None:
    """How often, how lately and how regularly the user has picked each candidate before."""
    if not any(allowed := [request.repeats for request in candidates.requests]):
        return None
    features = np.zeros((*candidates.shape, REPEAT_FEATURES), np.float32)
    owners, starts = events.owners, np.array(events.starts)
    times = np.concatenate([history.times[-WINDOW:] for history in candidates.matrix.histories])
    visits = (np.abs(np.diff(times, prepend=times[:1])) > VISIT_GAP * dated).cumsum()
    # Each event's age, in visits and in days.
    visits = visits[starts[owners + 1] - 1] - visits
    days = ((times[starts[owners + 1] - 1] - times) * (dated / DAY) + gaps[owners]).clip(0, 400)
    places = candidates.places(owners, events.items)
    found = np.flatnonzero((places >= 0) & (events.weights > 0) & np.take(allowed, owners))
    cells, first, inverse = np.unique(places[found], return_index=True, return_inverse=True)
    first, last = found[first], np.zeros(len(cells), np.intp)
    last[inverse] = found
    ages = np.array([0 * visits, visits, visits / 4, days / 20, days / 100])[:, found]
    picks, *decayed = (np.bincount(inverse, 0.5**age, len(cells)) for age in ages)
    weight = np.bincount(inverse, events.weights[found], len(cells)) / picks
    oldest = starts[owners[last]]
    cycle, all_visits = np.abs(days[first] - days[last]) / (picks - 1).clip(1), visits[oldest] + 1
    amounts = (
        *(picks > 0, picks, *decayed, weight, picks / all_visits, all_visits),
        *(visits[last], days[last], cycle, days[last] / (cycle + 7), days[oldest] / all_visits),
    )
    features.reshape(-1, REPEAT_FEATURES)[cells] = np.log1p(np.array(amounts).T)
    return features


def _flattened(histories: Sequence[History]) -> _Events:
    lengths = [min(len(history.items), WINDOW) for history in histories]
    return _Events(
        np.concatenate([history.items[-WINDOW:] for history in histories]),
        np.concatenate([history.weights[-WINDOW:] for history in histories]),
        np.arange(len(lengths)).repeat(lengths),
        [0, *accumulate(lengths)],
    )


def _situation(candidates: Candidates, counts: Counts, gaps: Floats) -> Floats:
    """What is asked, of how long a history, how long after it, and how stale the model is."""
    cold, staleness = candidates.matrix.scorer.is_fixed, counts.staleness
    amounts = [
        (
            r.repeats,
            cold,
            staleness,
            not (n := len(r.history.items)),
            n,
            r.history.fresh,
            g,
            1440 * g,
        )
        for r, g in zip(candidates.requests, gaps.tolist(), strict=True)
    ]
    return np.log1p(np.array(amounts, np.float32))
