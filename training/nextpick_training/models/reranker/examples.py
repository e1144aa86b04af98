"""The reranker's examples: requests at moments of the log, with their candidates and targets."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from nextpick.arrays import NO_ROWS, Floats, Mask
from nextpick.crowd.counts import VISIT_GAP, Counts
from nextpick.crowd.picks import NO_PICKS
from nextpick.ranking.candidates import Candidates
from nextpick.ranking.features import REPEAT_FEATURES, Features
from nextpick.ranking.ranker import WIDTH
from nextpick.ranking.stages import Stages
from nextpick.scorers.base import Scorer
from nextpick_training.data.replay import Replay
from nextpick_training.data.split import Split, by_date
from nextpick_training.evaluation.compare import user_tasks
from nextpick_training.evaluation.sets import EvaluationSet, fixed_sample
from nextpick_training.evaluation.visits import held_out_visits
from nextpick_training.models.reranker.statistics import features_of

FITTED, REPORTED, EARLIER = range(3)
"""Where a request is from: either half of the held-out users, or a cut-off within the past."""
USERS, PICKS, VISITS = 6000, 14_000, 1500
"""The most requests: for each half's users, for a replay, and in mid-visit without one."""
AHEAD = (1.0, 0.3, 0.15, 0.1)
"""The weights of a visit's next picks as targets."""
CUT_OFFS, ENOUGH_USERS, CUT_OFF_EVENTS = 12, 3000, 5_000_000
"""Earlier cut-offs make up for a hold-out with few users, while they cover this many events."""

type Asked = tuple[EvaluationSet, Mask | int]


class Examples(NamedTuple):
    """Requests that have a target among their candidates.

    Of more than `WIDTH` candidates, the targets and a sample of the others are kept.
    """

    scores: Tensor
    items: Tensor
    context: Tensor
    in_visit: Tensor
    """The four are the `Inputs`, with `repeats` at the end of `items`."""
    gains: Tensor
    """[requests, WIDTH]: each candidate's weight as a target, over the DCG of a perfect list."""
    plain: Tensor
    """[requests, WIDTH]: the scores without a reranker, and minus infinity for padding."""
    origins: Tensor

    def at(self, places: Tensor) -> Examples:
        rows = places.nonzero()[:, 0] if places.dtype == torch.bool else places
        return Examples(*(column.index_select(0, rows) for column in self))


def collect(
    split: Split, scorers: Mapping[str, Scorer], features: Features, text: Floats
) -> dict[str, Examples]:
    """Examples from a split's future and, if that has few users, from its past, by kind."""
    kinds: dict[str, list[Examples]] = defaultdict(list)
    for part in _parts(split, Stages(scorers), features, text):
        kinds["between visits"].append(part.at(~part.in_visit))
        kinds["in a visit"].append(part.at(part.in_visit))
    return {k: Examples(*map(torch.cat, zip(*kinds.pop(k), strict=True))) for k in [*kinds]}


