"""Evaluation sets: held-out users or carts, each with the items that it went on to pick."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from nextpick.arrays import NO_ROWS, Ints
from nextpick.crowd.counts import Counts
from nextpick.crowd.picks import NO_PICKS
from nextpick.data.history import History
from nextpick.ranking.kinds import KINDS, Kind
from nextpick.ranking.rules import unpicked
from nextpick.ranking.stages import Stages
from nextpick.retrieval.eligibility import EligibleSet
from nextpick.retrieval.retriever import Retriever
from nextpick.retrieval.scan import Request
from nextpick.scorers.base import Scorer
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import Split


@dataclass(frozen=True)
class EvaluationSet:
    """One query for each user or cart: its history, the items to leave out, and its targets."""

    histories: Sequence[History]
    excluded: Sequence[Ints]
    targets: sparse.csr_array
    """[queries, items] bool, with no empty row. A target outside `eligible` is always missed."""
    eligible: EligibleSet
    repeats: bool = False
    counts: Counts | None = None
    """The crowd at the moment of asking, if it has one."""
    kind: Kind = KINDS["personal"]

    def __len__(self) -> int:
        return len(self.histories)

    def requests(self, k: int) -> list[Request]:
        pairs = zip(self.histories, self.excluded, strict=True)
        return [Request(history, self.eligible, k, rows, self.repeats) for history, rows in pairs]

    def lists(self, model: Scorer | Stages, k: int) -> Ints:
        """[queries, k] items as they would be served, or by a scorer alone, padded with -1."""
        if isinstance(model, Scorer):
            ranked = Retriever(model).rank(self.requests(k))
        else:
            counts = self.counts or Counts(NO_PICKS, NO_PICKS)
            mask = self.eligible.mask.copy()
            mask[unpicked(model.dormant, counts)] = False
            awake = replace(self, eligible=EligibleSet(mask, self.eligible.proxies))
            plans = [model.plan(self.kind, request, counts) for request in awake.requests(k)]
            ranked = model.rank(plans, counts)
        lists = np.full((len(self), k), -1, np.int32)
        for row, (items, _) in zip(lists, ranked, strict=True):
            row[: len(items)] = items
        return lists


def held_out_users(
    split: Split, repeats: bool = False, max_users: int | None = None
) -> EvaluationSet:
    """Each user's past, with later likings as targets. Past `max_users`, a fixed sample."""
    targets = split.targets(repeats)
    users = fixed_sample(np.flatnonzero(np.diff(targets.indptr)), max_users)
    histories = [split.past.histories[user] for user in users.tolist()]
    excluded = [NO_ROWS if repeats else history.items for history in histories]
    counts = Counts(split.past.window, NO_PICKS) if split.method == "future" else None
    eligible = known_items(split.past)
    return EvaluationSet(histories, excluded, targets[users], eligible, repeats, counts)


def held_out_carts(
    split: Split, size: int, max_carts: int | None = None, draws: int = 1
) -> EvaluationSet:
    """`size` known items of each held-out order, and at most half, with the rest as targets.

    Each order gives `draws` queries, with the given items drawn afresh.
    """
    future, eligible = split.future, known_items(split.past)
    keep = (future.order >= 0) & (future.weight > 0) & eligible.mask[future.item]
    cells = np.ones(keep.sum(), np.bool_), (future.order[keep], future.item[keep])
    orders = sparse.csr_array(cells, shape=(future.order.max(initial=0) + 1, future.n_items))
    chosen = np.flatnonzero(np.diff(orders.indptr) >= 2).repeat(draws)
    rest, random, carts = orders[fixed_sample(chosen, max_carts)], np.random.default_rng(size), []
    for start, end in zip(rest.indptr[:-1], rest.indptr[1:], strict=True):
        given = start + random.choice(end - start, min(size, (end - start) // 2), replace=False)
        carts.append(rest.indices[given].astype(np.int32))
        rest.data[given] = False
    rest.eliminate_zeros()
    return EvaluationSet(
        [History.of(cart) for cart in carts], carts, rest, eligible, kind=KINDS["bought-together"]
    )


def known_items(past: Interactions) -> EligibleSet:
    """The items with a past event. Any other has a row only because of what came later."""
    return EligibleSet(np.bincount(past.item, minlength=past.n_items) > 0)


def fixed_sample(rows: Ints, most: int | None) -> Ints:
    if most is None or len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
