"""Fixtures for real processes. Each is stopped when its test ends."""

from contextlib import ExitStack

import pytest

from tests.support.processes import RedisServer, Service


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