def _parts(split: Split, stages: Stages, features: Features, text: Floats) -> Iterator[Examples]:
    later = _replayed(split) if features.dated else _visits(split)
    for asked in chain(_held_out_users(split), later):
        yield from _of(stages, features, *asked)
    if features.dated and len(split.users(repeats=True)) < ENOUGH_USERS:
        for earlier in _earlier_splits(split):
            then = features_of(earlier.past, text, dated=True)
            for queries in user_tasks(earlier, ENOUGH_USERS // 2).values():
                yield from _of(stages, then, queries, EARLIER)


def _held_out_users(split: Split) -> Iterator[Asked]:
    for queries in user_tasks(split, 2 * USERS).values():
        yield queries, np.array([history.user for history in queries.histories]) % 2 == REPORTED


def _visits(split: Split) -> Iterator[Asked]:
    for origin, half in enumerate(split.halves()):
        for queries in user_tasks(half, 1).values():
            yield held_out_visits(half, queries.repeats, VISITS), origin


def _earlier_splits(split: Split) -> Iterator[Split]:
    """Back-to-back periods as long as the held-out one, each with a third of the past before it."""
    log, period = split.past, np.quantile(split.future.time, 0.99) - split.past.popularity.end
    for _ in range(min(CUT_OFFS, CUT_OFF_EVENTS // len(log))):
        earlier = by_date(log, float(log.popularity.end - period))
        if len(log := earlier.past) < len(split.past) / 3:
            return
        yield earlier


def _replayed(split: Split) -> Iterator[Asked]:
    """Requests just before picks. Where users repeat themselves, a fifth allow repeats."""
    replay, future = Replay(split), split.future
    spans, wanted = replay.sample(), np.zeros(len(future), np.bool_)
    repeats = (np.arange(len(future)) % 5 == 0) & ("repeats" in user_tasks(split, 1))
    possible = replay.events(spans, np.where(repeats, replay.likings, replay.new))
    wanted[fixed_sample(np.concatenate([NO_ROWS, *(e for _, e in possible)]), PICKS)] = True
    visitors = future.visitor
    for step in replay.steps(spans, wanted):
        for allowed in (False, True):
            events = step.events[repeats[step.events] == allowed]
            histories = [replay.history(step, event) for event in events.tolist()]
            excluded = [NO_ROWS if allowed else history.items for history in histories]
            ahead = (events[:, None] + np.arange(len(AHEAD))).clip(max=len(future) - 1)
            same = (visitors[ahead] == visitors[events, None]) & replay.likings[ahead]
            same &= future.time[ahead] - future.time[events, None] <= VISIT_GAP
            owners, steps = same.nonzero()
            cells = np.take(AHEAD, steps), (owners, replay.rows[future.item[ahead[same]]])
            targets = sparse.csr_array(cells, shape=(len(events), len(step.eligible.mask)))
            queries = EvaluationSet(histories, excluded, targets, step.eligible, allowed)
            yield replace(queries, counts=step.counts), split.reported[events]


def _of(
    stages: Stages, features: Features, queries: EvaluationSet, origin: Mask | int
) -> Iterator[Examples]:
    counts, requests = queries.counts or Counts(NO_PICKS, NO_PICKS), queries.requests(1)
    rankers = np.array([stages.plan(queries.kind, request, counts).ranker for request in requests])
    origins, random = np.broadcast_to(origin, len(queries)), np.random.default_rng(0)
    for ranker in dict.fromkeys(rankers):
        own = np.flatnonzero(rankers == ranker)
        for places, matrix in ranker.retriever.batches([requests[i] for i in own]):
            head = ranker.head(matrix, counts, features)[0]
            gains = _gains(head, queries.targets[own[places]])
            plain = ranker.scores(head, counts)[0]
            # The targets come first, then the other candidates at random, then padding.
            draws = np.where(head.valid, random.random(head.shape) - (gains > 0), 2)
            order = np.pad(draws.argsort(axis=1), ((0, 0), (0, WIDTH)))[:, :WIDTH]
            kept, inputs = (np.arange(len(order))[:, None], order), features.of(head, counts)
            is_real = head.valid[kept] & (np.arange(WIDTH) < head.shape[1])
            repeats = np.zeros((*head.shape, REPEAT_FEATURES), np.float32)
            items = np.dstack([inputs.items, repeats if inputs.repeats is None else inputs.repeats])
            yield Examples(
                torch.from_numpy(inputs.scores[kept]),
                torch.from_numpy(items[kept]).half(),
                torch.from_numpy(inputs.context),
                torch.from_numpy(inputs.in_visit),
                torch.tensor(gains[kept] * is_real, dtype=torch.float32),
                torch.tensor(np.where(is_real, plain[kept], -np.inf), dtype=torch.float32),
                torch.tensor(origins[own[places]], dtype=torch.int8),
            ).at(torch.from_numpy(gains.any(axis=1)))


def _gains(head: Candidates, targets: sparse.csr_array) -> Floats:
    owners = np.arange(len(head.rows)).repeat(np.diff(targets.indptr))
    gains = np.zeros(head.rows.size + 1)
    gains[head.places(owners, targets.indices)] = np.minimum(targets.data, 1)
    wanted = np.bincount(owners, targets.data >= 1, len(head.rows)).astype(int)
    perfect = (1 / np.log2(np.arange(10) + 2)).cumsum()[wanted.clip(1, 10) - 1]
    shares: Floats = gains[:-1].reshape(head.shape) * head.valid / perfect[:, None]
    return shares
