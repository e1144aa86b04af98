"""Bundles on disk: publishing, damage, rollback and pruning."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import nextpick
from nextpick.bundle.repository import ModelRepository
from nextpick.errors import BundleError, NextpickError
from tests.support.bundles import planted_bundle, publish_planted
from tests.support.processes import nextpick as command

KILLED_AT = """
import os, sys
from pathlib import Path
from nextpick.bundle import repository as versions
from tests.support.bundles import publish_planted
owner = versions.ModelRepository if sys.argv[2] == "_point_at" else versions
setattr(owner, sys.argv[2], lambda *_: os._exit(9))
publish_planted(Path(sys.argv[1]))
"""


def test_no_model_is_explained(tmp_path):
    with pytest.raises(BundleError, match=r"no model in .* `nextpick train"):
        nextpick.load(tmp_path)


def test_damage_is_named(tmp_path):
    folder = tmp_path / publish_planted(tmp_path)
    assert {path.suffix for path in folder.iterdir()} == {".npy", ".json"}
    array, manifest = folder / "personal.items.npy", folder / "manifest.json"
    array.write_bytes(array.read_bytes()[:-1] + b"\x7f")
    with pytest.raises(BundleError, match=r"personal\.items\.npy does not match"):
        nextpick.load(tmp_path)
    array.unlink()
    with pytest.raises(BundleError, match=r"personal\.items\.npy is missing"):
        nextpick.load(tmp_path)
    manifest.write_text(json.dumps({"format": 99}))
    with pytest.raises(BundleError, match="Upgrade nextpick"):
        nextpick.load(tmp_path)
    manifest.write_text("{")
    with pytest.raises(BundleError, match="unreadable"):
        nextpick.load(tmp_path)


@pytest.mark.parametrize("step", ["_build_indexes", "seal", "_point_at"])
def test_a_writer_that_dies_leaves_a_valid_folder(tmp_path, step):
    first = publish_planted(tmp_path)
    assert subprocess.run([sys.executable, "-c", KILLED_AT, tmp_path, step]).returncode == 9
    assert nextpick.load(tmp_path).card.version == first
    assert publish_planted(tmp_path) == nextpick.load(tmp_path).card.version
    assert not list(tmp_path.glob(".nextpick-*"))


def test_writers_at_once_all_publish(tmp_path):
    with ThreadPoolExecutor() as pool:
        published = list(pool.map(lambda seed: publish_planted(tmp_path, seed=seed), range(3)))
    assert ModelRepository(tmp_path).all() == sorted(published)
    assert nextpick.load(tmp_path).card.version == max(published)


def test_a_refused_bundle_leaves_nothing(tmp_path):
    def refuse():
        raise NextpickError("no")

    with pytest.raises(NextpickError):
        ModelRepository(tmp_path).publish(planted_bundle(), refuse)
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == []


def test_the_models_command(tmp_path):
    first, second, third = (publish_planted(tmp_path) for _ in range(3))

    def models(*words):
        done = command("models", *words, "--models", tmp_path)
        return done.stdout + done.stderr

    assert second in models("rollback")
    assert f"* {second}" in models()
    assert "no version '..'" in models("rollback", "..")
    assert first in models("prune", "--keep", "1")
    assert ModelRepository(tmp_path).all() == [second, third]
    assert "no version older" in models("rollback")
    assert third in models("rollback", third)


def test_pruning_spares_the_version_that_stands_in_for_a_damaged_one(tmp_path):
    oldest, served, damaged = (publish_planted(tmp_path) for _ in range(3))
    (tmp_path / damaged / "personal.items.npy").unlink()
    assert ModelRepository(tmp_path).prune(keep=1) == [oldest]
    assert ModelRepository(tmp_path).all() == [served, damaged]
