"""The public data sets under NEXTPICK_DATA, each cut as docs/evaluation.md describes."""

import gzip
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from nextpick.arrays import Ints, best_first, earlier_equals
from nextpick.crowd.counts import Counts
from nextpick.crowd.picks import NO_PICKS
from nextpick.data.events import PURCHASE
from nextpick.errors import NextpickError
from nextpick.ranking.rescoring import score
from nextpick.ranking.stages import Stages
from nextpick.retrieval.retriever import Retriever
from nextpick.scorers.base import Scorer
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.replay import Replay
from nextpick_training.data.split import DAY, Split, by_date, last_visit
from nextpick_training.evaluation.questions import Questions
from nextpick_training.evaluation.sets import EvaluationSet, held_out_carts, held_out_users
from nextpick_training.ingest import ReadOptions, inspect_log, read_log

RETAIL, GLOBO = "online-retail/online_retail.csv.gz", "globo/clicks.csv.gz"
QUESTIONS = 3000


class Schedule(NamedTuple):
    """How a log's end is replayed."""

    days: float
    step_seconds: float

    def split(self, log: Interactions) -> Split:
        """Guests have no id to send events with, so the end is played without them."""
        split = by_date(log, float(log.time.max() - self.days * DAY)).sealed()
        future = split.future
        return replace(split, future=future.where((future.user >= 0) & (future.weight > 0)))

    def questions(self, split: Split, trained: int | None = None) -> Questions:
        replay = Replay(split, trained)
        return Questions(replay, replay.every(self.step_seconds), QUESTIONS)


RETAIL_REPLAY, GLOBO_REPLAY = Schedule(14, 3600), Schedule(1, 300)


def data_file(name: str) -> Path:
    path = Path(os.environ.get("NEXTPICK_DATA", "")) / name
    if not path.exists():
        raise NextpickError(f"Set NEXTPICK_DATA to the folder that holds {name}.")
    return path


@cache
def retail(with_fees: bool = False) -> Interactions:
    """The uncleaned Online Retail file, as `nextpick train` reads it, but for its returns.

    Postage and fees are set aside, for every model and in the targets too. A returned purchase
    still counts, or a return after the cut would show in the past.
    """
    files = [data_file(RETAIL)]
    fees = inspect_log(files).not_products if with_fees else []
    log, _ = read_log(files, ReadOptions(product=tuple(fee.item for fee in fees)))
    return replace(log, weight=np.where(log.weight > 0, log.weight, np.float32(PURCHASE)))


def customers_only(log: Interactions) -> Interactions:
    """Lines with a customer and a positive quantity, each counting as one click."""
    log = log.where(log.user >= 0)
    return replace(log, weight=np.ones_like(log.weight))


@cache
def retail_future(guests: bool = True) -> Split:
    """The last 14 days' purchases by customers. With `guests`, the past is the raw file's.

    Items that first appear after the cut lose their titles. Take the evaluation sets from the split
    without guests, so that every model chooses among the same items.
    """
    split = by_date(retail(), float(retail().time.max() - 14 * DAY)).sealed()
    past = split.past if guests else customers_only(split.past)
    return replace(split, past=past, future=customers_only(split.future))


def retail_carts(size: int) -> EvaluationSet:
    """Carts from the orders that `retail_future` holds out. One draw alone is noisy."""
    return held_out_carts(retail_future(guests=False), size, draws=5)


@cache
def retail_paper(seed: int = 0) -> tuple[Split, Split]:
    """The NPE paper's random 70/10/20 split of the customers with ten or more distinct items.

    Returns the validation split and the test split. Both have the 70 as their past. Postage and
    fees stay in.
    """
    raw = retail(with_fees=True)
    liked = customers_only(raw).liked
    users = np.flatnonzero(np.diff(liked.indptr) >= 10)
    items = np.unique(liked[users].indices)
    pairs = liked[users][:, items].sorted_indices().tocoo()
    names = replace(
        raw,
        user_ids=[raw.user_ids[user] for user in users.tolist()],
        item_ids=[raw.item_ids[item] for item in items],
        catalogue=[raw.catalogue[item] for item in items],
        clock="none",
    )
    log = _clicks(names, pairs.row, pairs.col)
    place = np.random.default_rng(seed).permutation(len(log)) / len(log)
    past, validation, test = (log.where(np.digitize(place, (0.7, 0.8)) == k) for k in range(3))
    return Split(past, validation, "random"), Split(past, test, "random")


def retail_paper_queries(seed: int = 0) -> EvaluationSet:
    """The test set. A user's validation items are excluded, but no model sees them."""
    validation, test = retail_paper(seed)
    queries, later = held_out_users(test), validation.future.histories
    excluded = [np.concatenate([past.items, later[past.user].items]) for past in queries.histories]
    return replace(queries, excluded=excluded)


