"""The servers that this folder's tests share, and a way to run a command in the test's process."""

import json
from functools import cache

import pytest
from botocore.loaders import create_loader

from nextpick_cli.main import main
from tests.support import servers

shared_loader = cache(create_loader)
"""Each client would otherwise parse the description of S3's API again."""


@pytest.fixture(scope="session")
def seaweedfs(tmp_path_factory):
    with servers.seaweedfs(tmp_path_factory.mktemp("seaweedfs")) as server:
        yield server


@pytest.fixture
def s3(seaweedfs, monkeypatch, tmp_path):
    """A client of the bucket `shop`. The environment leads the product there too."""
    port, client = seaweedfs
    for name, value in servers.s3_variables(port).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("botocore.session.create_loader", shared_loader)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return client


@pytest.fixture
def inspect(capsys):
    """What `inspect --json` says, or its error. Neither may hold the password."""

    def run(*words):
        failed = main(["inspect", "--json", *map(str, words)])
        out, error = capsys.readouterr()
        assert "hunter2" not in out + error
        return error if failed else json.loads(out)

    return run
