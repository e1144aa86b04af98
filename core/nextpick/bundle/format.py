"""A bundle: one immutable folder holding a manifest, `.npy` arrays and FAISS indexes."""

import json
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nextpick.arrays import Arrays, Floats, nested, part
from nextpick.bundle.manifest import FORMAT, Manifest, ModelCard
from nextpick.crowd.picks import NO_PICKS, Picks
from nextpick.data.catalogue import pack_catalogue
from nextpick.data.history import Histories
from nextpick.data.items import Item
from nextpick.data.strings import Keys
from nextpick.disk import flush
from nextpick.errors import BundleError
from nextpick.retrieval.index import Index
from nextpick.scorers import SCORERS
from nextpick.scorers.base import Scorer

MANIFEST = "manifest.json"
FORMAT_1_NAMES = {
    "centres": "centroids",
    "homes": "assignments",
    "link_items": "neighbours",
    "link_strengths": "neighbour_weights",
    "order_ticks": "order_age",
    "pause_ticks": "pause_age",
    "shelves": "primary_categories",
    "timed": "default",
}
"""What format 1 called some arrays and a kind of scorer, and their names now."""


@dataclass
class Bundle:
    """A model and all else that serving it takes. Opened from disk, its arrays are mapped."""

    manifest: Manifest
    arrays: Arrays
    indexes: dict[str, Index] = field(default_factory=dict)

    @classmethod
    def build(
        cls,
        card: ModelCard,
        scorers: Mapping[str, Scorer],
        histories: Histories,
        user_ids: Sequence[str],
        item_ids: Sequence[str],
        catalogue: Sequence[Item],
        popularity: Floats,
        window: Picks = NO_PICKS,
        reranker: Arrays | None = None,
    ) -> Bundle:
        """A new bundle. `scorers` has "personal", "similar", "trending" and maybe "together"."""
        arrays = {
            **nested("users", Keys.pack(user_ids)),
            **nested("histories", histories.arrays),
            **nested("catalogue", pack_catalogue(item_ids, catalogue, popularity)),
            **nested("crowd", window._asdict()),
            **nested("reranker", reranker or {}),
        }
        for name, scorer in scorers.items():
            arrays.update(nested(name, scorer.arrays))
        kinds = {name: scorer.kind for name, scorer in scorers.items()}
        return cls(Manifest(card=card, scorers=kinds), arrays)

    @classmethod
    def open(cls, folder: Path) -> Bundle:
        """Map a folder's arrays. The caller verifies it first, and opens the indexes."""
        arrays = {
            path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in folder.glob("*.npy")
        }
        bundle = cls(read_manifest(folder), arrays)
        return _from_format_1(bundle) if bundle.manifest.format == 1 else bundle

    def scorer(self, name: str) -> Scorer:
        return SCORERS[self.manifest.scorers[name]](part(name, self.arrays))

    def save(self, folder: Path) -> None:
        """Write the arrays and the manifest. `seal` finishes the folder."""
        save_arrays(folder, self.arrays)
        write_manifest(folder, self.manifest)


def load_bundle(folder: Path, unused: Collection[str] = ()) -> Bundle:
    """Verify a bundle and open it for serving, without the indexes of `unused` scorers."""
    verify(folder)
    bundle = Bundle.open(folder)
    for name, card in bundle.manifest.card.indexes.items():
        if name not in unused:
            # FAISS is slow to load, and must not share a process with torch.
            from nextpick.retrieval.ann.search import open_index

            arrays = part(f"{name}-index", bundle.arrays)
            bundle.indexes[name] = open_index(folder / f"{name}.faiss", card, arrays)
    return bundle


def save_arrays(folder: Path, arrays: Arrays) -> None:
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", np.ascontiguousarray(array), allow_pickle=False)


def read_manifest(folder: Path) -> Manifest:
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        if fields["format"] > FORMAT:
            raise BundleError(
                f"{folder} has bundle format {fields['format']}, and this nextpick reads up to "
                f"{FORMAT}. Upgrade nextpick."
            )
        return Manifest.model_validate(fields)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(folder, f"{MANIFEST} is missing or unreadable") from error


def write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")


def seal(folder: Path, version: str) -> None:
    """Record the version and the checksums, and flush every file to disk."""
    manifest = read_manifest(folder)
    manifest.card.version = version
    files = sorted(path for path in folder.iterdir() if path.name != MANIFEST)
    manifest.checksums = {path.name: _checksum(path) for path in files}
    write_manifest(folder, manifest)
    for path in (*folder.iterdir(), folder):
        flush(path)


def verify(folder: Path) -> None:
    """Raise `BundleError` unless every file is there and matches its checksum."""
    checksums = read_manifest(folder).checksums
    if not checksums:
        raise _damaged(folder, "it was never finished")
    for name, expected in checksums.items():
        if not (folder / name).is_file():
            raise _damaged(folder, f"{name} is missing")
        if _checksum(folder / name) != expected:
            raise _damaged(folder, f"{name} does not match its checksum")


def _from_format_1(bundle: Bundle) -> Bundle:
    """Migrate a bundle from format 1, in memory: one on disk never changes."""

    def renamed(name: str) -> str:
        return ".".join(FORMAT_1_NAMES.get(word, word) for word in name.split("."))

    manifest = bundle.manifest
    manifest.scorers = {name: renamed(kind) for name, kind in manifest.scorers.items()}
    arrays = {renamed(name): array for name, array in bundle.arrays.items()}
    units = {
        f"{name}.unit": np.ones(1) for name, kind in manifest.scorers.items() if kind == "default"
    }
    manifest.card.closed_catalogue = bool(manifest.card.reading.get("item_file"))
    return Bundle(manifest, {**arrays, **units, **nested("crowd", NO_PICKS._asdict())})


def _checksum(path: Path) -> str:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"


def _damaged(folder: Path, why: str) -> BundleError:
    return BundleError(
        f"The bundle {folder} is damaged: {why}. Train again, or run `nextpick models rollback`."
    )
