"""A log's end, played through the running service. Prints Markdown.

NEXTPICK_DATA=DIR python -m benchmarks.replay globo
"""

import argparse
import csv
import gzip
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

import nextpick
from benchmarks import datasets
from benchmarks.serving.processes import NEXTPICK, http_server, wait_until
from benchmarks.tables import print_table
from nextpick.arrays import Ints
from nextpick.errors import NextpickError
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import Split
from nextpick_training.evaluation.metrics import QueryMetrics
from nextpick_training.evaluation.printing import figure
from nextpick_training.evaluation.questions import Questions
from nextpick_training.evaluation.report import REPLAY_K, Estimate, Evaluation
from nextpick_training.evaluation.summary import estimate
from nextpick_training.ingest import read_log

BATCH = 5000


class Source(NamedTuple):
    file: str
    read: Callable[[], Interactions]
    schedule: datasets.Schedule
    time: Callable[[Mapping[str, str]], float]
    """A row's epoch second."""


SOURCES = {
    "globo": Source(
        datasets.GLOBO,
        datasets.globo,
        datasets.GLOBO_REPLAY,
        lambda row: int(row["click_timestamp"]) / 1000,
    ),
    "retail": Source(
        datasets.RETAIL,
        datasets.retail,
        datasets.RETAIL_REPLAY,
        lambda row: datetime.fromisoformat(row["InvoiceDate"]).replace(tzinfo=UTC).timestamp(),
    ),
}


def figures(
    past: Path, split: Split, schedule: datasets.Schedule, flags: Sequence[str] = ()
) -> dict[str, Estimate]:
    """Train on `past`, which is that of `split` as a file, and measure nDCG@10 in three ways."""
    models, store = past.with_name("models"), past.with_name("store.db")
    command = [*NEXTPICK, "train", str(past), "--out", str(models), "--store=none", *flags]
    if subprocess.run(command, stdout=sys.stderr).returncode:
        raise NextpickError("The training failed.")
    model, log = nextpick.load(models), read_log([past])[0]
    questions = schedule.questions(following(log, split), log.n_items)
    with http_server([*NEXTPICK, "serve", "--models", models, "--store", store]) as server:
        served = np.array([*play(server.http, questions)])
    [in_process] = questions.served([model._stages], REPLAY_K)
    users = questions.replay.split.future.user[questions.events]
    http, direct = (
        estimate(QueryMetrics.of(lists, questions.queries.targets).ndcg(REPLAY_K), users=users)
        for lists in (served, in_process)
    )
    printed = Evaluation.model_validate(model.card.evaluation).replay
    assert printed
    return {"HTTP": http, "In process": direct, "Printed": printed.results[0].ndcg[REPLAY_K]}


def following(log: Interactions, split: Split) -> Split:
    """The split with `log` as its past. The users and items that it lacks get the last rows."""
    users, items = (
        {name: row for row, name in enumerate(dict.fromkeys([*known, *every]))}
        for known, every in (
            (log.user_ids, split.future.user_ids),
            (log.item_ids, split.future.item_ids),
        )
    )
    catalogue = [*log.catalogue, *[{}] * (len(items) - log.n_items)]
    ids: dict[str, Any] = {"user_ids": [*users], "item_ids": [*items], "catalogue": catalogue}
    future = split.future
    user = np.array([users[name] for name in future.user_ids], np.int32)[future.user]
    item = np.array([items[name] for name in future.item_ids], np.int32)[future.item]
    future = replace(future, user=user, item=item, **ids).where(user.argsort(kind="stable"))
    return replace(split, past=replace(log, **ids), future=future)


def play(http: httpx.Client, questions: Questions) -> Iterator[Ints]:
    """Each question's list. Before a step's questions, all earlier events are sent and counted."""
    future, sent = questions.replay.split.future, 0
    by_time = future.time.argsort(kind="stable")
    rows = {name: row for row, name in enumerate(future.item_ids)}
    for start, events in questions.steps:
        end = int(np.count_nonzero(future.time < start))
        due, sent = by_time[sent:end], end
        for first in range(0, len(due), BATCH):
            batch = [_event(future, row) for row in due[first : first + BATCH]]
            http.post("/events", json=batch).raise_for_status()
        _wait_for_the_crowd(http)
        for event in events:
            since = questions.replay.earlier(event)[1]
            session = [future.item_ids[item] for item in since.items[since.times >= start]]
            body = {"user": future.user_ids[future.user[event]], "history": session, "n": REPLAY_K}
            picks = http.post("/recommend", json=body).raise_for_status().json()["items"]
            yield np.array([*(rows[pick["item"]] for pick in picks), *[-1] * REPLAY_K][:REPLAY_K])


def _event(log: Interactions, row: int) -> dict[str, Any]:
    """A purchase if it is in an order, and otherwise a click."""
    order = {"order": f"replayed-{log.order[row]}"} if log.order[row] >= 0 else {}
    user, item = log.user_ids[log.user[row]], log.item_ids[log.item[row]]
    return {"user": user, "item": item, "time": log.time[row].item(), **order}


def _wait_for_the_crowd(http: httpx.Client) -> None:
    sent = time.monotonic()

    def is_counted() -> bool:
        waited = time.monotonic() - sent
        families = text_string_to_metric_families(http.get("/metrics").text)
        [lag] = (f.samples[0].value for f in families if f.name == "nextpick_crowd_lag_seconds")
        return lag < waited

    wait_until(is_counted)


def _write_past(source: Source, cut: float, path: Path) -> None:
    with (
        gzip.open(datasets.data_file(source.file), "rt", encoding="utf-8", newline="") as whole,
        path.open("w", encoding="utf-8", newline="") as past,
    ):
        rows = csv.DictReader(whole)
        writer = csv.DictWriter(past, rows.fieldnames or [])
        writer.writeheader()
        writer.writerows(row for row in rows if source.time(row) <= cut)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.replay", description=__doc__)
    parser.add_argument("log", nargs="?", choices=list(SOURCES), default="globo")
    parser.add_argument("--epochs", help="For a quick trial.")
    options = parser.parse_args()
    source, flags = SOURCES[options.log], ["--epochs", options.epochs] if options.epochs else []
    split = source.schedule.split(source.read())
    assert split.cut is not None
    with TemporaryDirectory() as folder:
        _write_past(source, split.cut, past := Path(folder, "past.csv"))
        found = figures(past, split, source.schedule, flags)
    cells = (f"{figure(e.mean)} ({figure(e.low)} to {figure(e.high)})" for e in found.values())
    print_table(iter([["", *found], [f"{options.log.title()} replay, nDCG@10", *cells]]))


if __name__ == "__main__":
    try:
        main()
    except NextpickError as error:
        sys.exit(f"error: {error}")
