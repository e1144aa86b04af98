"""Searching a FAISS index."""

from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import faiss
import numpy as np

from nextpick.arrays import Arrays, Floats, Ints
from nextpick.retrieval.ann.storage import map_lists
from nextpick.retrieval.eligibility import Region
from nextpick.retrieval.index import IndexCard


class FlatIndex:
    """Exact search over the item vectors themselves. With a filter, FAISS does without BLAS."""

    suits_filters = False

    def __init__(self, index: Any, card: IndexCard) -> None:
        self._index = index
        self.fetch = card.fetch

    def search(self, queries: Floats, count: int, region: Region, effort: int) -> Ints:
        parameters = _restricted(faiss.SearchParameters(), region)
        rows: Ints = self._index.search(queries, count, params=parameters)[1]
        return rows


class IvfIndex:
    """Approximate search of an inverted file with product quantisation (IVF-PQ).

    Its arrays are the `projection` that takes a query into its space, the `centroids` of its
    lists, and `assignments`, which is each item's list.
    """

    suits_filters = True

    def __init__(self, index: Any, card: IndexCard, arrays: Arrays) -> None:
        self._index = index
        self._projection, self._centroids = arrays["projection"], arrays["centroids"]
        self._assignments = arrays["assignments"]
        self._quota = card.probes * len(self._assignments) / len(self._centroids)
        self._sizes: WeakKeyDictionary[Region, Ints] = WeakKeyDictionary()
        self.fetch = card.fetch

    def search(self, queries: Floats, count: int, region: Region, effort: int) -> Ints:
        projected = np.asarray(np.vecmat(queries[:, : len(self._projection)], self._projection))
        # A filter removes the clear winners that the index was tuned on, so it must look further.
        quota = self._quota * effort / max(region.share, 0.5)
        lists, coarse = self._probes(projected, region, quota)
        parameters = _restricted(faiss.SearchParametersIVF(nprobe=lists.shape[1]), region)
        rows, scores = (np.empty((len(queries), count), kind) for kind in (np.int64, np.float32))
        given, *others = map(faiss.swig_ptr, (projected, lists, coarse, scores, rows))
        # The plain Python form of this call takes no parameters.
        self._index.search_preassigned_c(len(queries), given, count, *others, False, parameters)
        return rows

    def _probes(self, queries: Floats, region: Region, quota: float) -> tuple[Ints, Floats]:
        """Each query's best lists, with their coarse scores: enough to hold `quota` eligible items.

        A fixed number would not do: a filter can empty the very lists that suit a query. Shorter
        rows are padded with -1.
        """
        if (sizes := self._sizes.get(region)) is None:
            sizes = np.bincount(self._assignments[region.mask], minlength=len(self._centroids))
            self._sizes[region] = sizes
        coarse = np.matvec(self._centroids, queries)
        lists = (-coarse).argsort()
        held = sizes.take(lists)
        wanted = (held > 0) & (held.cumsum(axis=1) - held < quota)
        used = wanted.any(axis=0)
        lists, wanted = lists.compress(used, axis=1), wanted.compress(used, axis=1)
        coarse = np.take_along_axis(coarse, lists, axis=1)
        # FAISS rounds by the range of all that it is given, so padding must not widen that.
        highest = coarse.max(axis=1, keepdims=True, where=wanted, initial=-np.inf)
        return np.where(wanted, lists, -1), np.where(wanted, coarse, highest)


def open_index(path: Path, card: IndexCard, arrays: Arrays) -> FlatIndex | IvfIndex:
    """Memory-map an index that `build_index` wrote, so that workers share it."""
    index = faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC)
    if not arrays:
        return FlatIndex(index, card)
    map_lists(index, path.with_suffix(".lists"), arrays["assignments"])
    return IvfIndex(index, card, arrays)


def _restricted(parameters: Any, region: Region) -> Any:
    """Limit a search to the region, and to one thread: workers are the unit of parallelism."""
    faiss.omp_set_num_threads(1)
    if region.share < 1:
        parameters.sel = faiss.IDSelectorBitmap(region.bitmap)
    return parameters
