"""Memory limits, and running into them."""

import resource

import duckdb
import numpy as np
import pytest
import torch

from nextpick.errors import NextpickError
from nextpick_cli.commands import inspect
from nextpick_cli.main import main
from nextpick_training import memory

CGROUPS = {
    "version 2": ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 5000, "memory.max": 7000}),
    "version 1": ("5:cpu,cpuacct:/\n4:memory:/a\n0::/", {"memory/a/memory.limit_in_bytes": 5000}),
    "version 1 in a container": ("4:memory:/host/id", {"memory/memory.limit_in_bytes": 5000}),
}


@pytest.mark.parametrize("kind", CGROUPS)
def test_the_limit_is_the_tightest_cgroups(kind, tmp_path, monkeypatch):
    own, files = CGROUPS[kind]
    for name, text in {"own": own, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    assert memory.limit() == 5000


def test_a_limit_on_the_address_space_counts(monkeypatch):
    assert memory.limit() > 10**8
    monkeypatch.setattr(resource, "getrlimit", {resource.RLIMIT_AS: (5000, 9000)}.get)
    assert memory.limit() == 5000


def too_much_for_duckdb():
    with duckdb.connect(config={"memory_limit": "2MB", "temp_directory": ""}) as db:
        db.execute("CREATE TABLE t AS FROM range(10000000)")


@pytest.mark.parametrize(
    "allocate", [lambda: np.empty(2**57), lambda: torch.empty(2**57), too_much_for_duckdb]
)
def test_a_failed_allocation_in_a_command_is_explained(allocate, monkeypatch, capsys):
    monkeypatch.setattr(inspect, "run", lambda _: allocate())
    assert main(["inspect", "log.csv"]) == 1
    assert "GB of memory" in capsys.readouterr().err


@pytest.mark.parametrize("error", [RuntimeError("a bug"), NextpickError("a message")])
def test_other_errors_pass(error):
    with pytest.raises(type(error), match=str(error)), memory.shortage_explained():
        raise error