@cache
def movielens() -> Split:
    """The NCF paper's ML-1M split: every rating is a click, and each user's last is held out."""
    past, _ = read_log([data_file("ml-1m-ncf/ml-1m.train.rating.gz")])
    past = replace(past, weight=np.ones_like(past.weight), rating=None, top_rating=None)
    pairs = [(user, item) for user, item, *_ in _lines("ml-1m-ncf/ml-1m.test.rating.gz")]
    return replace(_followed_by(past, pairs), method="last")


@dataclass(frozen=True)
class Sampled(EvaluationSet):
    """Each list is drawn from a few offered items. The target comes last, so it loses any tie.

    For some users the published negatives include the target. That copy counts as a wrong item.
    """

    offered: Sequence[Ints] = ()

    def lists(self, model: Scorer | Stages, k: int) -> Ints:
        counts, lists = Counts(NO_PICKS, NO_PICKS), np.full((len(self), k), -1, np.int32)
        for row, request, offered in zip(lists, self.requests(k), self.offered, strict=True):
            if isinstance(model, Scorer):
                [scores] = Retriever(model).score([request], offered)
            else:
                ranker = model.plan(self.kind, request, counts).ranker
                scores = score(ranker, request, offered, counts)
            shown = np.append(np.where(offered == offered[-1], -1, offered)[:-1], offered[-1])
            row[:] = shown[best_first(scores, k)]
        return lists


def among_negatives(queries: EvaluationSet) -> EvaluationSet:
    """Offer each query's one target among 99 unseen items, drawn at random."""
    random, offered = np.random.default_rng(0), []
    for excluded, target in zip(queries.excluded, queries.targets.indices, strict=True):
        unseen = np.setdiff1d(queries.eligible.mask.nonzero(), [*excluded, target])
        offered.append(np.append(random.choice(unseen, 99, replace=False), target))
    return Sampled(
        queries.histories, queries.excluded, queries.targets, queries.eligible, offered=offered
    )


def movielens_sampled() -> EvaluationSet:
    """Each user's held-out item among the NCF paper's 99 negatives."""
    split = movielens()
    queries, rows = held_out_users(split), _rows(split.past.item_ids)
    by_user = {}
    for pair, *negatives in _lines("ml-1m-ncf/ml-1m.test.negative.gz"):
        user, item = pair.strip("()").split(",")
        by_user[user] = np.array([rows[name] for name in (*negatives, item)], np.int32)
    offered = [by_user[split.past.user_ids[history.user]] for history in queries.histories]
    return Sampled(
        queries.histories, queries.excluded, queries.targets, queries.eligible, offered=offered
    )


@cache
def gowalla() -> Split:
    """The LightGCN split, with its training and validation files as the past."""
    files = [data_file(f"gowalla/{part}.txt.gz") for part in ("train", "valid")]
    past, _ = read_log(files, ReadOptions(layout="users"))
    past = replace(past, clock="none", time=np.zeros(len(past)))
    pairs = [(user, item) for user, *items in _lines("gowalla/test.txt.gz") for item in items]
    return _followed_by(past, pairs)


def globo() -> Interactions:
    return read_log([data_file(GLOBO)])[0]


def tafeng() -> Split:
    """Grocery baskets in order, without dates. Each user's last is held out."""
    with gzip.open(data_file("tafeng/tafeng_merged.json.gz")) as file:
        users = json.load(file)
    lines = (
        f"{user},{user}-{number},{item},{number}"
        for user, baskets in users.items()
        for number, basket in enumerate(baskets)
        for item in basket
    )
    with TemporaryDirectory() as folder:
        (path := Path(folder, "baskets.csv")).write_text(
            "\n".join(["user,order,item,time", *lines])
        )
        return last_visit(read_log([path])[0])


def beauty() -> Split:
    """Amazon Beauty's reviews in order, without dates. Each user's last is held out."""
    log, _ = read_log([data_file("amazon-beauty/Beauty.txt.gz")], ReadOptions(layout="users"))
    return last_visit(replace(log, clock="sequence", time=earlier_equals(log.user).astype(float)))


def _lines(name: str) -> list[list[str]]:
    with gzip.open(data_file(name), "rt", encoding="ascii") as file:
        return [line.split() for line in file]


def _rows(ids: Sequence[str]) -> dict[str, int]:
    return {name: row for row, name in enumerate(ids)}


def _followed_by(past: Interactions, pairs: Sequence[tuple[str, str]]) -> Split:
    """A split whose future is these (user, item) ids. Items new to it get rows at the end."""
    new = sorted({item for _, item in pairs} - set(past.item_ids))
    catalogue = [*past.catalogue, *({} for _ in new)]
    past = replace(past, item_ids=[*past.item_ids, *new], catalogue=catalogue)
    users, items = _rows(past.user_ids), _rows(past.item_ids)
    user, item = np.array(sorted((users[user], items[item]) for user, item in pairs)).T
    return Split(past, _clicks(past, user, item), "random")


def _clicks(like: Interactions, user: Ints, item: Ints) -> Interactions:
    return replace(
        like,
        user=user.astype(np.int32),
        item=item.astype(np.int32),
        time=np.zeros(len(user)),
        order=np.full(len(user), -1, np.int32),
        weight=np.ones(len(user), np.float32),
    )
