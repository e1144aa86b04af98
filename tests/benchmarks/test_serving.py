"""The serving benchmark runs, and notices failures and wrong answers."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support.bundles import publish_planted
from tests.support.processes import require

MISLED = """
import json, sys
from pathlib import Path
from benchmarks.serving.contenders import Ours
from benchmarks.serving.load import Call, drive
from benchmarks.serving.shop import Shop

served, other, store = sys.argv[1:]
ours = Ours(Shop(Path(served)))
with ours.serving(store) as server:
    ours.shop = Shop(Path(other))
    refused = drive(server, lambda: Call("/items/absent/similar"), seconds=1)
    print(json.dumps(refused | ours.check(server)))
"""


@pytest.fixture
def python(pytestconfig):
    """Runs in a process of its own, because the benchmark loads FAISS."""
    for program in ("wrk", "redis-server", "taskset"):
        require(program)
    return lambda *args: subprocess.check_output(
        [sys.executable, *map(str, args)], cwd=pytestconfig.rootpath, text=True, timeout=300
    )


def test_both_servers_answer_rightly_under_load(python, tmp_path):
    models, results, chart = tmp_path / "models", tmp_path / "results.json", tmp_path / "chart.svg"
    publish_planted(models, items=2000, users=500)
    flags = "--rounds", 1, "--models", models, "--json", results, "--chart", chart
    printed = python("-m", "benchmarks.serving", "--parts", "retail", "--seconds", 1, *flags)

    rows = json.loads(results.read_text())["tables"]["retail"]["rows"]
    assert [row["server"] for row in rows] == ["textbook", "nextpick"] * 2
    assert all(row["checked"] and not row["wrong"] and not row["failed"] for row in rows)
    assert "| nextpick | 64 |" in printed
    assert f"{rows[-1]['requests/s']:,}" in ElementTree.parse(chart).getroot().itertext()


def test_refusals_and_another_models_answers_are_counted(python, tmp_path):
    for seed in (0, 1):
        publish_planted(tmp_path / str(seed), seed=seed)
    row = json.loads(python("-c", MISLED, tmp_path / "0", tmp_path / "1", tmp_path / "store.db"))
    assert row["failed"] > 0 == row["requests/s"]
    assert row["wrong"] == row["checked"] > 0
