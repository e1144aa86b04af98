"""The baselines' interaction and item-item matrices, within a fixed memory budget."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from nextpick.arrays import Floats, Ints, best_first, offsets
from nextpick_training.data.interactions import Interactions

DENSE_ITEMS = 10_000
"""A dense items-by-items matrix holds only this many of the most popular items: 400 MB."""
BLOCK_CELLS = 1 << 22


def recent_likes(log: Interactions, half_life: float) -> sparse.csr_array:
    """[users, items]: the decay of each pair's latest liked event."""
    keep = (log.user >= 0) & (log.weight > 0)
    pair = log.user[keep].astype(np.int64) * log.n_items + log.item[keep]
    pairs, latest = np.unique(pair[::-1], return_index=True)
    values = log.popularity.decay(half_life)[keep][::-1][latest].astype(np.float32)
    return sparse.csr_array((values, divmod(pairs, log.n_items)), (log.n_users, log.n_items))


def recent_orders(log: Interactions, half_life: float) -> sparse.csr_array:
    """[orders, items]: each order's liked items, weighted by its decay and by size^-0.25."""
    keep = (log.order >= 0) & (log.weight > 0)
    cells = np.ones(keep.sum(), np.float32), (log.order[keep], log.item[keep])
    orders = sparse.csr_array(cells, (log.order.max(initial=0) + 1, log.n_items)).sign()
    weights = np.zeros(orders.shape[0])
    weights[log.order[keep]] = log.popularity.decay(half_life)[keep]
    weights *= np.diff(orders.indptr).clip(1) ** -0.25
    return sparse.diags_array(weights, dtype=np.float32) @ orders


def dense_gram(rows: sparse.csr_array) -> tuple[Floats, Ints, str | None]:
    """X'X over the items that fit, those items, and a note if they are not all."""
    counts = np.bincount(rows.indices, minlength=rows.shape[1])
    used = np.count_nonzero(counts)
    kept = np.sort(best_first(counts.astype(float), int(np.clip(used, 1, DENSE_ITEMS))))
    rows = rows[:, kept]
    columns = rows.T.tocsr()
    gram = np.empty((len(kept), len(kept)), np.float32)
    step = max(BLOCK_CELLS // len(kept), 1)
    for start in range(0, len(kept), step):
        gram[start : start + step] = (columns[start : start + step] @ rows).toarray()
    note = f"cut to the {len(kept):,} most popular of {used:,} items" if used > len(kept) else None
    return gram, kept, note


def within_pairs(rows: sparse.csr_array, pairs: int) -> tuple[sparse.csr_array, str | None]:
    """A fixed sample of the rows that makes at most `pairs` pairs of items, and a note if cut."""
    work = np.diff(rows.indptr).astype(np.int64) ** 2
    if work.sum() <= pairs:
        return rows, None
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(work <= pairs // 20))
    kept = np.sort(shuffled[work[shuffled].cumsum() <= pairs])
    return rows[kept], f"fitted on a sample of {len(kept):,} in {len(work):,} histories"


def nearest(rows: sparse.csr_array, neighbours: int, shrink: float) -> sparse.csr_array:
    """[items, items]: in row i, the highest values of x_i . x_j / (|x_i| |x_j| + shrink)."""
    columns = rows.T.tocsr()
    lengths = np.sqrt(columns.power(2).sum(axis=1))
    work = (columns.sign() @ np.diff(rows.indptr)).clip(max=rows.shape[1]).cumsum()
    edges = np.unique([0, *np.flatnonzero(np.diff(work // BLOCK_CELLS)) + 1, len(work)])
    items, values = [], []
    for first, last in pairwise(edges):
        block = columns[first:last] @ rows
        for item, (start, end) in enumerate(pairwise(block.indptr), first):
            others = block.indices[start:end]
            cosines = block.data[start:end] / (lengths[item] * lengths[others] + shrink + 1e-12)
            best = best_first(cosines, neighbours)
            items.append(others[best])
            values.append(cosines[best])
    starts = offsets(np.array([len(row) for row in items]))
    return sparse.csr_array(
        (np.concatenate(values), np.concatenate(items), starts), (len(work),) * 2
    )
