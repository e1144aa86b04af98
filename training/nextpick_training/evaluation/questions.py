"""A replay's questions: picks that were new to their users, each asked for just before it came."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from nextpick.arrays import NO_ROWS, Floats, Ints, Mask, offsets
from nextpick.ranking.stages import Stages
from nextpick_training.data.replay import Replay
from nextpick_training.evaluation.sets import EvaluationSet, fixed_sample, known_items


class Questions:
    """Up to `most` picks within `spans`, and `among` some of the future's events if it is given."""

    def __init__(self, replay: Replay, spans: Floats, most: int, among: Mask | bool = True) -> None:
        self.replay, future = replay, replay.split.future
        possible = [events for _, events in replay.events(spans, replay.new & among)]
        asked = np.zeros(len(future), np.bool_)
        asked[fixed_sample(np.concatenate([NO_ROWS, *possible]), most)] = True
        self.steps = list(replay.events(spans, asked))
        """Each one's start, and its questions as rows of the future."""
        self.events = np.concatenate([NO_ROWS, *(events for _, events in self.steps)])
        histories = [past.followed_by(since) for past, since in map(replay.earlier, self.events)]
        cells = np.ones(len(self), np.bool_), future.item[self.events], np.arange(len(self) + 1)
        targets = sparse.csr_array(cells, shape=(len(self), future.n_items))
        excluded, known = [history.items for history in histories], known_items(replay.split.past)
        self.queries = EvaluationSet(histories, excluded, targets, known)
        """The questions as a model that is never updated takes them."""

    def __len__(self) -> int:
        return len(self.events)

    def by_step(self) -> Iterator[EvaluationSet]:
        """`queries`, a step at a time."""
        edges = offsets(np.array([len(events) for _, events in self.steps], np.int64))
        queries = self.queries
        for own in map(slice, edges[:-1], edges[1:], strict=False):
            asked = queries.histories[own], queries.excluded[own], queries.targets[own]
            yield EvaluationSet(*asked, queries.eligible)

    def served(self, models: Sequence[Stages], k: int) -> Ints:
        """[models, questions, k]: the items that a service would have listed, padded with -1."""
        replay, lists = self.replay, [np.empty((len(models), 0, k), np.int32)]
        for (start, events), queries in zip(self.steps, self.by_step(), strict=True):
            step = replay.step(start, events)
            histories = [replay.history(step, event) for event in events]
            excluded = [replay.rows[items] for items in queries.excluded]
            queries = replace(queries, histories=histories, excluded=excluded)
            queries = replace(queries, eligible=step.eligible, counts=step.counts)
            rows = np.array([queries.lists(model, k) for model in models])
            lists.append(np.where(rows < 0, -1, replay.items[rows]))
        return np.concatenate(lists, axis=1)
