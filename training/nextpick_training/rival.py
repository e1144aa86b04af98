"""The served model as a rival to a new one: both answer the same held-out questions."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from pydantic import BaseModel, Field

from nextpick.arrays import Floats, Ints, Mask
from nextpick.bundle.first_day import first_day_bundle
from nextpick.bundle.format import Bundle
from nextpick.crowd.picks import WINDOW
from nextpick.crowd.window import Weighed
from nextpick.data.events import Event
from nextpick.data.history import History
from nextpick.data.items import ItemChange
from nextpick.options import RecommendOptions
from nextpick.queries import Personal
from nextpick.ranking.pipeline import Pipeline
from nextpick.ranking.stages import Stages
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import Split
from nextpick_training.evaluation.metrics import QueryMetrics
from nextpick_training.evaluation.replay import ask
from nextpick_training.evaluation.report import FEWEST_TO_JUDGE, REPLAY_K, Estimate
from nextpick_training.evaluation.sets import held_out_users
from nextpick_training.evaluation.summary import estimate

STEPS, QUESTIONS = 30, 1500
OPTIONS = RecommendOptions(n=REPLAY_K)


class Comparison(BaseModel):
    """nDCG@10 on events that neither model was trained on."""

    rival: str = Field(description="The version that was being served.")
    lists: int
    ndcg: float
    rival_ndcg: float
    gap: Estimate = Field(description="The new model's less the rival's, paired list by list.")


class Rival:
    """The `served` bundle, or else the first-day model, run as a service runs it.

    Unless it `hears` the log's events, it has no crowd: a service never got those in files.
    """

    def __init__(self, served: Bundle | None, log: Interactions, *, hears: bool = True) -> None:
        self.comparison: Comparison | None = None
        """What `judge` found, if there were enough questions."""
        self._served, self._log, self._hears = served, log, hears and log.clock == "dates"
        self._since = -np.inf
        if served:
            times = served.arrays["histories.times"], served.arrays["crowd.time"]
            latest = max(column.max(initial=-np.inf) for column in times)
            self._since = min(latest, served.manifest.card.created.timestamp())

    def judge(self, model: Stages, split: Split) -> None:
        """Compare a model of `split.past`: in a replay or, without dates, on last visits."""
        unseen, users = split.reported & (split.future.time > self._since), None
        if questions := ask(split, STEPS, QUESTIONS, unseen):
            queries, [lists] = questions.queries, questions.served([model], REPLAY_K)
            steps = [(start, len(events)) for start, events in questions.steps]
            users = split.future.visitor[questions.events]
        else:
            queries = held_out_users(
                replace(split, future=split.future.where(unseen)), max_users=QUESTIONS
            )
            lists, steps = queries.lists(model, REPLAY_K), [(-np.inf, len(queries))]
        if len(queries) < FEWEST_TO_JUDGE:
            return
        rival, histories, answers = self._pipeline(), iter(queries.histories), list[list[int]]()
        rows = {item: row for row, item in enumerate(self._log.item_ids)}
        rival.note(self._crowd(split.past, split.past.time > self._since))
        told = self._since
        for start, count in steps:
            times = split.future.time
            rival.observe(self._crowd(split.future, (told <= times) & (times < start)))
            told = start
            for answer in rival.answer([self._query(next(histories)) for _ in range(count)]):
                listed = [rows.get(pick["item"], -1) for pick in answer.items]
                answers.append(listed + [-1] * (REPLAY_K - len(listed)))

        def ndcg(lists: Ints) -> Floats:
            return QueryMetrics.of(lists, queries.targets).ndcg(REPLAY_K)

        ours, theirs = ndcg(lists), ndcg(np.array(answers))
        self.comparison = Comparison(
            rival=rival.card.version,
            lists=len(queries),
            ndcg=round(ours.mean(), 5),
            rival_ndcg=round(theirs.mean(), 5),
            gap=estimate(ours - theirs, -1, users),
        )

    def _pipeline(self) -> Pipeline:
        """With the items that have been described by now."""
        described = zip(self._log.item_ids, self._log.catalogue, strict=True)
        items = {item: fields for item, fields in described if fields}
        rival = Pipeline(self._served or first_day_bundle(items))
        new = [item for item in items if rival.catalogue.row(item) < 0]
        rival.update_items({item: ItemChange(items[item], replace=True) for item in new})
        return rival

    def _crowd(self, log: Interactions, wanted: Mask) -> Iterator[Weighed]:
        rows = np.flatnonzero(wanted & self._hears)
        some = log.where(rows[log.time[rows].argsort(kind="stable")[-2 * WINDOW :]])
        columns = some.user, some.item, some.time, some.weight, some.order
        for user, item, time, weight, order in zip(*(c.tolist() for c in columns), strict=True):
            name = log.user_ids[user] if user >= 0 else ""
            yield name, log.item_ids[item], time, weight, str(order) if order >= 0 else None

    def _query(self, history: History) -> Personal:
        """The events that the rival was trained on count once."""
        items = map(self._log.item_ids.__getitem__, history.items.tolist())
        events = list(
            map(Event, items, history.times.tolist(), history.weights.tolist(), strict=True)
        )
        user = self._log.user_ids[history.user] if history.user >= 0 else None
        return Personal(OPTIONS, user, events)
