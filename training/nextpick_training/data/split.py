"""Train/test splits: by date, by each user's last visit, or at random."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from nextpick.arrays import Ints, Mask
from nextpick_training.data.interactions import Interactions

if TYPE_CHECKING:
    from scipy import sparse

DAY = 86400.0
HELD_OUT_DAYS = 14
ENOUGH_USERS = 200
"""The returning users that a split by date needs, so as not to measure mostly noise."""
ENOUGH_VISITORS = 100
"""Or else the users and guests with two held-out likings or more, which a replay can ask about."""
LATEST_VISITS = 4000

Method = Literal["future", "last", "random"]


@dataclass(frozen=True)
class Split:
    """A log in two parts: a model may learn from `past`, and should predict `future`."""

    past: Interactions
    future: Interactions
    method: Method
    cut: float | None = None
    """The epoch second after which events are held out, for the "future" method."""

    @classmethod
    def of(cls, log: Interactions, held: Mask, method: Method, cut: float | None = None) -> Split:
        return cls(log.where(~held), log.where(held), method, cut)

    def targets(self, repeats: bool) -> sparse.csr_array:
        """[users, items]: what each user with a past liked later, with or without repeats."""
        return self._liked_later if repeats else self._new_later

    def users(self, repeats: bool) -> Ints:
        """The users who have targets."""
        return np.flatnonzero(np.diff(self.targets(repeats).indptr))

    def halves(self) -> tuple[Split, Split]:
        """The same past with two disjoint futures: one to tune on, and one to report on."""
        masks = ~self.reported, self.reported
        first, second = (replace(self, future=self.future.where(mask)) for mask in masks)
        return first, second

    @cached_property
    def reported(self) -> Mask:
        """[future events]: those of the second half."""
        owners = np.where(self.future.user >= 0, self.future.user, self.future.order)
        return np.asarray(owners % 2, np.bool_)

    def sealed(self) -> Split:
        """Without the descriptions of items with no past event: later lines may have given them."""
        known = np.bincount(self.past.item, minlength=self.past.n_items) > 0
        described = zip(self.past.catalogue, known, strict=True)
        catalogue = [item if kept else {} for item, kept in described]
        return replace(self, past=replace(self.past, catalogue=catalogue))

    @cached_property
    def _liked_later(self) -> sparse.csr_array:
        past, future = self.past, self.future
        has_past = np.zeros(past.n_users + 1, np.bool_)
        has_past[past.user[past.weight > 0]] = True
        return future.matrix((future.weight > 0) & has_past[future.user]) > 0

    @cached_property
    def _new_later(self) -> sparse.csr_array:
        return self._liked_later > self.past.matrix()


def hold_out(log: Interactions, seed: int = 0) -> Split:
    """The best split for a log: by date if its end has enough, else last visit, else random."""
    if log.clock == "none":
        return at_random(log, 0.1, seed)
    if log.clock == "dates":
        split = by_date(log, _cut(log))
        returning = len(split.users(repeats=False))
        likings = np.unique(split.future.visitor[split.future.weight > 0], return_counts=True)[1]
        visitors = np.count_nonzero(likings > 1)
        if returning >= min(ENOUGH_USERS, log.n_users / 5) or visitors >= ENOUGH_VISITORS:
            return split
    return last_visit(log)


def _cut(log: Interactions) -> float:
    """The start of the last days, moved to hold 1% to 20% of the events. Outliers do not count."""
    period = HELD_OUT_DAYS * DAY
    times = log.time[log.time <= max(log.popularity.end, float(log.time.min())) + period]
    return float(np.clip(times.max() - period, *np.quantile(times, [0.8, 0.99])))


def by_date(log: Interactions, cut: float) -> Split:
    return Split.of(log, log.time > cut, "future", cut)


def last_visit(log: Interactions) -> Split:
    """Hold out each user's last order, or last event, unless it is their only one.

    With dates and many users, only the latest of these are held out, as nearest to the future.
    """
    first, last = (log.user.searchsorted(log.user, side) for side in ("left", "right"))
    last -= 1
    visit = np.where(log.order >= 0, log.order, -1 - np.arange(len(log)))
    held = (visit == visit[last]) & (visit != visit[first]) & (log.user >= 0)
    ends = log.time[held & (last == np.arange(len(log)))]
    if log.clock == "dates" and len(ends) > LATEST_VISITS:
        held &= log.time[last] >= np.sort(ends)[-LATEST_VISITS]
    return Split.of(log, held, "last")


def at_random(log: Interactions, share: float, seed: int) -> Split:
    """Hold out a share of the (user, item) pairs, or of the orders if there are any."""
    pair = log.user.astype(np.int64) * log.n_items + log.item
    _, unit = np.unique(np.where(log.order >= 0, -1 - log.order, pair), return_inverse=True)
    return Split.of(log, np.random.default_rng(seed).random(len(log))[unit] < share, "random")
