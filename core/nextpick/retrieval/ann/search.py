"""Searching a FAISS index."""

from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import faiss
import numpy as np

from nextpick.arrays import Arrays, Floats, Ints
from nextpick.bundle.manifest import IndexCard
from nextpick.retrieval.ann.storage import map_lists
from nextpick.retrieval.eligibility import Region


class FlatIndex:
    """Exact search over the item vectors themselves."""

    def __init__(self, index: Any, card: IndexCard) -> None:
        self._index = index
        self.fetch = card.fetch

    def search(self, queries: Floats, count: int, region: Region, effort: int) -> Ints:
        parameters = _confined(faiss.SearchParameters(), region)
        rows: Ints = self._index.search(queries, count, params=parameters)[1]
        return rows


class ListIndex:
    """An inverted file. Its arrays are the `projection` that takes a query into its space, the
    `centres` of its lists, and `homes`, which is each item's list.
    """

    def __init__(self, index: Any, card: IndexCard, arrays: Arrays) -> None:
        self._index = index
        self._projection, self._centres = arrays["projection"], arrays["centres"]
        self._homes = arrays["homes"]
        self._quota = card.probes * len(self._homes) / len(self._centres)
        self._sizes: WeakKeyDictionary[Region, Ints] = WeakKeyDictionary()
        self.fetch = card.fetch

    def search(self, queries: Floats, count: int, region: Region, effort: int) -> Ints:
        projected = np.vecmat(queries[:, : len(self._projection)], self._projection)
        # A filter removes the clear winners that the index was tuned on, so it must look further.
        quota = self._quota * effort / max(region.share, 0.5)
        lists, closeness = self._probes(projected, region, quota)
        parameters = _confined(faiss.SearchParametersIVF(nprobe=lists.shape[1]), region)
        rows, scores = (np.empty((len(queries), count), kind) for kind in (np.int64, np.float32))
        given, *others = map(faiss.swig_ptr, (projected, lists, closeness, scores, rows))
        # The plain Python form of this call takes no parameters.
        self._index.search_preassigned_c(len(queries), given, count, *others, False, parameters)
        return rows

    def _probes(self, queries: Floats, region: Region, quota: float) -> tuple[Ints, Floats]:
        """Each query's best lists, padded with -1, until they hold `quota` eligible items.

        A fixed number would not do: a filter can empty the very lists that suit a query.
        """
        if (sizes := self._sizes.get(region)) is None:
            sizes = np.bincount(self._homes[region.mask], minlength=len(self._centres))
            self._sizes[region] = sizes
        closeness = np.matvec(self._centres, queries)
        lists = (-closeness).argsort()
        held = sizes.take(lists)
        wanted = (held > 0) & (held.cumsum(axis=1) - held < quota)
        used = wanted.any(axis=0)
        lists, wanted = lists.compress(used, axis=1), wanted.compress(used, axis=1)
        closeness = np.take_along_axis(closeness, lists, axis=1)
        # FAISS rounds by the range of all that it is given, so padding must not widen that.
        highest = closeness.max(axis=1, keepdims=True, where=wanted, initial=-np.inf)
        return np.where(wanted, lists, -1), np.where(wanted, closeness, highest)


def open_index(path: Path, card: IndexCard, arrays: Arrays) -> FlatIndex | ListIndex:
    index = faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC)
    if not arrays:
        return FlatIndex(index, card)
    map_lists(index, path.with_suffix(".lists"), arrays["homes"])
    return ListIndex(index, card, arrays)


def _confined(parameters: Any, region: Region) -> Any:
    """To the region, and to this thread: workers are the unit of parallelism."""
    faiss.omp_set_num_threads(1)
    if region.share < 1:
        parameters.sel = faiss.IDSelectorBitmap(region.bitmap)
    return parameters
