"""What `train` and `evaluate` do around the recipe."""

from dataclasses import replace

import pytest
from filelock import FileLock, Timeout

import nextpick
from nextpick.bundle.format import Bundle
from nextpick.bundle.repository import ModelRepository
from nextpick.errors import NextpickError
from nextpick_training import pipeline, recipe
from nextpick_training.evaluation import compare
from nextpick_training.ingest import read_log
from nextpick_training.settings import Settings
from tests.support.planted import planted_events, same_arrays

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


@pytest.mark.parametrize("name", ["npe", "gmf"])
def test_evaluate_measures_the_model_that_train_makes_of_the_past(name, tmp_path, monkeypatch):
    settings = Settings(model=name, epochs=3, dim=8, seed=5, device="cpu")
    log, reading = read(tmp_path / "log.csv", planted_events())[:2]
    monkeypatch.setattr(recipe.Trained, "stages", lambda trained: trained.scorers)
    monkeypatch.setattr(compare, "evaluate", lambda models, split, *_: (models[name], split.past))
    measured, past = pipeline.evaluate(log, [settings])
    assert len(past) < len(log)
    pipeline.train(lambda: pipeline.TrainingData(past, reading), tmp_path, settings)
    bundle = Bundle.open(ModelRepository(tmp_path).current_folder())
    assert same_arrays(measured, {kind: bundle.scorer(kind) for kind in measured})
