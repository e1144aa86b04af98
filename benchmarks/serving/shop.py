"""A bundle under test: where it comes from, and random users and items of it."""

import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.serving.processes import NEXTPICK
from benchmarks.serving.synthetic import publish_synthetic
from nextpick.arrays import Arrays, part
from nextpick.bundle.format import MANIFEST, load_bundle, seal
from nextpick.bundle.repository import ModelRepository
from nextpick.data.history import Histories
from nextpick.recommender import Recommender

SIZES: Mapping[str, int] = {"100k": 100_000, "1m": 1_000_000}
"""The items, and also the users, of each synthetic bundle."""


class Shop:
    """The last `set_aside` users are never drawn."""

    def __init__(self, models: Path, set_aside: int = 0) -> None:
        self.models, self.folder = (
            models.resolve(),
            ModelRepository(models).current_folder().resolve(),
        )
        self.bundle = load_bundle(self.folder)
        self.api = Recommender(self.bundle)
        self.histories = Histories(part("histories", self.bundle.arrays))
        self.random = Random(0)
        self._drawn = len(self.api.users) - set_aside

    def __str__(self) -> str:
        card = self.api.card
        origin = ", with synthetic vectors" if card.synthetic and not card.curve else ""
        indexes = ", ".join(f"{name} {index.factory}" for name, index in card.indexes.items())
        return (
            f"Model {card.model}{origin}: {card.items:,} items, {card.users:,} users, "
            f"{card.events:,} events. Indexes: {indexes or 'none'}."
        )

    def user(self) -> str:
        return self.api.users[self.random.randrange(self._drawn)]

    def item(self) -> str:
        """The item of a random training event, so popular items come up more often."""
        events = self.histories.starts[self._drawn]
        return self.api.catalogue.id(int(self.histories.items[self.random.randrange(events)]))

    def items(self, count: int) -> list[str]:
        """The last items of one user's history, so that they belong together."""
        rows = self.histories[self.random.randrange(self._drawn)].items[-count:]
        return [self.api.catalogue.id(row) for row in rows.tolist()]

    def republish(self, models: Path, changed: Arrays) -> str:
        """Make this bundle, with some arrays changed, the current version in another folder."""
        versions = ModelRepository(models)
        version = f"20000101-000000-{len(versions.all()):06}"
        folder = shutil.copytree(self.folder, models / version, copy_function=_link)
        for name, array in changed.items():
            (folder / f"{name}.npy").unlink()
            np.save(folder / f"{name}.npy", array)
        seal(folder, version)
        (models / "current").write_text(version)
        return version


class Cache:
    """Bundles that are built on first use and then kept."""

    def __init__(self, root: Path, log: Path | None) -> None:
        self._root, self._log = root, log

    def trained(self, model: str) -> Path:
        models = self._root / f"{self._log.name if self._log else 'retail'}-{model}"
        if not ModelRepository(models).current():
            from benchmarks.datasets import data_file  # This loads the training libraries.

            log = self._log or data_file("online-retail/online_retail.csv.gz")
            command = [*NEXTPICK, "train", str(log), "--out", str(models), "--model", model]
            subprocess.run(command, stdout=sys.stderr, check=True)
        return models

    def synthetic(self, size: str) -> Path:
        models = self._root / f"synthetic-{size}"
        if not ModelRepository(models).current():
            publish_synthetic(self.trained("npe"), models, SIZES[size], SIZES[size])
        return models


def _link(source: str, target: str) -> None:
    if Path(source).name == MANIFEST:
        shutil.copy(source, target)
    else:
        Path(target).symlink_to(source)
