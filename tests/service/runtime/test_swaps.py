"""New models arrive under a running service."""

import json
import shutil
from pathlib import Path

from nextpick.bundle.repository import ModelRepository
from tests.support.bundles import publish_planted
from tests.support.processes import eventually, nextpick
from tests.support.traffic import NEW_CONNECTION, history, load, metric, more


def test_models_of_different_sizes_are_swapped_under_load(serve, models):
    versions = ModelRepository(models)
    large = versions.current()
    small = publish_planted(models, items=50, item_ids=[f"s{k}" for k in range(50)])
    versions.rollback(large)
    shop = serve("--workers", 2)
    shop.json("PATCH", "/items/i0", {"price": 5})
    shop.json("PATCH", "/items/i1", {"available": False})
    shop.json("PUT", "/items/added", {"title": "Clock"})
    shop.json("DELETE", "/users/u0")

    def ask(client, number):
        answer = client.get("/recommend/u0?n=60", headers=NEW_CONNECTION).raise_for_status().json()
        items = {pick["item"] for pick in answer["items"]}
        if answer["model"] == small:
            assert items == {"added", *(f"s{k}" for k in range(50))}
        else:
            assert {"added", "i0", "i2"} <= items
            assert not {"i1", "s0"} & items
        assert answer["source"] == "trending"
        return answer["model"]

    with load(shop, ask) as served:
        for version in (small, large, small):
            versions.rollback(version)
            eventually(lambda version=version: served[-40:] == [version] * 40)
    eventually(
        lambda: [line["message"] for line in shop.log()].count(f"Serving model {small}.") > 1
    )
    for maps in (Path(f"/proc/{line['pid']}/maps") for line in shop.log()):
        eventually(lambda maps=maps: not maps.exists() or large not in maps.read_text())


def test_a_bad_bundle_is_refused_and_the_old_one_serves(serve, models):
    good = ModelRepository(models).current()
    shop = serve()

    def damage(folder):
        with (folder / "personal.items.npy").open("r+b") as file:
            file.seek(500)
            file.write(b"oops")

    def too_new(folder):
        manifest = json.loads((folder / "manifest.json").read_text())
        (folder / "manifest.json").write_text(json.dumps(manifest | {"format": 99}))

    faults = {
        "does not match its checksum": damage,
        "Upgrade nextpick": too_new,
        "personal.items.npy is missing": lambda folder: (folder / "personal.items.npy").unlink(),
    }
    with load(shop, lambda client, _: client.get("/recommend/u1").json()["model"], 1) as served:
        for number, (reason, spoil) in enumerate(faults.items()):
            folder = shutil.copytree(models / good, models / f"29990101-000000-00000{number}")
            spoil(folder)
            (models / "next").write_text(folder.name)
            (models / "next").replace(models / "current")
            eventually(lambda reason=reason: reason in shop.output())
            more(served, 5)
    assert set(served) == {good}
    assert shop.get("/ready")["refused"]
    assert metric(shop, "nextpick_model_refused") == 1
    assert serve().get("/ready") == shop.get("/ready"), "a restart falls back as well"
    newer = publish_planted(models)
    eventually(lambda: shop.get("/ready")["model"] == newer)
    assert not shop.get("/ready")["refused"]


def test_with_no_good_bundle_the_service_says_why_and_stops(models, tmp_path):
    (ModelRepository(models).current_folder() / "manifest.json").write_text("{")
    for workers in (1, 2):
        done = nextpick("serve", "--port", 0, "--workers", workers, cwd=tmp_path)
        assert done.returncode == 1
        assert "is damaged" in done.stderr
        assert "Traceback" not in done.stderr


def test_an_erasure_outlasts_a_training_that_was_not_given_the_store(serve, models):
    shop = serve()
    shop.json("DELETE", "/users/u1")
    newer = publish_planted(models)
    eventually(lambda: shop.get("/ready")["model"] == newer)
    assert history(shop, "u1") == []
