"""The sparse item-item term: each item's few neighbours, and their weights.

For histories, each item's column of the log is regressed on its nearest items' columns, with
weights that are not negative (as in SLIM). For carts, a weight is how often two items lie on
nearby lines of an order. Either way, an item keeps only its highest outgoing weights.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse

from nextpick.arrays import Arrays, Floats, Ints, offsets
from nextpick.kernels import Kernel, Longs, Matrix, Rows, RowTable, Vector
from nextpick_training.data.interactions import Interactions
from nextpick_training.models.default.hyperparameters import Hyperparameters
from nextpick_training.models.default.time_features import recency

CELLS = 100_000_000
"""The most ordered pairs of items that are counted. Half are held, at 8 bytes each."""
BLOCK = 1 << 22
"""How many of them are worked out at once."""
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
    items, strengths = _strongest(matrix, matrix.data, hparams.neighbours)
    items = np.where(strengths > 0, items, np.arange(log.n_items, dtype=np.int32)[:, None])
    if strengths.any():
        strengths /= np.average(strengths[:, 0], weights=np.diff(matrix.indptr))
    return {"neighbours": items, "neighbour_weights": strengths}


def _nearby(log: Interactions, hparams: Hyperparameters) -> sparse.csr_array:
    """[sources, targets] co-occurrences. Lines d apart count 1 / d, as long orders mix topics."""
    recencies, shape = recency(log, hparams), (log.n_items, log.n_items)
    recencies = (recencies / recencies.mean()).astype(np.float32)
    counts = sparse.csr_array(shape, dtype=np.float32)
    for apart in range(1, hparams.pair_distance + 1):
        first, second = log.item[:-apart], log.item[apart:]
        paired = (log.user[:-apart] == log.user[apart:]) & (first != second)
        cells = recencies[apart:][paired] / apart, (first[paired], second[paired])
        counts += sparse.csr_array(cells, shape)
    sales = (np.bincount(log.item, recencies, log.n_items) + 3).astype(np.float32)
    counts += counts.T
    counts.data /= sales.repeat(np.diff(counts.indptr))
    counts.data /= (sales**0.3)[counts.indices]
    return counts


def _regressed(log: Interactions, hparams: Hyperparameters) -> sparse.csr_array:
    """[sources, targets] regression weights."""
    rows = _rows(log, hparams)
    gram, sources, shared = _gram(rows, hparams.candidates)
    shared[np.bincount(rows.indices, minlength=log.n_items) < RARE, RARE_CANDIDATES:] = 0
    weights = _regress(*gram, sources, shared, float(hparams.ridge))
    targets, places = weights.nonzero()
    cells = weights[targets, places], (sources[targets, places], targets)
    return sparse.csr_array(cells, (log.n_items, log.n_items))


def _rows(log: Interactions, hparams: Hyperparameters) -> sparse.csr_array:
    """[runs, items]: histories, cut into runs short enough for their pairs to fit in memory."""
    latest = log.firsts(log.weight > 0, backwards=True)
    lengths, longest = np.bincount(log.user[latest]), 4096
    budget = CELLS if log.n_items**2 > CELLS else 4 * CELLS
    while longest > 2 and lengths @ lengths.clip(max=longest) > budget:
        longest = longest * 3 // 4
    lengths = lengths[lengths > 0]
    runs = offsets(-(-lengths // longest))
    sizes = np.full(runs[-1], longest)
    sizes[runs[1:] - 1] = (lengths - 1) % longest + 1
    values = recency(log, hparams)[latest].astype(np.float32)
    values *= (sizes**-hparams.row_discount).astype(np.float32).repeat(sizes)
    values /= np.sqrt(np.square(values).sum(dtype=float) / max(len(values), 1))
    cells = values, log.item[latest], offsets(sizes).astype(np.int32)
    return sparse.csr_array(cells, shape=(len(sizes), log.n_items))


def _gram(rows: sparse.csr_array, count: int) -> tuple[tuple[Ints, Ints, Floats], Ints, Floats]:
    """The upper triangle of the columns' products, as the arrays of a sorted CSR matrix.

    Also [items, count] nearest other items by cosine, and their products with the item.
    """
    columns, size = rows.T.tocsr(), rows.shape[1]
    closeness = (columns.power(2).sum(axis=1) + 1) ** -0.5
    pairs = offsets((columns.sign() @ np.diff(rows.indptr)).clip(max=size).astype(np.int64))
    starts = [0]  # The room for the rest takes memory only as far as it is filled.
    others, products = np.empty(pairs[-1], np.int32), np.empty(pairs[-1], np.float32)
    nearest, shared = np.zeros((size, count), np.int32), np.zeros((size, count), np.float32)
    for first, end in pairwise([*np.unique(pairs[:-1] // BLOCK, return_index=True)[1], size]):
        block = columns[first:end] @ rows
        is_other = block.indices != np.arange(first, end).repeat(np.diff(block.indptr))
        cosines = block.data * closeness[block.indices] * is_other
        nearest[first:end], shared[first:end] = _strongest(block, cosines, count)
        upper = sparse.triu(block, first, "csr")
        upper.sort_indices()
        span = slice(starts[-1], starts[-1] + upper.nnz)
        others[span], products[span] = upper.indices, upper.data
        starts += (np.int64(starts[-1]) + upper.indptr[1:]).tolist()
    return (np.array(starts), others, products), nearest, shared


def _strongest(matrix: sparse.csr_array, scores: Floats, count: int) -> tuple[Ints, Floats]:
    """[rows, count] columns and values of each row's cells with the best scores, padded with 0."""
    cells = _best_cells(
        matrix.indptr.astype(np.int64), scores.astype(np.float32, copy=False), count
    )
    columns, values = np.zeros(cells.shape, np.int32), np.zeros(cells.shape, np.float32)
    found = cells >= 0
    columns[found], values[found] = matrix.indices[cells[found]], matrix.data[cells[found]]
    return columns, values


