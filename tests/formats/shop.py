"""A tiny shop's models and stores, kept as a release wrote them.

When a format's number rises, add its archive and keep the others: python -m tests.formats.shop
"""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from nextpick.bundle.manifest import FORMAT as BUNDLE_FORMAT
from nextpick_service.storage.base import FORMAT as STORE_FORMAT
from tests.support.news import news_log, save_clicks
from tests.support.processes import RedisServer, Service, nextpick

CURRENT = f"bundle-{BUNDLE_FORMAT}-store-{STORE_FORMAT}"
MODELS = {"default": [], "neumf": ["--model", "neumf"], "npe": ["--preset", "paper"]}
RERANKED = "reranked"
"""A model of a log that is large enough for a reranker. Bundle format 1 had none."""
LISTS = ["/recommend/u1", "/recommend/u2", "/recommend/ann", "/items/i3/similar"]
LISTS += ["/items/i3/bought-together", "/items/new/similar"]
SINCE_2 = ["/placements/home", "/items/i9"]
"""Records that store format 1 could not hold."""
RECORDS = ["/users/u1/history", "/users/u2/history", "/users/ann/history", "/items/i5"]


def answers(service, records):
    """Scores by item for each list, so that a tie may fall either way."""
    lists = {path: service.get(path, n=100)["items"] for path in LISTS}
    scores = {path: {p["item"]: p["score"] for p in picks} for path, picks in lists.items()}
    return scores | {path: service.get(path) for path in records}


def logged_events(store, folder):
    done = nextpick("events", folder / "events.csv", "--store", store)
    assert done.returncode == 0, done.stderr
    return (folder / "events.csv").read_text().splitlines()


def _fill(service):
    service.click("u1", "i7", type="purchase", id="first", time="2026-01-01T10:00:00Z")
    service.click("cookie", "i2", id="second", time="2026-01-01T11:00:00Z")
    service.json("POST", "/users/ann/merge", {"visitor": "cookie"})
    service.json("DELETE", "/users/u2")
    service.json("PATCH", "/items/i5", {"available": False})
    service.json("PUT", "/items/new", {"title": "Lamp 3"})
    service.json("PUT", "/placements/home", {"pins": {"1": "i3"}})
    arms = [{"name": "a", "share": 0.5}, {"name": "b", "share": 0.5, "kind": "trending"}]
    service.json("PUT", "/experiments/test", {"placement": "home", "arms": arms})
    service.get("/placements/home/items", user="u3")


def _write(folder, scratch):
    lines = [
        f"u{k % 20},i{(k + 4 * line) % 24},2025-03-{1 + k // 3:02},{k},Lamp {k % 4}"
        for k in range(80)
        for line in range(3)
    ]
    (scratch / "log.csv").write_text("\n".join(["user,item,time,order,title", *lines]))
    (scratch / "feed.csv").write_text("id,title,price\ni9,Desk lamp,12\n")
    for name, flags in MODELS.items():
        small = ["--dim", 4, "--epochs", 1, "--out", folder / name]
        assert not nextpick("train", scratch / "log.csv", *small, *flags).returncode
    news = save_clicks(news_log(visits=2500, stories=100), scratch / "news.csv")
    assert not nextpick("train", news, *small[:-1], folder / RERANKED).returncode
    assert list(folder.glob(f"{RERANKED}/*/reranker.out.npy"))
    with RedisServer(folder / "redis") as redis:
        for store in (redis.url, folder / "store.db"):
            feed = "items", scratch / "feed.csv", "--other-items", "list", "--store", store
            assert not nextpick(*feed, "--models", folder / "default").returncode
            flags = "--models", folder / "default", "--store", store, "--idle-days", 3650
            with Service(*flags) as service:
                _fill(service)
    expected = {"events": logged_events(folder / "store.db", scratch)}
    for name in (*MODELS, RERANKED):
        with Service("--models", folder / name, "--store", folder / "store.db") as service:
            expected[name] = answers(service, RECORDS + SINCE_2)
    (folder / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    target = Path(__file__).with_name(CURRENT)
    if target.with_suffix(".tar.xz").exists():
        sys.exit(f"{CURRENT} is already kept, and must not change.")
    with TemporaryDirectory() as kept, TemporaryDirectory() as scratch:
        _write(Path(kept), Path(scratch))
        shutil.make_archive(target, "xztar", kept)
