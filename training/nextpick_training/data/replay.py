"""A log's held-out end, played in steps: what the service would have known as each step began."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nextpick.arrays import Floats, Ints, Mask, locate, run_starts, stable_order
from nextpick.crowd.counts import Counts
from nextpick.crowd.picks import WINDOW
from nextpick.data.events import FEWEST_USERS
from nextpick.data.history import History
from nextpick_training.data.split import Split

STEPS = 80
LONGEST_STEP = 500
"""In events. The counts stand still during a step, so a long one understates a live service."""


class Step(NamedTuple):
    start: float
    """Every earlier event is known, and no later one."""
    counts: Counts
    listable: Mask
    """[items]: those with a past event, or that enough users have picked since."""
    events: Ints
    """The step's rows of the split's future, ascending."""


class Replay:
    """A split by date, whose past a model was trained on."""

    def __init__(self, split: Split) -> None:
        self.split = split
        self._by_time = split.future.time.argsort(kind="stable")
        self._times = split.future.time[self._by_time]
        self._known = np.bincount(split.past.item, minlength=split.past.n_items) > 0

    def every(self, seconds: float) -> Floats:
        """[steps, 2]: the starts and ends of steps of equal length that cover the future."""
        assert self.split.cut is not None
        edges = np.arange(self.split.cut, self._times[-1] + 2 * seconds, seconds)
        return np.stack([edges[:-1], edges[1:]], axis=1)

    def sample(self) -> Floats:
        """The same for some short steps, spread evenly over the future's events."""
        count = len(self._times)
        starts = np.linspace(0, count, STEPS, endpoint=False).astype(int)
        ends = starts + np.clip(count // STEPS, 1, LONGEST_STEP)
        spans = np.append(self._times, np.inf)[np.stack([starts, ends], axis=1)]
        return spans[spans[:, 0] < spans[:, 1]]

    def steps(self, spans: Floats, wanted: Mask) -> Iterator[Step]:
        """Those steps that have any `wanted` event of the future, with only those events."""
        past, future = self.split.past, self.split.future
        for start, (first, end) in zip(spans[:, 0], self._times.searchsorted(spans), strict=True):
            events = np.sort(self._by_time[first:end])
            if len(events := events[wanted[events]]):
                sent = self._by_time[max(first - 2 * WINDOW, 0) : first]
                live = future.picks(sent[future.weight[sent] > 0]).latest()
                live = live._replace(live=live.liked)
                listable = self._known.copy()
                listable[live.item[live.shared_by(FEWEST_USERS)]] = True
                counts = Counts(past.window, live.at(listable[live.item]))
                yield Step(float(start), counts, listable, events)

    def history(self, step: Step, event: int) -> History:
        """What the service has of an event's user, with their picks in the step as a session."""
        future = self.split.future
        user, first = future.user[event], future.user.searchsorted(future.user[event])
        items, times, weights = (c[first:event] for c in (future.item, future.time, future.weight))
        in_step = times >= step.start
        stored = History(items, times, weights).at(~in_step & step.listable[items])
        history = self.split.past.histories[user].followed_by(stored)
        session = items[in_step & (weights > 0) & step.listable[items]]
        return history.followed_by(History.of(session, max([step.counts.now, *history.times[-1:]])))

    @cached_property
    def likings(self) -> Mask:
        """[future events]: a user's likings. A guest has no id to ask for."""
        return (self.split.future.user >= 0) & (self.split.future.weight > 0)

    @cached_property
    def new(self) -> Mask:
        """Those of an item that its user had not seen."""
        past, future = self.split.past, self.split.future
        before, pairs = (
            log.user.astype(np.int64) * log.n_items + log.item for log in (past, future)
        )
        order, new = stable_order(pairs), np.zeros(len(pairs), np.bool_)
        new[order] = run_starts(pairs[order])
        return new & self.likings & ~locate(np.sort(before), pairs)[1]
