"""Builds a saved bundle's FAISS indexes, and tunes each against exact search.

Publishing runs this as `python -m nextpick.bundle.indexing FOLDER`.
"""

import sys
import time
from collections.abc import Sequence
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from nextpick.arrays import Arrays, Floats, Ints, best_first, nested, part
from nextpick.bundle.format import Bundle, save_arrays, write_manifest
from nextpick.bundle.manifest import IndexCard
from nextpick.data.history import Histories, History
from nextpick.retrieval.ann.search import ListIndex
from nextpick.retrieval.ann.storage import move_lists, rows_of
from nextpick.retrieval.eligibility import NARROW, EligibleSet
from nextpick.retrieval.retriever import Retriever
from nextpick.retrieval.scan import Request
from nextpick.scorers.base import Scorer

EXACT_UP_TO = 12_000
"""Up to this many items, exact search is about as fast as an approximate one."""
TARGET_RECALL = 0.99
TRIALS = 400
LENGTHS = {"personal": (0, 0, 1, 3), "together": (1, 2, 5), "similar": (1,)}
"""Of the histories that each kind of list is tuned on."""
NUMBERS_PER_FETCH = 300_000
"""Scanning this many coded numbers takes about as long as one more step of `fetch`."""


def build_indexes(folder: Path) -> None:
    start, bundle = time.perf_counter(), Bundle.open(folder)
    histories = Histories(part("histories", bundle.arrays))
    for name in sorted(bundle.manifest.scorers.keys() - {"trending"}):
        scorer = bundle.scorer(name)
        size, width = scorer.items.shape
        if size > EXACT_UP_TO and scorer.searchable:
            requests = _sample_requests(histories, size, LENGTHS[name])
            index, card, arrays = _approximate(scorer, requests)
            move_lists(index, folder / f"{name}.lists")
        elif name == "similar" and size > NARROW:
            index, arrays = faiss.IndexFlatIP(width), {}
            index.add(scorer.items)
            card = IndexCard(factory="Flat", fetch=2, recall=1.0)
        else:
            continue
        faiss.write_index(index, str(folder / f"{name}.faiss"))
        save_arrays(folder, nested(f"{name}-index", arrays))
        bundle.manifest.card.indexes[name] = card
    bundle.manifest.card.seconds["index"] = round(time.perf_counter() - start, 2)
    write_manifest(folder, bundle.manifest)


def agreement(lists: list[Ints], exact: list[Ints]) -> float:
    """The share of the exact lists' items that `lists` hold."""
    shared = sum(len(np.intersect1d(*pair)) for pair in zip(lists, exact, strict=True))
    return shared / max(sum(map(len, exact)), 1)


def _sample_requests(histories: Histories, size: int, lengths: Sequence[int]) -> list[Request]:
    """Real histories, each whole (length 0) or as a new visitor's few picks."""
    random, eligible = np.random.default_rng(0), EligibleSet(np.ones(size, np.bool_))
    users = np.flatnonzero(np.diff(histories.starts))
    requests = []
    for length in islice(cycle(lengths), 10 * TRIALS):
        history = (
            histories[random.choice(users)]
            if len(users)
            else History.of(random.integers(size, size=5))
        )
        if length:
            history = History.of(random.permutation(history.items[-20:])[:length])
        requests.append(Request(history, eligible, 10, history.items))
    return requests


def _approximate(scorer: Scorer, requests: list[Request]) -> tuple[Any, IndexCard, Arrays]:
    size, width = scorer.items.shape
    queries = scorer.query_vectors([(request.history, False) for request in requests])[:, :width]
    forward, projection = _balanced_space(queries)
    vectors = (scorer.items - scorer.items.mean(axis=0)) @ forward
    lists = 2 ** round(np.log2(np.sqrt(size)))
    factory = f"IVF{lists},PQ{vectors.shape[1]}x4fsr"
    index = _filled(factory, vectors, usual_scores=scorer.items @ queries.mean(axis=0))
    arrays = {
        "projection": projection,
        "centres": index.quantizer.reconstruct_n(0, lists),
        "homes": _homes(index),
    }

    trials = requests[:TRIALS]
    exact = [rows for rows, _ in Retriever(scorer).rank(trials)]
    for probes, fetch in _efforts(lists, vectors.size):
        card = IndexCard(factory=factory, probes=probes, fetch=fetch, recall=0)
        served = Retriever(scorer, ListIndex(index, card, arrays)).rank(trials)
        card.recall = round(agreement([rows for rows, _ in served], exact), 4)
        if card.recall >= TARGET_RECALL:
            break
    return index, card, arrays


def _filled(factory: str, vectors: Floats, usual_scores: Floats) -> Any:
    """Items join the list with the nearest centre, although they are scored by inner product.

    Filed by inner product, popular items would lie far from their centres, and be coded worst.
    For the same reason they make up half of what the centres and the codes are fitted to.
    """
    index = faiss.index_factory(vectors.shape[1], factory, faiss.METRIC_INNER_PRODUCT)
    index.quantizer.metric_type, index.cp.spherical = faiss.METRIC_L2, False
    half = 25 * index.nlist
    drawn = np.random.default_rng(0).permutation(len(vectors))[:half]
    index.train(vectors[np.append(best_first(usual_scores, half), drawn)])
    index.add(vectors)
    return index


def _homes(index: Any) -> Ints:
    homes = np.empty(index.ntotal, np.int32)
    for home in range(index.nlist):
        homes[rows_of(index, home)] = home
    return homes


def _efforts(lists: int, numbers: int) -> list[tuple[int, int]]:
    """Pairs of probes and fetch, cheapest first, for an index that holds this many numbers."""
    probes = {min(round(4 * 1.5**step), lists) for step in range(16)}
    pairs = product(probes, (2, 3, 4, 6, 9, 14, 24, 48))
    return sorted(pairs, key=lambda pair: pair[0] * numbers / lists + pair[1] * NUMBERS_PER_FETCH)


def _balanced_space(queries: Floats) -> tuple[Floats, Floats]:
    """Maps for items and for queries that keep their inner products.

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


if __name__ == "__main__":
    build_indexes(Path(sys.argv[1]))
