"""`nextpick run` as real processes: from an empty folder to a shop that retrains."""

import os
import signal
import subprocess
from random import Random

import pytest

from nextpick.bundle.repository import ModelRepository
from nextpick.data.tables import read_table
from nextpick_cli.loop import trainer
from nextpick_cli.loop.options import RunOptions
from nextpick_cli.loop.runner import looping
from nextpick_cli.main import main
from nextpick_service.runtime.loop_state import read_state
from nextpick_service.runtime.mirror import Mirror
from tests.support.processes import PATIENCE, eventually
from tests.support.stores import opened

RUN = ("run", "--port", "0")
TRAINING = 10 * PATIENCE


def clicks(users, start=0):
    """Each user picks six items of one of twelve tastes, which no title gives away."""
    random = Random(start)
    return [
        {"user": f"u{user}", "item": f"i{user % 12 + 12 * k}"}
        for user in range(start, start + users)
        for k in random.sample(range(10), 6)
    ]


def outcomes(shop):
    return [past["outcome"] for past in shop.get("/training")["rounds"]]


def child(shop, command):
    """The id of the process that runs one of the loop's commands, if there is one."""
    search = ["pgrep", "-P", str(shop.process.pid), "-f", f"loop.child .* {command}$"]
    return int(subprocess.run(search, capture_output=True).stdout or 0)


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


def test_from_an_empty_folder_to_retraining_and_a_rollback(serve, tmp_path):
    shop = serve("--retrain-every", "1s", "--keep", 2, "--workers", 2, command=RUN)
    assert shop.get("/items")["total"] == len(shop.items("/recommend/me")) == 0
    assert shop.get("/training")["first_day"]["missing"] == ["items", "events"]
    too_early = shop.http.post("/training")
    assert too_early.status_code == 409 and "POST /events" in too_early.text

    items = [{"item": f"i{k}", "title": f"Thing of brand{k // 2}"} for k in range(120)]
    shop.json("PUT", "/items", items)
    eventually(lambda: shop.items("/items/i40/similar", n=1) == ["i41"])
    assert shop.get("/ready")["model"] == "first-day"

    shop.json("POST", "/events", clicks(160))
    first = eventually(ModelRepository(tmp_path / "models").current, TRAINING)
    card = eventually(lambda: (card := shop.get("/model"))["version"] == first and card)
    assert (card["events"], card["comparison"]["rival"]) == (960, "first-day")
    assert card["comparison"]["ndcg"] > card["comparison"]["rival_ndcg"]
    eventually(lambda: outcomes(shop) == ["published"])
    assert "nextpick_log_events 0.0" in shop.http.get("/metrics").text

    shop.json("POST", "/events", clicks(12, 160))
    training = eventually(lambda: child(shop, "train"))
    eventually(lambda: os.getpriority(os.PRIO_PROCESS, training) > os.nice(0))
    os.kill(training, signal.SIGKILL)
    eventually(lambda: "killed" in (shop.get("/ready")["training"]["problem"] or ""))
    assert 'training_failed{reason="killed"} 1' in shop.http.get("/metrics").text
    assert shop.get("/ready")["model"] == first
    eventually(lambda: outcomes(shop) == ["published", "killed", "published"], TRAINING)
    newest, oldest = shop.get("/models")["versions"]
    assert (newest["events"], newest["current"], oldest["version"]) == (1032, True, first)
    assert oldest["ndcg"]

    assert shop.http.post("/models/rollback", json={"version": "../x"}).status_code == 409
    assert shop.json("POST", "/models/rollback") == {"version": first}
    held = shop.get("/training")
    assert held["next"][:13] > held["rounds"][0]["ended"][:13], "in a later hour"
    assert shop.json("POST", "/training")["state"] in ("requested", "running")
    training = eventually(lambda: child(shop, "train"))
    shop.process.terminate()
    assert shop.process.wait(PATIENCE) == 0
    assert not is_alive(training)
    assert not list((tmp_path / "models").rglob(".nextpick-*"))
    assert "Traceback" not in shop.output()


def test_a_killed_replica_takes_its_round_along_and_another_takes_over(
    serve, tmp_path, monkeypatch
):
    (log := tmp_path / "log.csv").write_text("user,item\n")
    first = serve(log, command=RUN)
    working = eventually(lambda: child(first, "events") or child(first, "train"))
    os.kill(working, signal.SIGSTOP)
    store = tmp_path / "nextpick.db"
    second = RunOptions(
        logs=[log], models=tmp_path / "models", store=str(store), retrain_every="1s"
    )
    with looping(second), opened(store) as (run, reader):

        def state():
            run((mirror := Mirror(reader)).refresh())
            return read_state(mirror)

        assert state().running.cause == "first" and not state().rounds
        first.process.kill()
        monkeypatch.setattr(trainer, "LEASE", 0)
        eventually(lambda: not is_alive(working))
        eventually(lambda: (running := state().running) and running.cause == "retry")
        assert state().rounds[-1].outcome == "killed"


def test_without_the_extra_it_serves_a_feed_follows_it_and_archives(serve, tmp_path, redis_server):
    (blocker := tmp_path / "slim/sitecustomize.py").parent.mkdir()
    blocker.write_text("import sys; sys.modules.update(torch=None, scipy=None)")
    path = os.pathsep.join([str(blocker.parent), os.environ.get("PYTHONPATH", "")])
    rows = ["item,title", "pot,Red teapot", "pot-2,Blue teapot", "hose,Garden hose"]
    (feed := tmp_path / "products.csv").write_text("\n".join(rows))
    flags = "--store", redis_server.url, "--max-log-events", 100, "--top-rating", 10
    shop = serve("--items", feed, *flags, command=RUN, PYTHONPATH=path)
    assert shop.items("/items/pot/similar") == ["pot-2", "hose"]
    assert "needs scipy, torch" in shop.get("/ready")["training"]["problem"]
    assert shop.http.post("/training").status_code == 409

    shop.click("critic", "pot", type="rating", value=9)
    feed.write_text("\n".join([*rows, "rake,Garden rake"]))
    eventually(lambda: shop.items("/items/hose/similar", n=1) == ["rake"])
    assert not (tmp_path / "models/archive").exists(), "the log is far from full"
    shop.json("POST", "/events", clicks(10))
    eventually(lambda: "nextpick_log_events 0.0" in shop.http.get("/metrics").text)
    assert len(list(read_table(tmp_path / "models/archive/events.parquet"))) == 1 + 61

    feed.write_text("\n".join([*rows[:2], "pot,Red teapot\n" * 9]))
    eventually(lambda: "items" in shop.get("/training")["problems"])
    assert len(shop.items("/recommend/me")) == 4


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--retrain-every 24", "--retrain-every: write a number and a unit"),
        ("--retrain-every 0s", "--retrain-every: Input should be greater than 0"),
        ("--items nothing.csv", "There is no file nothing.csv"),
        ("--negatives 3", "--negatives needs"),
        ("--weight x", "--weight: "),
        ("--store none", "the loop needs one"),
    ],
)
def test_a_wrong_flag_is_named_before_anything_starts(
    words, message, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {})
    assert main(["run", *words.split()]) == 1
    assert message in capsys.readouterr().err
