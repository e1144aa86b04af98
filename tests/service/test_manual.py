"""The manual's examples and links, and the loop from clicks to a new model, on the sample shop."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from nextpick_service.http.routes import ROUTERS
from nextpick_training.data.sample_shop import write_sample_shop
from tests.support.processes import eventually, nextpick, require
from tests.support.traffic import history

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/api.md").read_text(encoding="utf-8")
README = (ROOT / "README.md").read_text(encoding="utf-8")


def blocks(language, page=PAGE):
    return "".join(re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL))


def run_curls(commands, service):
    curl = f'curl() {{ {require("curl")} --noproxy "*" --silent --fail-with-body "$@"; echo; }}\n'
    script = curl + commands.replace("localhost:8000", service.url)
    shell = subprocess.run(["sh", "-ec", script], capture_output=True, text=True)
    assert shell.returncode == 0, shell.stdout
    assert shell.stdout.count("\n") == commands.count("curl ") > 0
    assert '"items":[]' not in shell.stdout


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


def test_the_manual_lists_every_route():
    routes = {f"{min(r.methods)} {r.path}" for router in ROUTERS for r in router.routes}
    manual = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    assert set(re.findall(r"`([A-Z]+ /[^\s?]*)`", manual)) == routes


def test_the_examples_run(shop, tmp_path):
    run_curls(blocks("sh"), shop)
    python = subprocess.run(
        [sys.executable, "-c", blocks("python")], cwd=tmp_path, capture_output=True
    )
    assert python.stdout.startswith(b"personal ['"), python.stderr
    assert python.returncode == 0, python.stderr


def test_the_readme_takes_a_log_to_live_lists(serve, tmp_path):
    """Its two make targets are `tests/cli/test_train.py`'s demo, and these tests."""
    lines = blocks("sh", README).splitlines()
    [run] = (line.partition("#")[0].split()[1:] for line in lines if line.startswith("nextpick "))
    log, items = write_sample_shop(tmp_path)
    log.rename(tmp_path / "orders.csv")
    items.rename(tmp_path / "products.csv")
    service = serve(command=(*run, "--port", "0", "--epochs", "1"))
    eventually(lambda: service.get("/model")["events"], 600)
    run_curls("\n".join(line for line in lines if line.startswith("curl ")), service)


@pytest.mark.parametrize(
    "page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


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
    learned = [event | {"live": False, "type": None} for event in live]
    assert shop.get("/users/ann/history")["events"] == learned
    assert history(shop, "customer-1") == history(shop, "cookie") == []
    assert shop.get("/model")["events"] == before["events"] + 3 - erased
