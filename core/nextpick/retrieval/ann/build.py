"""Building a FAISS index for a scorer, and tuning its recall against exact search."""

from collections.abc import Sequence
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from nextpick.arrays import Arrays, Floats, Ints, best_first
from nextpick.data.history import Histories, History
from nextpick.retrieval.ann.search import IvfIndex
from nextpick.retrieval.ann.storage import move_lists, rows_of
from nextpick.retrieval.eligibility import NARROW, EligibleSet
from nextpick.retrieval.index import IndexCard
from nextpick.retrieval.retriever import Retriever
from nextpick.retrieval.scan import Request
from nextpick.scorers.base import Scorer

EXACT_UP_TO = 12_000
"""Up to this many items, exact search is about as fast as an approximate one."""
TARGET_RECALL = 0.99
TUNING_REQUESTS = 400
HISTORY_LENGTHS = {"personal": (0, 0, 1, 3), "together": (1, 2, 5), "similar": (1,)}
"""The lengths of the histories that each kind of list is tuned on. 0 means a whole history."""
CODES_PER_FETCH = 300_000
"""Scanning this many quantiser codes takes about as long as one more step of `fetch`."""


def build_index(
    path: Path, kind: str, scorer: Scorer, histories: Histories
) -> tuple[IndexCard, Arrays] | None:
    """Write the index for a kind of list, and return what `open_index` needs beside its file.

    Nothing is written where a scan is as good.
    """
    size, width = scorer.items.shape
    if size > EXACT_UP_TO and scorer.searchable:
        requests = _sample_requests(histories, size, HISTORY_LENGTHS[kind])
        index, card, arrays = _tuned_ivf(scorer, requests)
        move_lists(index, path.with_suffix(".lists"))
    elif kind == "similar" and size > NARROW:
        index, arrays = faiss.IndexFlatIP(width), {}
        index.add(scorer.items)
        card = IndexCard(factory="Flat", fetch=2, recall=1.0)
    else:
        return None
    faiss.write_index(index, str(path))
    return card, arrays


def _sample_requests(histories: Histories, size: int, lengths: Sequence[int]) -> list[Request]:
    """Requests from real histories, each whole or cut down to a new visitor's few picks."""
    random, eligible = np.random.default_rng(0), EligibleSet(np.ones(size, np.bool_))
    users = np.flatnonzero(np.diff(histories.starts))
    requests = []
    for length in islice(cycle(lengths), 10 * TUNING_REQUESTS):
        history = (
            histories[int(random.choice(users))]
            if len(users)
            else History.of(random.integers(size, size=5))
        )
        if length:
            history = History.of(random.permutation(history.items[-20:])[:length])
        requests.append(Request(history, eligible, 10, history.items))
    return requests


def _tuned_ivf(scorer: Scorer, requests: list[Request]) -> tuple[Any, IndexCard, Arrays]:
    """An IVF-PQ index, with the cheapest search settings that reach the target recall."""
    size, width = scorer.items.shape
    queries = scorer.query_vectors([(request.history, False) for request in requests])[:, :width]
    forward, projection = _query_aware_maps(queries)
    vectors = (scorer.items - scorer.items.mean(axis=0)) @ forward
    lists = 2 ** round(np.log2(np.sqrt(size)))
    factory = f"IVF{lists},PQ{vectors.shape[1]}x4fsr"
    index = _trained_ivf(factory, vectors, mean_scores=scorer.items @ queries.mean(axis=0))
    arrays = {
        "projection": projection,
        "centroids": index.quantizer.reconstruct_n(0, lists),
        "assignments": _assignments(index),
    }

    trials = requests[:TUNING_REQUESTS]
    exact = [rows for rows, _ in Retriever(scorer).rank(trials)]
    for probes, fetch in _search_settings(lists, vectors.size):
        card = IndexCard(factory=factory, probes=probes, fetch=fetch, recall=0)
        served = Retriever(scorer, IvfIndex(index, card, arrays)).rank(trials)
        card.recall = round(_recall([rows for rows, _ in served], exact), 4)
        if card.recall >= TARGET_RECALL:
            break
    return index, card, arrays


def _recall(lists: list[Ints], exact: list[Ints]) -> float:
    """The share of the exact lists' items that `lists` hold."""
    shared = sum(len(np.intersect1d(*pair)) for pair in zip(lists, exact, strict=True))
    return shared / max(sum(map(len, exact)), 1)


def _trained_ivf(factory: str, vectors: Floats, mean_scores: Floats) -> Any:
    """A trained index of the vectors, which are assigned by distance and scored by inner product.

    Assigned by inner product, popular items would lie far from their centroids, and be quantised
    worst. For the same reason they make up half of the index's training sample.
    """
    index = faiss.index_factory(vectors.shape[1], factory, faiss.METRIC_INNER_PRODUCT)
    index.quantizer.metric_type, index.cp.spherical = faiss.METRIC_L2, False
    half = 25 * index.nlist
    drawn = np.random.default_rng(0).permutation(len(vectors))[:half]
    index.train(vectors[np.append(best_first(mean_scores, half), drawn)])
    index.add(vectors)
    return index


def _assignments(index: Any) -> Ints:
    """Each item's inverted list."""
    assignments = np.empty(index.ntotal, np.int32)
    for number in range(index.nlist):
        assignments[rows_of(index, number)] = number
    return assignments


def _search_settings(lists: int, codes: int) -> list[tuple[int, int]]:
    """Pairs of probes and fetch, cheapest first, for an index of this many lists and codes."""
    probes = {min(round(4 * 1.5**step), lists) for step in range(16)}
    pairs = product(probes, (2, 3, 4, 6, 9, 14, 24, 48))
    return sorted(pairs, key=lambda pair: pair[0] * codes / lists + pair[1] * CODES_PER_FETCH)


def _query_aware_maps(queries: Floats) -> tuple[Floats, Floats]:
    """Linear maps for items and for queries, which together keep their inner products.

    Quantising an item costs accuracy only along the directions that queries use, so items are
    stretched along those. A rotation then spreads them evenly over the quantiser's sub-spaces.
    """
    width = queries.shape[1]
    power, axes = np.linalg.eigh(queries.T.astype(np.float64) @ queries / len(queries))
    stretch = np.sqrt(power.clip(0) + 0.01 * power.mean() + 1e-12)
    padded = -(-width // 4) * 4
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(padded, padded)))[0][:width]
    forward, projection = (axes * stretch) @ rotation, (axes / stretch) @ rotation
    return forward.astype(np.float32), projection.astype(np.float32)
