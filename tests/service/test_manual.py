"""The API page's examples, and the loop from clicks to a new model, on a trained sample shop."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from nextpick_service.routes import ROUTERS
from nextpick_training.sample_shop import write_sample_shop
from tests.processes import eventually, nextpick, require
from tests.service.traffic import history

PAGE = (Path(__file__).parents[2] / "docs/api.md").read_text(encoding="utf-8")


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL))


def succeed(*args, cwd):
    done = nextpick(*args, cwd=cwd)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    log, items = write_sample_shop(folder)
    command = ["train", log, "--items", items, "--epochs", 1]
    succeed(*command, cwd=folder)
    return folder / "models", command


@pytest.fixture
def shop(trained, serve, tmp_path):
    shutil.copytree(trained[0], tmp_path / "models")
    return serve()


def test_the_page_lists_every_route():
    routes = {f"{min(r.methods)} {r.path}" for router in ROUTERS.values() for r in router.routes}
    assert set(re.findall(r"`([A-Z]+ /\S*)`", PAGE)) == routes


def test_the_examples_run(shop, tmp_path):
    curl = f'curl() {{ {require("curl")} --noproxy "*" --silent --fail-with-body "$@"; echo; }}\n'
    script = curl + blocks("sh").replace("localhost:8000", shop.url)
    shell = subprocess.run(["sh", "-ec", script], capture_output=True, text=True)
    assert shell.returncode == 0, shell.stdout
    assert shell.stdout.count("\n") == blocks("sh").count("curl ")
    assert '"items":[]' not in shell.stdout
    python = subprocess.run(
        [sys.executable, "-c", blocks("python")], cwd=tmp_path, capture_output=True
    )
    assert python.stdout.startswith(b"personal ['"), python.stderr
    assert python.returncode == 0, python.stderr


def test_an_event_counts_once_through_an_archive_and_a_retraining(shop, trained, tmp_path):
    before = shop.get("/model")
    shop.click("cookie", "tent-red", "flask-blue")
    shop.json("POST", "/users/ann/merge", {"visitor": "cookie"})
    shop.click("customer-1", "tent-red")
    succeed("events", "events.csv", cwd=tmp_path)
    shop.click("ann", "kettle-red", type="purchase")
    erased = shop.get("/users/customer-1/history")["total"] - 1
    shop.json("DELETE", "/users/customer-1")
    live = shop.get("/users/ann/history")["events"]

    succeed(*trained[1], "events.csv", "--store", "nextpick.db", "--force", cwd=tmp_path)
    eventually(lambda: shop.get("/model")["version"] != before["version"])
    assert shop.get("/users/ann/history")["events"] == [event | {"live": False} for event in live]
    assert history(shop, "customer-1") == history(shop, "cookie") == []
    assert shop.get("/model")["events"] == before["events"] + 3 - erased
