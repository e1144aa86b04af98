import shutil
from contextlib import ExitStack

import pytest

from tests.support.bundles import publish_planted
from tests.support.processes import RedisServer, Service
from tests.support.traffic import ODD_IDS


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A models folder that tests only read. The last items and users have `ODD_IDS`."""
    root = tmp_path_factory.mktemp("planted")
    item_ids = [f"i{k}" for k in range(2490)] + ODD_IDS
    user_ids = [f"u{k}" for k in range(40)] + ODD_IDS
    publish_planted(root, items=2500, users=50, item_ids=item_ids, user_ids=user_ids)
    return root


@pytest.fixture
def models(planted, tmp_path):
    """A copy of it, where `serve` looks by default. It remembers no other test's store."""
    return shutil.copytree(planted, tmp_path / "models", ignore=lambda *_: ["sources.json"])


@pytest.fixture(scope="module", params=["sqlite", "redis"])
def shop(request, planted, tmp_path_factory):
    """A service that a module's tests share, on each kind of store."""
    folder = tmp_path_factory.mktemp("shop")
    with ExitStack() as stack:
        store = folder / "store.db"
        if request.param == "redis":
            store = stack.enter_context(RedisServer(folder)).url
        yield stack.enter_context(Service("--models", planted, "--store", store))
