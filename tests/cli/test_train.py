"""From a raw log to lists, through the commands that a user types."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

import nextpick
from nextpick.bundle.repository import ModelRepository
from nextpick_training.data.sample_shop import ARTICLES, complements, substitutes
from tests.support.planted import planted_events
from tests.support.processes import Service
from tests.support.processes import nextpick as command


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with Service(command=("demo", "--port", "0"), cwd=folder, NEXTPICK_MODELS="real") as service:
        service.models = folder / "nextpick-demo" / "models"
        yield service


def write_log(path, events):
    path.write_text("user,item\n" + "".join(f"u{user},i{item}\n" for user, item in events))
    return path


def test_the_demo_is_labelled_and_its_links_work(demo):
    card = demo.get("/model")
    assert card["synthetic"]
    assert card["evaluation"]
    links = [word for word in demo.output().split() if word.startswith(demo.url + "/")]
    assert len(links) >= 6
    assert {demo.http.get(link).status_code for link in links if "events" not in link} == {200}


def test_similar_gives_substitutes_and_bought_together_complements(demo):
    def share(route, planted):
        lists = {item: demo.items(f"/items/{item}/{route}", n=3) for item in list(ARTICLES)[::5]}
        return np.mean([other in planted(item) for item in lists for other in lists[item]])

    assert share("similar", substitutes) > 0.8
    assert share("bought-together", complements) > 0.9


def test_one_click_changes_the_next_list(demo):
    item = next(iter(ARTICLES))
    assert demo.get("/recommend/visitor")["source"] == "trending"
    demo.click("visitor", item)
    assert set(demo.items("/recommend/visitor", n=3)) <= complements(item) | substitutes(item)


def test_a_reason_is_the_fall_in_the_real_score(demo):
    model, ids = nextpick.load(demo.models), list(ARTICLES)
    cart = [ids[0], ids[100], ids[200]]
    for pick in model.bought_together(cart, reasons=True, n=5).items:
        reason = pick["reasons"][0]
        assert pick["item"] in complements(reason["item"])
        rest = model.bought_together([item for item in cart if item != reason["item"]], n=1000)
        [without] = [other["score"] for other in rest.items if other["item"] == pick["item"]]
        assert reason["contribution"] == pytest.approx(pick["score"] - without, abs=1e-3)


def test_an_item_with_no_events_gets_neighbours_from_its_title(demo, tmp_path):
    shop, withheld = demo.models / "sample-shop", list(ARTICLES)[::16]
    lines = (shop / "synthetic_orders.csv").read_text().splitlines()[:8000]
    kept = [line for line in lines if line.split(",")[3] not in withheld]
    (tmp_path / "log.csv").write_text("\n".join(kept))
    done = command(
        "train", "log.csv", "--items", shop / "synthetic_items.csv", "--epochs", 4, cwd=tmp_path
    )
    assert "popularity" in done.stdout, done.stderr
    model = nextpick.load(tmp_path / "models")
    nearest = [model.similar(item, n=1).items[0]["item"] in substitutes(item) for item in withheld]
    assert np.mean(nearest) > 0.8


def test_a_shrunken_log_replaces_a_model_only_by_force(demo, tmp_path):
    versions = ModelRepository(shutil.copytree(demo.models, tmp_path / "models"))
    before, log = versions.current(), write_log(tmp_path / "log.csv", planted_events()[:90])
    refused = command("train", log, "--fresh", cwd=tmp_path)
    assert (refused.returncode, versions.current()) == (1, before)
    assert "shrunk" in refused.stderr
    forced = command("train", log, "--fresh", "--force", "--epochs", 2, cwd=tmp_path)
    assert forced.returncode == 0
    assert nextpick.load(versions.root).card.events == 90
    assert "holds a real model" in command("demo", "--models", versions.root, cwd=tmp_path).stderr


@pytest.mark.parametrize(("events", "message"), [([], "no events"), ([(1, 1)], "two users")])
def test_too_little_is_explained(tmp_path, events, message):
    done = command("train", write_log(tmp_path / "log.csv", events), cwd=tmp_path)
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_no_process_loads_both_torch_and_faiss(demo, tmp_path):
    log = write_log(tmp_path / "log.csv", planted_events()[:90])
    training = f"from nextpick_cli.main import main; main(['train', {str(log)!r}, '--epochs=1'])"
    serving = "import nextpick.retrieval.ann.search, nextpick_service.app"
    serving += f"; nextpick.load({str(demo.models)!r})"
    for code, loaded in ((training, "{'torch'}"), (serving, "{'faiss'}")):
        code += "; import sys; print({'torch', 'faiss'} & set(sys.modules))"
        done = subprocess.run(
            [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.stdout.splitlines()[-1] == loaded, done.stderr
