"""A log's held-out end, played in steps: what the service would have known as each step began."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nextpick.arrays import Floats, Ints, Mask, locate, run_starts, stable_order
from nextpick.crowd.counts import Counts
from nextpick.crowd.picks import WINDOW
from nextpick.data.events import FEWEST_USERS
from nextpick.data.history import NO_HISTORY, History
from nextpick.retrieval.eligibility import EligibleSet
from nextpick_training.data.split import ENOUGH_USERS, Split

STEPS = 80
LONGEST_STEP = 500
"""In events. The counts stand still during a step, so a long one understates a live service."""


class Step(NamedTuple):
    """Its items are numbered by `Replay.rows`."""

    start: float
    """Every earlier event is known, and no later one."""
    counts: Counts
    eligible: EligibleSet
    """The items with a past event, and those that enough users have picked since."""
    events: Ints
    """The step's rows of the split's future, ascending."""


class Replay:
    """A split by date, whose past a model was trained on.

    The model has a row for each of the first `trained` items, or for all.
    """

    def __init__(self, split: Split, trained: int | None = None) -> None:
        self.split = split
        self._by_time = split.future.time.argsort(kind="stable")
        self._times = split.future.time[self._by_time]
        size = trained or split.past.n_items
        self._known = np.bincount(split.past.item, minlength=size) > 0
        added = np.setdiff1d(split.future.item, np.flatnonzero(self._known))
        self.items = np.append(np.arange(size), added)
        """[rows]: the log's item in each of the service's rows."""
        self.rows = np.arange(split.past.n_items, dtype=np.int32)
        """[items]: the inverse. An item without a past comes after the model's, as if added."""
        self.rows[added] = size + np.arange(len(added))

    def every(self, seconds: float) -> Floats:
        """[steps, 2]: the starts and ends of steps of equal length that cover the future."""
        assert self.split.cut is not None
        periods = np.unique((self._times - self.split.cut) // seconds)
        return np.stack([self.split.cut + seconds * (periods + k) for k in (0, 1)], axis=1)

    def sample(self, steps: int = STEPS) -> Floats:
        """The same for short steps, spread evenly over the future's events."""
        count = len(self._times)
        edges = np.linspace(0, count, steps + 1).astype(int)
        firsts, ends = edges[:-1], np.minimum(edges[1:], edges[:-1] + LONGEST_STEP)
        starts, stops = np.append(self._times, np.inf)[[firsts, ends]]
        # Events at one time, such as those of a log that has only days, are never parted.
        spans = np.stack([starts, np.maximum(stops, np.nextafter(starts, np.inf))], axis=1)
        return spans.compress(np.append(starts[1:] > starts[:-1], True), axis=0)

    def events(self, spans: Floats, wanted: Mask) -> Iterator[tuple[float, Ints]]:
        """The start of each step that has any `wanted` event of the future, and those events."""
        for start, (first, end) in zip(spans[:, 0], self._times.searchsorted(spans), strict=True):
            events = np.sort(self._by_time[first:end])
            if len(events := events[wanted[events]]):
                yield float(start), events

    def steps(self, spans: Floats, wanted: Mask) -> Iterator[Step]:
        """The same steps, with what the service would have known."""
        return (self.step(start, events) for start, events in self.events(spans, wanted))

    def step(self, start: float, events: Ints) -> Step:
        past, future, first = self.split.past, self.split.future, self._times.searchsorted(start)
        sent = self._by_time[max(first - 2 * WINDOW, 0) : first]
        live = future.picks(sent[future.weight[sent] > 0]).latest()
        live = live._replace(item=self.rows[live.item].astype(np.int64), live=live.liked)
        proxies = np.full(len(self.items) - len(self._known), -1, np.int32)
        listable = np.pad(self._known, (0, len(proxies)))
        listable[live.item[live.shared_by(FEWEST_USERS)]] = True
        counts = Counts(past.window, live.at(listable[live.item]))
        return Step(start, counts, EligibleSet(listable, proxies), events)

    def earlier(self, event: int) -> tuple[History, History]:
        """What an event's user did before it: in the past, and since. Items are the log's."""
        future, user = self.split.future, self.split.future.user[event]
        rows = np.arange(future.user.searchsorted(user), event)
        if user < 0:
            rows = rows[future.order[rows] == future.order[event]]
        past = self.split.past.histories[user] if user >= 0 else NO_HISTORY
        since = History(future.item[rows], future.time[rows], future.weight[rows])
        return past if len(past.items) else NO_HISTORY, since

    def history(self, step: Step, event: int) -> History:
        """What the service has of an event's user, with their picks in the step as a session."""
        past, since = self.earlier(event)
        since = since._replace(items=self.rows[since.items])
        since = since.at(step.eligible.mask[since.items])
        history = past.followed_by(since.at(since.times < step.start))
        session = since.items[(since.times >= step.start) & (since.weights > 0)]
        now = max([step.counts.now, *history.times[-1:]]) + 0.01
        return history.followed_by(History.of(session, now))

    @cached_property
    def likings(self) -> Mask:
        """[future events]: users' likings, and those of guests too if users have hardly any."""
        liked = self.split.future.weight > 0
        of_users = liked & (self.split.future.user >= 0)
        return of_users if of_users.sum() >= min(ENOUGH_USERS, liked.sum() / 2) else liked

    @cached_property
    def new(self) -> Mask:
        """Those of an item that its user had not seen."""
        before, pairs = (
            log.visitor.astype(np.int64) * log.n_items + log.item
            for log in (self.split.past, self.split.future)
        )
        order, new = stable_order(pairs), np.zeros(len(pairs), np.bool_)
        new[order] = run_starts(pairs[order])
        return new & self.likings & ~locate(np.sort(before), pairs)[1]
