"""Searching a FAISS index. No other module of a serving process touches FAISS."""

from pathlib import Path
from typing import Any

import faiss
import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.manifest import IndexCard
from nextpick.pool import Region


class FaissIndex:
    """An index over item vectors, and the projection that takes a query into their space."""

    def __init__(self, index: Any, projection: Floats, card: IndexCard) -> None:
        self._index = index
        self._projection = projection
        self._probes = card.probes
        self.fetch = card.fetch

    def search(self, queries: Floats, count: int, region: Region, effort: int) -> Ints:
        faiss.omp_set_num_threads(1)  # Per thread. Workers are the unit of parallelism.
        if isinstance(self._index, faiss.IndexIVF):
            # A filter thins every list, so more of them hold the same number of eligible items.
            probes = min(int(self._probes * effort / region.share), self._index.nlist)
            parameters = faiss.SearchParametersIVF(nprobe=probes)
        else:
            parameters = faiss.SearchParameters()
        if region.share < 1:
            parameters.sel = selector = faiss.IDSelectorBitmap(region.bitmap)  # noqa: F841
        projected = queries[:, : len(self._projection)] @ self._projection
        rows: Ints = self._index.search(projected, count, params=parameters)[1]
        return rows


def save_index(folder: Path, name: str, index: Any, projection: Floats) -> None:
    faiss.write_index(index, str(folder / f"{name}.faiss"))
    np.save(folder / f"{name}-projection.npy", projection)


def open_index(folder: Path, name: str, card: IndexCard) -> FaissIndex:
    index = faiss.read_index(str(folder / f"{name}.faiss"), faiss.IO_FLAG_MMAP_IFC)
    return FaissIndex(index, np.load(folder / f"{name}-projection.npy"), card)
