"""Adds FAISS indexes to a saved bundle.

Publishing runs this as `python -m nextpick.bundle.indexing FOLDER`.
"""

import sys
import time
from pathlib import Path

from nextpick.arrays import nested, part
from nextpick.bundle.format import Bundle, save_arrays, write_manifest
from nextpick.data.history import Histories
from nextpick.retrieval.ann.build import build_index


def add_indexes(folder: Path) -> None:
    start, bundle = time.perf_counter(), Bundle.open(folder)
    histories, card = Histories(part("histories", bundle.arrays)), bundle.manifest.card
    for name in sorted(bundle.manifest.scorers.keys() - {"trending"}):
        if built := build_index(folder / f"{name}.faiss", name, bundle.scorer(name), histories):
            card.indexes[name], arrays = built
            save_arrays(folder, nested(f"{name}-index", arrays))
    card.seconds["index"] = round(time.perf_counter() - start, 2)
    write_manifest(folder, bundle.manifest)


if __name__ == "__main__":
    add_indexes(Path(sys.argv[1]))