@Kernel
def _best_cells(starts: Longs, scores: Vector, count: int) -> Ints:
    """[rows, count] places of positive scores, best first, padded with -1."""
    best = np.full((len(starts) - 1, count), -1, np.int32)
    for row in range(len(best)):
        size, floor = 0, np.float32(0)
        for cell in range(starts[row], starts[row + 1]):
            if scores[cell] > floor:
                place, size = min(size, count - 1), min(size + 1, count)
                while place and scores[best[row, place - 1]] < scores[cell]:
                    best[row, place] = best[row, place - 1]
                    place -= 1
                best[row, place] = cell
                if size == count:
                    floor = scores[best[row, count - 1]]
    return best


@Kernel
def _regress(
    starts: Longs, others: Rows, products: Vector, sources: RowTable, shared: Matrix, ridge: float
) -> Floats:
    """[targets, sources] weights by coordinate descent. The first three are the Gram matrix."""
    weights = np.zeros(sources.shape, np.float32)
    among = np.zeros((sources.shape[1], sources.shape[1]), np.float32)
    for target in range(len(sources)):
        width = 0
        while width < len(among) and shared[target, width] > 0:
            for earlier in range(width + 1):
                pair = sources[target, width], sources[target, earlier]
                row, column = min(pair), max(pair)
                cell, left = starts[row], starts[row + 1] - starts[row]
                while left > 1:
                    cell += (others[cell + left // 2] <= column) * (left // 2)
                    left -= left // 2
                product = products[cell] if left and others[cell] == column else 0
                among[width, earlier] = among[earlier, width] = product
            among[width, width] += ridge
            width += 1
        for step in range(SWEEPS * width):
            source = step % width
            short = shared[target, source]
            for other in range(width):
                short -= among[source, other] * weights[target, other]
            weights[target, source] = max(
                weights[target, source] + short / among[source, source], 0
            )
    return weights
