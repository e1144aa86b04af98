"""The sparse item-item term: the few items that each item points to.

Each item's column of the log is regressed on its nearest items' columns, with weights that are
not negative (as in SLIM). An item then keeps the strongest of the links that leave it.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse

from nextpick.arrays import Arrays, Floats, Ints, best_first, earlier_equals
from nextpick_training.interactions import Interactions
from nextpick_training.models.timed.calendar import recency
from nextpick_training.models.timed.design import Design

CELLS = 100_000_000
"""The most item pairs held at once, at 8 bytes each."""
SWEEPS = 8
BLOCK = 512

NO_LINKS: Arrays = {
    "link_items": np.empty((0, 0), np.int32),
    "link_strengths": np.empty((0, 0), np.float32),
}


def fit_links(log: Interactions, design: Design) -> Arrays:
    """[items, links] targets and strengths. The strongest link of a typical item is 1."""
    rows = _rows(log, design)
    gram = (rows.T.tocsr() @ rows).T.tocsr()  # Symmetric. Transposing sorts it in linear time.
    sources = _nearest(gram, design.link_candidates)
    weights = np.zeros(sources.shape, np.float32)
    counts = np.count_nonzero(sources != np.arange(log.n_items)[:, None], axis=1)
    for block in np.array_split(counts.argsort(), -(-log.n_items // BLOCK)):
        width = counts[block].max()
        if width:
            weights[block, :width] = _regress(
                gram, block, sources[block, :width], design.link_ridge
            )
    weights *= (gram.diagonal()[:, None] + design.link_ridge) ** -design.link_rarity
    return _strongest(sources, weights, design.links)


def _rows(log: Interactions, design: Design) -> sparse.csr_array:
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
    values = recency(log, design)[latest] * np.bincount(run)[run] ** -design.link_discount
    values /= np.sqrt(values @ values / max(len(values), 1))
    cells = values.astype(np.float32), (run.astype(np.int32), log.item[latest])
    return sparse.csr_array(cells, shape=(len(log), log.n_items))


def _nearest(gram: sparse.csr_array, count: int) -> Ints:
    """[items, count] other items by cosine, ascending, then padded with the item itself."""
    closeness = 1 / np.sqrt(gram.diagonal() + 1)
    nearest = np.repeat(np.arange(gram.shape[0], dtype=np.int32)[:, None], count, axis=1)
    for item, (start, end) in enumerate(pairwise(gram.indptr.tolist())):
        others = gram.indices[start:end]
        if end - start > count + 1:
            others = others[
                np.sort(best_first(gram.data[start:end] * closeness[others], count + 1))
            ]
        others = others[others != item][:count]
        nearest[item, : len(others)] = others
    return nearest


def _regress(gram: sparse.csr_array, targets: Ints, sources: Ints, ridge: float) -> Floats:
    """[targets, sources] weights, by coordinate descent on all the targets at once."""
    sources, width = sources.T, sources.shape[1]
    first, second = np.triu_indices(width)
    among = np.empty((width, width, len(targets)), np.float32)
    among[first, second] = among[second, first] = _cells(gram, sources[first], sources[second])
    among[np.arange(width), np.arange(width)] += ridge
    wanted = _cells(gram, targets, sources) * (sources != targets)
    weights = np.zeros_like(wanted)
    for source in np.tile(np.arange(width), SWEEPS):
        short = wanted[source] - np.einsum("st,st->t", among[source], weights)
        weights[source] = np.maximum(weights[source] + short / among[source, source], 0)
    return weights.T


def _cells(gram: sparse.csr_array, rows: Ints, columns: Ints) -> Floats:
    """Looked up target by target, which keeps the few rows of each in the cache."""
    rows, columns = np.broadcast_arrays(rows, columns)
    cells: Floats = gram[rows.T.ravel(), columns.T.ravel()].reshape(rows.T.shape).T
    return cells


def _strongest(sources: Ints, weights: Floats, count: int) -> Arrays:
    target, place = weights.nonzero()
    by_strength = (-weights[target, place]).argsort(kind="stable")
    target, place = target[by_strength], place[by_strength]
    source = sources[target, place]
    rank = earlier_equals(source)
    kept = rank < count
    items = np.repeat(np.arange(len(sources), dtype=np.int32)[:, None], count, axis=1)
    strengths = np.zeros(items.shape, np.float32)
    items[source[kept], rank[kept]] = target[kept]
    strengths[source[kept], rank[kept]] = weights[target, place][kept]
    if len(source):
        strengths /= np.average(strengths[:, 0], weights=np.bincount(source, minlength=len(items)))
    return {"link_items": items, "link_strengths": strengths}
