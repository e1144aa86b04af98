"""Do items with no clicks find the right neighbours from their titles alone?"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from nextpick.arrays import Ints, Mask
from nextpick.data.history import History
from nextpick.retrieval.eligibility import EligibleSet
from nextpick.scorers.base import Scorer
from nextpick_training import recipe
from nextpick_training.data.interactions import Interactions
from nextpick_training.evaluation.sets import EvaluationSet
from nextpick_training.settings import Settings

WITHHELD_SHARE = 0.1
NEIGHBOURS = 10


def recovered_neighbours(log: Interactions, settings: Settings) -> tuple[float, float]:
    """The share of the full model's similar lists that a withheld item keeps, and that of chance.

    A withheld item stays in the catalogue, as if `--items` had described it.
    """
    draws = np.random.default_rng(settings.seed).permutation(log.n_items)
    withheld = draws < log.n_items * WITHHELD_SHARE
    log = _moved_last(log, withheld)
    cold = np.arange(np.count_nonzero(~withheld), log.n_items)
    full, partial = (
        _similar_lists(recipe.fit(settings, part).scorers["similar"], cold)
        for part in (log, log.where(log.item < cold[0]))
    )
    shared = (full[:, :, None] == partial[:, None, :]).any(axis=2)
    return float(shared.mean()), NEIGHBOURS / (log.n_items - 1)


def _moved_last(log: Interactions, items: Mask) -> Interactions:
    order = items.argsort(kind="stable")
    return replace(
        log,
        item=order.argsort().astype(np.int32)[log.item],
        item_ids=[log.item_ids[row] for row in order.tolist()],
        catalogue=[log.catalogue[row] for row in order.tolist()],
    )


def _similar_lists(scorer: Scorer, items: Ints) -> Ints:
    given, everything = list(items[:, None]), EligibleSet(np.ones(len(scorer.items), np.bool_))
    no_targets = sparse.csr_array((len(items), len(scorer.items)))
    queries = EvaluationSet([History.of(item) for item in given], given, no_targets, everything)
    return queries.lists(scorer, NEIGHBOURS)
