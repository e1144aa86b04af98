"""Which tests are slow, and fixtures for real processes, each stopped when its test ends."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.processes import RedisServer, Service

SLOW = [
    "benchmarks",
    "cli",
    "core/bundle",
    "formats",
    "packaging/test_compose.py",
    "remote",
    "service/console",
    "service/jobs",
    "service/placements/test_second_week.py",
    "service/placements/test_shoppers.py",
    "service/placements/test_statistics.py",
    "service/runtime/test_crowd.py",
    "service/runtime/test_faults.py",
    "service/runtime/test_mirror.py",
    "service/runtime/test_swaps.py",
    "service/storage/test_redis.py",
    "service/test_manual.py",
    "service/test_server.py",
    "training/engine",
    "training/evaluation",
    "training/models",
    "training/test_pipeline.py",
]
"""The folders and files whose tests train, drive a browser, start many processes or wait long."""
LONGEST = {"test_run.py", "test_compose.py", "test_month.py", "test_serving.py", "test_replay.py"}
LONGEST |= {"test_manual.py", "test_kubernetes.py", "test_evaluation.py"}


def pytest_configure(config):
    """Parallel runs get a thread each: torch's threads spin while they wait for a busy core.

    Hundreds of processes are started, so they may keep their bytecode.
    """
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if config.getoption("numprocesses", None):
        os.environ.setdefault("OMP_NUM_THREADS", "1")
        config.option.loadscopereorder = False


def pytest_collection_modifyitems(items):
    """The longest files start first, so that no worker idles at the end."""
    items.sort(key=lambda item: item.path.name not in LONGEST)


def pytest_itemcollected(item):
    if any(item.path.is_relative_to(Path(__file__).parent / place) for place in SLOW):
        item.add_marker(pytest.mark.slow)


@pytest.fixture
def redis_server(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    """The address of an empty store, of each kind in turn."""
    if request.param == "redis":
        return request.getfixturevalue("redis_server").url
    return str(tmp_path / "store.db")


@pytest.fixture
def serve(tmp_path):
    """`serve("--models", folder, NEXTPICK_API_KEY="k")` gives a ready `Service` in `tmp_path`."""
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(Service(*args, cwd=tmp_path, **options))
