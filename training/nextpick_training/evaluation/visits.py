"""Held-out visits, stopped midway: a validation set that needs nobody to come back."""

import numpy as np
from scipy import sparse

from nextpick.arrays import NO_ROWS, offsets
from nextpick.data.history import History
from nextpick.scorers.default import HOUR
from nextpick_training.data.split import Split
from nextpick_training.evaluation.sets import EvaluationSet, known_items

AHEAD = 10
"""How many of the visit's next events are targets."""


def held_out_visits(split: Split, repeats: bool, most: int) -> EvaluationSet:
    """Each user's past and first held-out events, with the next few of that visit as targets."""
    past, future = split.past.histories, split.future.histories
    eligible, random = known_items(split.past), np.random.default_rng(0)
    histories, targets = [], []
    for user in random.permutation(np.flatnonzero(np.diff(future.starts) > 1))[:most].tolist():
        later = future[user]
        given = int(min(len(later.items), 50) ** random.random())
        begun = History(
            later.items[:given], later.times[:given], later.weights[:given], fresh=given
        )
        history = past[user].joined(begun) if len(past[user].items) else begun
        ahead = slice(given, given + AHEAD)
        items, times, weights = later.items[ahead], later.times[ahead], later.weights[ahead]
        wanted = np.unique(items[(weights > 0) & (times <= history.times[-1] + HOUR)])
        wanted = wanted if repeats else np.setdiff1d(wanted, history.items)
        if len(wanted) and eligible.mask[history.items[-1]]:
            histories.append(history)
            targets.append(wanted)
    starts = offsets(np.array([len(wanted) for wanted in targets], np.int64))
    cells = np.ones(starts[-1], np.bool_), np.concatenate([NO_ROWS, *targets]), starts
    matrix = sparse.csr_array(cells, shape=(len(targets), split.past.n_items))
    excluded = [NO_ROWS if repeats else history.items for history in histories]
    return EvaluationSet(histories, excluded, matrix, eligible, repeats)
