"""With no server: the Python API, exports and the command line's start-up, all on one core."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import Timer
from typing import Any

import duckdb
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.serving.processes import ENVIRONMENT, NEXTPICK, SERVER_CORE, pinned
from benchmarks.serving.report import Row
from benchmarks.serving.shop import Shop
from nextpick.options import RecommendOptions
from nextpick.queries import Personal
from nextpick.recommender import load
from nextpick.retrieval.eligibility import EligibleSet
from nextpick.retrieval.retriever import Retriever
from nextpick.retrieval.scan import Request

LISTS = 1000
RUNS = 3


def python_api(shop: Shop) -> Iterator[Row]:
    api, options = shop.api, RecommendOptions()
    users, items = [shop.user() for _ in range(LISTS)], [shop.item() for _ in range(LISTS)]
    jobs: dict[str, Callable[[], object]] = {
        "recommend, one by one": lambda: list(map(api.recommend, users)),
        "recommend, in a batch": lambda: api.answer([Personal(options, user) for user in users]),
        "similar, one by one": lambda: list(map(api.similar, items)),
        "bought_together, one by one": lambda: list(map(api.bought_together, items)),
    }
    for name, job in jobs.items():
        yield {"call": name, "lists/s": round(LISTS / _seconds(job))}


def export(shop: Shop) -> Iterator[Row]:
    from benchmarks.serving import implicit_export  # implicit is optional.

    saved, eligible = _vectors(shop), EligibleSet(np.ones(len(shop.api.catalogue), np.bool_))
    histories = [shop.histories[user] for user in range(len(shop.api.users))]
    requests = [Request(history, eligible, 10, history.items) for history in histories]
    ranker = Retriever(shop.bundle.scorer("personal"), shop.bundle.indexes.get("personal"))
    ours, theirs = partial(ranker.rank, requests), implicit_export.ranker(saved)
    shared = [np.isin(rows, mine) for (mine, _), rows in zip(ours(), theirs()[0], strict=True)]
    yield _race("ranking alone", ours, theirs) | {"agreement": round(float(np.mean(shared)), 4)}

    with TemporaryDirectory() as folder:
        np.savez(Path(folder, "vectors.npz"), **saved)
        files = Path(folder, "ours.parquet"), Path(folder, "theirs.parquet")
        command = [*NEXTPICK, "export", files[0], "--models", shop.models]
        script = [sys.executable, "-m", implicit_export.__name__, "vectors.npz", files[1]]
        row = _race("whole command", partial(_run, command, folder), partial(_run, script, folder))
        mine, other = (duckdb.read_parquet(str(file)).select("user", "item") for file in files)
        yield row | {"agreement": round(len(mine.intersect(other)) / len(other), 4)}


def start_up(shop: Shop) -> Iterator[Row]:
    jobs: dict[str, Callable[[], object]] = {
        f"nextpick {words}": partial(_run, [*NEXTPICK, *words.split()])
        for words in ("--help", "train --help", "serve --help", "export --help")
    }
    jobs["nextpick models"] = partial(_run, [*NEXTPICK, "models", "--models", shop.models])
    jobs["nextpick.load()"] = partial(load, shop.models)
    for name, job in jobs.items():
        yield {"command": name, "seconds": round(_seconds(job), 3)}


def _vectors(shop: Shop) -> dict[str, Any]:
    scorer, catalogue = shop.bundle.scorer("personal"), shop.api.catalogue
    users, rows = range(len(shop.api.users)), range(len(catalogue))
    return {
        "users": scorer.query_vectors([(shop.histories[user], False) for user in users]),
        "items": scorer.items.copy(),
        "picked": shop.histories.items.copy(),
        "starts": shop.histories.starts.copy(),
        "user_ids": list(shop.api.users),
        "ids": [catalogue.id(row) for row in rows],
        "titles": [catalogue.title(row) or "" for row in rows],
    }


def _race(name: str, ours: Callable[[], object], theirs: Callable[[], object]) -> Row:
    mine, other = _seconds(ours), _seconds(theirs)
    seconds = {"nextpick s": round(mine, 3), "implicit s": round(other, 3)}
    return {"what": name, **seconds, "x implicit's speed": round(other / mine, 2)}


def _seconds(job: Callable[[], object]) -> float:
    with threadpool_limits(1):
        return min(Timer(job, "gc.enable()").repeat(RUNS, 1))


def _run(command: Sequence[object], folder: str | None = None) -> None:
    subprocess.check_output(pinned(SERVER_CORE, command), cwd=folder, env=ENVIRONMENT)
