import copy
from itertools import count

import pytest
import torch
from torch import nn

from nextpick.errors import NextpickError
from nextpick_training.engine import checkpoints, optimiser
from nextpick_training.engine.optimiser import Adam, Table
from nextpick_training.engine.trainer import Schedule, Trainable, Trainer
from nextpick_training.settings import Settings
from tests.support.planted import (
    EVERY_MODEL,
    ITEMS,
    changed,
    clicks,
    log_of,
    on_topic,
    planted_events,
    same_arrays,
    train,
)

CPU = Settings(device="cpu")
LOG = log_of(planted_events())


class Slope(Trainable):
    """Adam moves its one weight by the learning rate at each step."""

    def __init__(self, gradient=-1.0):
        super().__init__()
        self.weight, self.gradient = nn.Parameter(torch.zeros(())), gradient

    def steps(self):
        return 2

    def batches(self, random):
        return iter(range(2))

    def forward(self, batch):
        return self.gradient * self.weight


def test_early_stopping_returns_to_the_best_epoch(capsys):
    network, validations = Slope(), iter([0.1, 0.3, 0.2, 0.3, 0.9])
    with Trainer(CPU) as trainer:
        assert (
            trainer.fit("slope", network, Schedule(50, 1.0, patience=2), validations.__next__) == 2
        )
    assert network.weight.item() == pytest.approx(4)
    assert [point["validation"] for point in trainer.curve] == [0.1, 0.3, 0.2, 0.3]
    printed = capsys.readouterr()
    assert not printed.out
    assert printed.err.startswith("slope: kept epoch 2 of 4, loss -2.5000, validation 0.3000")


def test_a_later_epoch_is_kept_within_the_tolerance_of_the_highest():
    validations = iter([1.0, 0.95, 0.92, 0.89])
    assert (
        Trainer(CPU).fit("slope", Slope(), Schedule(4, 1.0, tolerance=0.1), validations.__next__)
        == 3
    )


def test_annealing_without_validation_runs_every_epoch():
    network = Slope()
    assert Trainer(CPU).fit("slope", network, Schedule(2, 1.0, patience=1, anneal=True)) == 2
    assert network.weight.item() == pytest.approx(1 + 0.75 + 0.5 + 0.25)


def test_divergence_is_an_error():
    with pytest.raises(NextpickError, match="diverged"):
        Trainer(CPU).fit("slope", Slope(float("nan")), Schedule(1, 1.0))


@pytest.mark.parametrize("large", [False, True])
def test_adam_agrees_with_torch(large, monkeypatch):
    monkeypatch.setattr(optimiser, "LARGE", 0 if large else 10)
    ours = Table(5, 3, std=1)
    theirs = copy.deepcopy(ours)
    adam = Adam(ours.parameters())
    reference = (torch.optim.SparseAdam if large else torch.optim.Adam)(theirs.parameters(), 0.1)
    for rows in ([0, 1, 1], [2, 0], [1], [3, 3, 0]):
        for table in (ours, theirs):
            table(torch.tensor(rows)).square().sum().backward()
        assert ours.weight.grad.is_sparse == large
        adam.step(0.1)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours.weight, theirs.weight)


@pytest.mark.parametrize("sizes", [(6, 20), (20, 6)])
def test_muon_moves_as_torchs_does(sizes):
    torch.manual_seed(0)
    ours, inputs = nn.Linear(*sizes, bias=False), torch.randn(50, sizes[0])
    theirs = copy.deepcopy(ours)
    adam = Adam(ours.parameters(), 0.2, layers=[ours])
    options = {"ns_steps": optimiser.MUON_ITERATIONS, "adjust_lr_fn": "match_rms_adamw"}
    reference = torch.optim.Muon(theirs.parameters(), 0.1, 0.2, **options)
    for _ in range(3):
        for layer in (ours, theirs):
            (layer(inputs) - 1).square().sum().backward()
        adam.step(0.2)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours.weight, theirs.weight, atol=0.005, rtol=0)


@pytest.mark.parametrize("name", ["default", "npe", "neumf"])
def test_large_tables_learn_as_well(name, monkeypatch):
    monkeypatch.setattr(optimiser, "LARGE", 0)
    _, scorers = train(changed(EVERY_MODEL[name], epochs=6), LOG)
    assert on_topic(scorers["personal"], map(clicks, range(ITEMS))) > 0.9


@pytest.mark.parametrize("name", ["default", "npe", "neumf"])
def test_a_run_that_is_interrupted_after_every_epoch_ends_the_same(name, tmp_path, monkeypatch):
    settings = changed(EVERY_MODEL[name], epochs=3)
    model, expected = train(settings, LOG)
    offer = checkpoints.Checkpoints.offer

    def save_and_stop(*arguments):
        offer(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    monkeypatch.setattr(checkpoints.Checkpoints, "offer", save_and_stop)
    for interruptions in count():
        try:
            resumed, scorers = train(settings, LOG, tmp_path)
            break
        except KeyboardInterrupt:
            assert interruptions < len(model.trainer.curve)
    assert interruptions == len(model.trainer.curve)
    assert resumed.trainer.curve == model.trainer.curve
    assert same_arrays(expected, scorers)


def test_a_short_run_writes_no_checkpoint(tmp_path):
    Trainer(CPU, tmp_path).fit("slope", Slope(), Schedule(3, 1.0))
    assert not list(tmp_path.iterdir())


def test_a_stage_with_a_damaged_checkpoint_is_trained_again(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    Trainer(CPU, tmp_path).fit("slope", Slope(), Schedule(1, 1.0))
    [file] = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:200])
    Trainer(CPU, tmp_path).fit("slope", network := Slope(), Schedule(1, 1.0))
    assert network.weight.item() == pytest.approx(2)


def test_a_checkpoint_that_cannot_be_written_is_explained(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    (tmp_path / "file").touch()
    with pytest.raises(NextpickError, match="Cannot write"):
        Trainer(CPU, tmp_path / "file" / "folder").fit("slope", Slope(), Schedule(1, 1.0))
