"""The sparse item-item term: each item's few neighbours, and their weights.

For histories, each item's column of the log is regressed on its nearest items' columns, with
weights that are not negative (as in SLIM). For carts, a weight is how often two items lie on
nearby lines of an order. Either way, an item keeps only its highest outgoing weights.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from nextpick.arrays import Arrays, Floats, Ints, best_first, earlier_equals
from nextpick_training.data.interactions import Interactions
from nextpick_training.models.default.hyperparameters import Hyperparameters
from nextpick_training.models.default.time_features import recency

CELLS = 100_000_000
"""The most item pairs held at once, at 8 bytes each."""
SWEEPS = 8
RARE, RARE_CANDIDATES = 5, 16
"""An item in under RARE histories, like most of a large catalogue, gets fewer candidates."""

NO_NEIGHBOURS: Arrays = {
    "neighbours": np.empty((0, 0), np.int32),
    "neighbour_weights": np.empty((0, 0), np.float32),
}


def fit_item_item(log: Interactions, hparams: Hyperparameters) -> Arrays:
    """[items, neighbours] rows and weights. The highest weight of a typical item is 1."""
    matrix = _nearby(log, hparams) if hparams.pair_distance else _regressed(log, hparams)
    return _strongest(matrix, hparams.neighbours)


def _nearby(log: Interactions, hparams: Hyperparameters) -> sparse.coo_array:
    """[sources, targets] co-occurrences. Lines d apart count 1 / d, as long orders mix topics."""
    recencies, shape = recency(log, hparams), (log.n_items, log.n_items)
    recencies = (recencies / recencies.mean()).astype(np.float32)
    counts = sparse.csr_array(shape, dtype=np.float32)
    for apart in range(1, hparams.pair_distance + 1):
        first, second = log.item[:-apart], log.item[apart:]
        paired = (log.user[:-apart] == log.user[apart:]) & (first != second)
        cells = recencies[apart:][paired] / apart, (first[paired], second[paired])
        counts += sparse.csr_array(cells, shape)
    sales = np.bincount(log.item, recencies, log.n_items) + 3
    matrix = (counts + counts.T).tocoo()
    matrix.data /= sales[matrix.row] * sales[matrix.col] ** 0.3
    return matrix


def _regressed(log: Interactions, hparams: Hyperparameters) -> sparse.coo_array:
    """[sources, targets] regression weights."""
    rows = _rows(log, hparams)
    gram = (rows.T.tocsr() @ rows).T.tocsr()  # Symmetric. Transposing sorts it in linear time.
    sources, shared = _nearest(gram, hparams.candidates)
    shared[np.bincount(rows.indices, minlength=log.n_items) < RARE, RARE_CANDIDATES:] = 0
    weights = np.zeros_like(shared)
    for block in _blocks(np.count_nonzero(shared, axis=1), gram.nnz):
        cells = block, slice(np.count_nonzero(shared[block[0]]))
        weights[cells] = _regress(gram, sources[cells], shared[cells], hparams.ridge)
    targets, places = weights.nonzero()
    return sparse.coo_array(
        (weights[targets, places], (sources[targets, places], targets)), gram.shape
    )


def _rows(log: Interactions, hparams: Hyperparameters) -> sparse.csr_array:
    """[runs, items]: histories, cut into runs short enough for their pairs to fit in memory."""
    liked = np.flatnonzero(log.weight > 0)
    pair = log.user[liked].astype(np.int64) * log.n_items + log.item[liked]
    latest = liked[earlier_equals(pair[::-1])[::-1] == 0]
    user = log.user[latest]
    lengths, longest = np.bincount(user), 4096
    budget = CELLS if log.n_items**2 > CELLS else 4 * CELLS
    while longest > 2 and lengths @ lengths.clip(max=longest) > budget:
        longest = longest * 3 // 4
    run = np.cumsum(earlier_equals(user) % longest == 0) - 1
    values = recency(log, hparams)[latest] * np.bincount(run)[run] ** -hparams.row_discount
    values /= np.sqrt(values @ values / max(len(values), 1))
    cells = values.astype(np.float32), (run.astype(np.int32), log.item[latest])
    return sparse.csr_array(cells, shape=(len(log), log.n_items))


def _nearest(gram: sparse.csr_array, count: int) -> tuple[Ints, Floats]:
    """[items, count] other items by cosine, and their products with the item, padded with 0."""
    closeness = 1 / np.sqrt(gram.diagonal() + 1)
    nearest, shared = (np.zeros((gram.shape[0], count), kind) for kind in (np.int32, np.float32))
    for item, (start, end) in enumerate(pairwise(gram.indptr.tolist())):
        others, products = gram.indices[start:end], gram.data[start:end]
        best = best_first(
            products * closeness[others] * (others != item), min(count, max(end - start - 1, 0))
        )
        nearest[item, : len(best)], shared[item, : len(best)] = others[best], products[best]
    return nearest, shared


def _blocks(widths: Ints, cells: int) -> Iterator[Ints]:
    """Items to regress together, widest first.

    SciPy looks cells up by bisection only when asked for over a tenth of a matrix at once.
    """
    waiting = (-widths).argsort()[: np.count_nonzero(widths)]
    while len(waiting):
        size = max(cells // 4, 1 << 21) // widths[waiting[0]] ** 2
        yield waiting[:size]
        waiting = waiting[size:]


def _regress(gram: sparse.csr_array, sources: Ints, shared: Floats, ridge: float) -> Floats:
    """[targets, sources] weights, by coordinate descent on all the targets at once."""
    count, width = sources.shape
    first, second = np.triu_indices(width)
    cells = gram[sources.take(first, axis=1).ravel(), sources.take(second, axis=1).ravel()]
    among = np.empty((width, width, count), np.float32)
    among[first, second] = among[second, first] = cells.reshape(count, -1).T.copy()
    among[np.arange(width), np.arange(width)] += ridge
    weights = np.zeros((width, count), np.float32)
    for source in np.tile(np.arange(width), SWEEPS):
        short = shared[:, source] - np.einsum("st,st->t", among[source], weights)
        weights[source] = np.maximum(weights[source] + short / among[source, source], 0)
    return weights.T


def _strongest(matrix: sparse.coo_array, count: int) -> Arrays:
    size, by_strength = matrix.shape[0], (-matrix.data).argsort(kind="stable")
    ranks = earlier_equals(matrix.row[by_strength])
    kept = by_strength[ranks < count]
    cells = matrix.row[kept], ranks[ranks < count]
    items = np.repeat(np.arange(size, dtype=np.int32)[:, None], count, axis=1)
    strengths = np.zeros(items.shape, np.float32)
    items[cells], strengths[cells] = matrix.col[kept], matrix.data[kept]
    if strengths.any():
        strengths /= np.average(strengths[:, 0], weights=np.bincount(matrix.row, minlength=size))
    return {"neighbours": items, "neighbour_weights": strengths}
