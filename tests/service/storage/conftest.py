from contextlib import ExitStack

import pytest

from tests.support.processes import RedisServer, start_cluster


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """A single Redis, and the primaries of a cluster."""
    with ExitStack() as stack:
        folder = tmp_path_factory.mktemp("servers")
        cluster = [primary for primary, _ in start_cluster(folder, stack)]
        yield {"cluster": cluster, "redis": [stack.enter_context(RedisServer(folder / "one"))]}


@pytest.fixture(params=["sqlite", "redis", "cluster"])
def address(request, tmp_path):
    """Of an empty store, of each kind in turn."""
    if request.param == "sqlite":
        return str(tmp_path / "store.db")
    for server in request.getfixturevalue("servers")[request.param]:
        server.client.flushall()
    return server.url
