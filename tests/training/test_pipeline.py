"""What `train` and `evaluate` do around the recipe."""

from dataclasses import replace

import pytest
from filelock import FileLock, Timeout

import nextpick
from nextpick.errors import NextpickError
from nextpick_training import pipeline
from nextpick_training.ingest import read_log
from nextpick_training.settings import Settings
from tests.support.planted import planted_events

QUICK = Settings(model="gmf", epochs=1, device="cpu")


def read(path, events):
    path.write_text("user,item\n" + "".join(f"u{user},i{item}\n" for user, item in events))
    return pipeline.TrainingData(*read_log([path]))


def test_the_caller_hears_of_a_version_that_passes_the_gate(tmp_path):
    out, calls = tmp_path / "models", []

    def on_publish():
        with pytest.raises(Timeout):
            FileLock(out / ".lock").acquire(timeout=0)
        calls.append(True)

    data = read(tmp_path / "log.csv", planted_events())
    data = data._replace(log=replace(data.log, custom_weights={"peek": 0.5}), store_revision=7)
    pipeline.train(lambda: data, out, QUICK, on_publish=on_publish)
    card = nextpick.load(out).card
    assert (card.weights, card.store_revision) == ({"peek": 0.5}, 7)
    shrunk = read(tmp_path / "log.csv", planted_events()[:90])
    with pytest.raises(NextpickError, match="shrunk"):
        pipeline.train(lambda: shrunk, out, QUICK, on_publish=on_publish)
    assert len(calls) == 1
