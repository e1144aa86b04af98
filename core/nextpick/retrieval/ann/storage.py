"""An inverted file's lists, kept in a file of their own so that workers map and share them.

FAISS would read the lists of a fast-scan index into each process. Here each list is its codes and
then its ids, both padded to whole blocks, which is the layout of FAISS's lists on disk.
"""

from pathlib import Path
from typing import Any

import faiss
import numpy as np

from nextpick.arrays import Ints

BLOCK = 32
ID_BYTES = 8


def rows_of(index: Any, number: int) -> Ints:
    """The items in one inverted list."""
    size = index.invlists.list_size(number)
    return np.array(
        faiss.rev_swig_ptr(index.invlists.get_ids(number), size) if size else [], np.int64
    )


def move_lists(index: Any, path: Path) -> None:
    """Write the lists to `path`, and leave the index empty."""
    with path.open("wb") as file:
        for number in range(index.nlist):
            if len(rows := rows_of(index, number)):
                capacity = _capacity(len(rows))
                codes = faiss.rev_swig_ptr(
                    index.invlists.get_codes(number), capacity * index.code_size
                )
                file.write(codes.tobytes() + np.pad(rows, (0, capacity - len(rows))).tobytes())
    index.reset()


def map_lists(index: Any, path: Path, assignments: Ints) -> None:
    """Undo `move_lists`, given each item's list."""
    lists = faiss.OnDiskInvertedLists(index.nlist, index.code_size, str(path))
    lists.lists.clear()
    for size in np.bincount(assignments, minlength=index.nlist).tolist():
        entry = faiss.OnDiskOneList()
        entry.size, entry.capacity, entry.offset = size, _capacity(size), lists.totsize
        lists.lists.push_back(entry)
        lists.totsize += entry.capacity * (index.code_size + ID_BYTES)
    lists.read_only, lists.prefetch_nthread = True, 0
    lists.do_mmap()
    index.replace_invlists(lists, True)
    lists.this.disown()  # The index frees them now.
    index.ntotal = len(assignments)


def _capacity(size: int) -> int:
    return -(-size // BLOCK) * BLOCK
