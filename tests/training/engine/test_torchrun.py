"""`nextpick train` as two real processes, on loopback."""

import subprocess
import sys
from contextlib import contextmanager

import pytest
from torch import distributed

import nextpick
from benchmarks.synthetic import write_log
from nextpick.errors import BundleError, NextpickError
from nextpick_training.engine.device import CPU
from nextpick_training.engine.distributed import ProcessGroup
from tests.support import processes
from tests.support.processes import PATIENCE, environment, eventually, free_ports

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
MODELS = {"default": ["--epochs", "3"], "neumf": ["--model", "neumf", "--epochs", "12"]}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("log") / "log.parquet", 40_000, 2000, 400)


def train(log, out, *flags):
    return ["train", str(log), "--out", str(out), "--device", "cpu", "--dim", "16", *flags]


@contextmanager
def started(command, output, **variables):
    env = environment(OMP_NUM_THREADS="1", **LOOPBACK, **variables)
    with output.open("w") as file:
        process = subprocess.Popen(command, env=env, stdout=file, stderr=file)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def best_validation(out):
    return max(point["validation"] or 0 for point in nextpick.load(out).card.curve)


@pytest.mark.parametrize("model", MODELS)
def test_two_processes_publish_one_model_as_good_as_ones(model, log, tmp_path):
    one, two, output = tmp_path / "one", tmp_path / "two", tmp_path / "output"
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    torchrun += ["--master-addr", "127.0.0.1", "--master-port", str(free_ports(1)[0])]
    with started(
        [*torchrun, "-m", "nextpick_cli", *train(log, two, *MODELS[model])], output
    ) as job:
        assert job.wait(5 * PATIENCE) == 0, output.read_text()
    assert output.read_text().count("Published version") == 1
    assert processes.nextpick(*train(log, one, *MODELS[model])).returncode == 0
    assert best_validation(two) == pytest.approx(best_validation(one), rel=0.15)


@contextmanager
def two_machines(folder, leaders, others):
    """Two commands, started with no launcher to stop the survivor. They write to files 0 and 1."""
    group = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_ports(1)[0])}
    with (
        started(leaders, folder / "0", RANK="0", **group) as leader,
        started(others, folder / "1", RANK="1", **group) as other,
    ):
        yield leader, other


def test_a_dead_process_ends_the_job_with_nothing_published(log, tmp_path):
    out, output = tmp_path / "models", tmp_path / "0"
    flags = ["--model", "neumf", "--pretrain", "--batch-size", "2000", "--epochs", "6"]
    command = [*processes.NEXTPICK, *train(log, out, *flags)]
    with two_machines(tmp_path, command, command) as (leader, other):
        eventually(lambda: "gmf: kept" in output.read_text() or leader.poll(), 5 * PATIENCE)
        other.kill()
        assert leader.wait(PATIENCE) != 0
    assert "Another training process stopped" in output.read_text()
    assert "Traceback" not in output.read_text()
    with pytest.raises(BundleError):
        nextpick.load(out)


@pytest.mark.parametrize("leader_has_log", [True, False])
def test_the_leader_reads_for_all(log, tmp_path, leader_has_log):
    logs = [log, tmp_path / "nowhere.csv"][:: 1 if leader_has_log else -1]
    flags = ["--model", "gmf", "--epochs", "1"]
    commands = [[*processes.NEXTPICK, *train(path, tmp_path / "models", *flags)] for path in logs]
    with two_machines(tmp_path, *commands) as both:
        assert [process.wait(5 * PATIENCE) for process in both] == [int(not leader_has_log)] * 2
    for rank, cause in enumerate(["nowhere.csv", "Another training process stopped"]):
        assert (cause in (tmp_path / str(rank)).read_text()) != leader_has_log
        assert "Traceback" not in (tmp_path / str(rank)).read_text()


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_two_processes_train_large_tables(log, tmp_path, as_on_a_gpu):
    """A large table's gradient is sparse on a CPU, and dense on a GPU."""
    code = f"""
import sys, torch
from nextpick_cli.main import main
from nextpick_training.engine import optimiser
optimiser.LARGE, torch.nn.Parameter.is_cpu = 0, {not as_on_a_gpu}
sys.exit(main())"""
    command = [sys.executable, "-c", code, *train(log, tmp_path / "models", "--epochs", "1")]
    with two_machines(tmp_path, command, command) as both:
        codes = [process.wait(5 * PATIENCE) for process in both]
    assert codes == [0, 0], (tmp_path / "0").read_text()


def test_a_failing_process_does_not_wait_for_the_others(monkeypatch):
    ends, group = [], ProcessGroup(CPU)
    monkeypatch.setattr(distributed, "broadcast_object_list", lambda _: None)
    monkeypatch.setattr(distributed, "destroy_process_group", lambda: ends.append(True))
    group.joined = True
    with pytest.raises(NextpickError, match="its own message"), group:
        raise NextpickError("its own message")
    assert not ends
    with group:
        pass
    assert ends
