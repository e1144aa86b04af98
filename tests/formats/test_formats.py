"""Whatever a release stored must open whole, and answer as it did."""

import json
import shutil
from pathlib import Path

import pytest

from tests.formats.shop import CURRENT, LISTS, MODELS, RERANKED, answers, logged_events
from tests.support.processes import RedisServer

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def kept(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "kept", filter="data")
    return tmp_path / "kept"


def as_far_as(old, new):
    """An answer without the fields that it has gained since."""
    if isinstance(old, dict):
        return {name: as_far_as(old[name], new[name]) for name in old}
    return list(map(as_far_as, old, new, strict=True)) if isinstance(old, list) else new


def check(kept, model, store, serve):
    expected = json.loads((kept / "expected.json").read_text())
    records = expected[model].keys() - LISTS
    found = answers(serve("--models", kept / model, "--store", store), records)
    for path, answer in expected[model].items():
        if path in LISTS:
            assert found[path] == pytest.approx(answer, abs=1e-3), path
        else:
            assert as_far_as(answer, found[path]) == answer, path
    assert logged_events(store, kept) == expected["events"]


def test_the_current_formats_are_kept():
    assert f"{CURRENT}.tar.xz" in [path.name for path in ARCHIVES]


@pytest.mark.parametrize("model", MODELS)
def test_bundles_and_sqlite(kept, model, serve):
    check(kept, model, kept / "store.db", serve)


@pytest.mark.parametrize("kept", ARCHIVES[1:], ids=lambda path: path.name, indirect=True)
def test_a_reranker(kept, serve):
    check(kept, RERANKED, kept / "store.db", serve)


def test_redis(kept, serve):
    with RedisServer(kept / "redis") as redis:
        check(kept, "default", redis.url, serve)
