"""What can be known of the GPU path on any machine, and then the tests that need a GPU."""

import copy
import os
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

import nextpick
from benchmarks.synthetic import write_log
from nextpick.errors import NextpickError
from nextpick_training.engine import checkpoints, optimiser
from nextpick_training.engine.trainer import Trainer
from nextpick_training.settings import Settings
from tests.support.planted import (
    EVERY_MODEL,
    ITEMS,
    changed,
    clicks,
    log_of,
    on_topic,
    planted_events,
    train,
)

LOG = log_of(planted_events())
WAITS = {"_local_scalar_dense", "nonzero", "masked_select", "_unique2", "unique_consecutive"}
every_model = pytest.mark.parametrize("name", EVERY_MODEL)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


class Waits(TorchDispatchMode):
    """Notes the operations that would make the host wait for a GPU."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        masked = name == "index" and any(i is not None and i.dtype == torch.bool for i in args[1])
        if name in WAITS or masked:
            self.seen.append(name)
        return operation(*args, **kwargs or {})


@pytest.fixture
def network(name, monkeypatch):
    """The last network that the model trains, as its stage begins."""
    networks, fit = [], Trainer.fit

    def noting(trainer, stage, network, *arguments, **options):
        networks.append(copy.deepcopy(network))
        return fit(trainer, stage, network, *arguments, **options)

    monkeypatch.setattr(Trainer, "fit", noting)
    train(changed(EVERY_MODEL[name], epochs=1, batch_size=200), LOG)
    return networks[-1].train()


@every_model
def test_no_tensor_is_made_on_the_default_device(network):
    random = torch.Generator()
    with torch.device("meta"):
        losses = [network(network.draw(batch)) for batch in network.batches(random)]
    assert len(losses) == network.steps()
    assert all(loss.isfinite() for loss in losses)


@every_model
def test_the_whole_network_moves_and_a_step_reads_no_value(network):
    batch = network.draw(next(network.batches(torch.Generator())))
    network.to("meta")
    network(tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), batch)).backward()
    assert not [v for m in network.modules() for v in vars(m).values() if torch.is_tensor(v)]
    assert all(w.grad.is_meta for w in network.parameters() if w.requires_grad)


@every_model
def test_the_host_waits_only_as_an_epoch_starts(network):
    batches = network.batches(torch.Generator())
    next(batches)
    with Waits() as waits:
        network(network.draw(next(batches))).backward()
    assert waits.seen == []


def test_cuda_without_a_gpu_is_explained(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert Trainer(Settings()).device.type == "cpu"
    with pytest.raises(NextpickError, match="--device cuda needs an NVIDIA GPU"):
        Trainer(Settings(device="cuda"))


@pytest.mark.parametrize(
    ("raised", "said"),
    [
        ("The NVIDIA driver is too old (found 11040). Please update it.", "too old (found 11040)."),
        (
            "CUDA error: no kernel image is available\nSearch for it.",
            "no kernel image is available.",
        ),
    ],
)
def test_a_gpu_that_cannot_run_a_kernel_gives_way_to_the_cpu(raised, said, monkeypatch, capsys):
    def fail(*_, **__):
        raise RuntimeError(raised)

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", fail)
    assert Trainer(Settings()).device.type == "cpu"
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith("Training on the CPU")
    assert line.endswith(said)
    with pytest.raises(NextpickError, match="--device cpu") as refusal:
        Trainer(Settings(device="cuda"))
    assert said in str(refusal.value)


def test_running_out_of_gpu_memory_says_what_to_lower():
    with pytest.raises(NextpickError, match="Lower --batch-size"), Trainer(Settings()):
        raise torch.OutOfMemoryError


@needs_gpu
@every_model
def test_a_gpu_gives_the_cpus_loss_and_gradients(network):
    batch = network.draw(next(network.batches(torch.Generator())))
    results = []
    for device in ("cpu", "cuda"):
        network.eval().to(device).zero_grad()
        loss = network(tree_map_only(torch.Tensor, lambda t, to=device: t.to(to), batch))
        loss.backward()
        gradients = [w.grad.to_dense() for w in network.parameters() if w.requires_grad]
        results.append([tensor.detach().cpu().clone() for tensor in (loss, *gradients)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


@needs_gpu
@every_model
def test_a_model_trained_on_a_gpu_serves_without_one(name):
    _, scorers = train(changed(EVERY_MODEL[name], device="cuda"), LOG)
    assert all(type(a) is np.ndarray for scorer in scorers.values() for a in scorer.arrays.values())
    assert on_topic(scorers["personal"], map(clicks, range(ITEMS))) > 0.9


@needs_gpu
@pytest.mark.parametrize("name", ["default", "neumf"])
def test_a_run_resumes_on_either_device(name, tmp_path, monkeypatch):
    offer, epochs, trained = checkpoints.Checkpoints.offer, [], None

    def save_and_stop(*arguments):
        epochs.append(offer(*arguments))
        raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    monkeypatch.setattr(checkpoints.Checkpoints, "offer", save_and_stop)
    while trained is None and len(epochs) < 100:
        device = "cuda" if len(epochs) % 3 else "cpu"
        with suppress(KeyboardInterrupt):
            trained = train(changed(EVERY_MODEL[name], device=device, epochs=6), LOG, tmp_path)
    model, scorers = trained
    assert len(model.trainer.curve) == len(epochs)
    assert on_topic(scorers["personal"], map(clicks, range(ITEMS))) > 0.9


@needs_gpu
@pytest.mark.parametrize("model", ["npe", "neumf"])
def test_torchrun_trains_large_tables_on_every_gpu(model, tmp_path):
    log = write_log(tmp_path / "log.parquet", 100_000, 2000, optimiser.LARGE + 1000)
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "gpu"]
    command += ["--standalone", "--local-addr", "127.0.0.1", "-m", "nextpick_cli", "train", log]
    command += ["--model", model, "--dim", "16", "--epochs", "1", "--out", tmp_path / "models"]
    env = os.environ | {"NCCL_SOCKET_IFNAME": "lo", "NCCL_DEBUG": "VERSION"}
    job = subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)
    assert job.returncode == 0, job.stderr
    assert "NCCL version" in job.stdout + job.stderr
    recommender = nextpick.load(tmp_path / "models")
    assert recommender.card.items > optimiser.LARGE
    assert len(recommender.recommend("0", n=10).items) == 10
