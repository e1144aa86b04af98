"""The events of all files as one log: each event once, under its present owner."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from nextpick.arrays import Floats, Mask, distinct
from nextpick.data.events import FEWEST_USERS, PURCHASE, pair_copies, undo
from nextpick.data.owners import Owners
from nextpick_training.ingest.arrange import outranked
from nextpick_training.ingest.files.table import rows_with
from nextpick_training.ingest.rows import Codebook, Events
from nextpick_training.ingest.signals import Weighed

COPY = "copy of a stored event"


class Joined:
    """Each step leaves some of `events` out, and counts them in `skipped` by reason."""

    def __init__(self, parts: Sequence[Events], book: Codebook, skipped: Counter[str]) -> None:
        self.events = (
            Events(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]
        )
        self.book, self.skipped = book, skipped
        self.weights: Floats = np.empty(0)
        """Of each event, once `weigh` has run."""
        self._sizes = [len(part.item) for part in parts]

    def reassign(self, owners: Owners, leads: Sequence[float]) -> None:
        """Apply merges and erasures. Each part's clock may be ahead of UTC by its entry in `leads`.

        That is NaN for a part without dates, whose events then count as older than any erasure.
        """
        events, users = self.events, self.book.ids["user"]
        names, stored = list(users), events.key >= 0
        moving = rows_with(events.user, [*(name in owners for name in names), False])
        if not (stored.any() or moving.any()):
            return
        part = np.repeat(np.arange(len(self._sizes)), self._sizes)
        times = events.time[moving] - np.array(leads)[part[moving]]
        pairs = zip(events.user[moving].tolist(), times.tolist(), strict=True)
        holders = [owners.of(names[user], time) or "" for user, time in pairs]
        user = events.user.copy()
        user[moving] = self.book.number("user", holders)
        self.events = events._replace(user=user)
        # After a sign-in, a later archive has the same event under another user.
        moved = outranked(stored, part, events.key, events.item, events.time)
        self._drop(moved, COPY)
        self._drop((moving & (user < 0))[~moved], "erased user")

    def drop_copies(self, weighed: Weighed) -> None:
        """Of a retried live event the first stays. Of one that a log has too, the log's row does.

        That row takes the live event's time, by which the service knows that it was trained on.
        """
        events = self.events
        if not (stored := events.key >= 0).any():
            return
        first = -np.arange(len(stored))
        self._drop(outranked(stored, first, events.key, events.item, events.user), COPY)
        events = self.events
        stored, signal = events.key >= 0, events.signal
        usual = np.where(weighed.returned, -PURCHASE, weighed.usual)[signal]
        logged, live = pair_copies(
            events.pairs(), events.time, events.order, usual, weighed.untyped[signal], stored
        )
        events.time[logged] = events.time[live]
        vague = weighed.untyped[signal[logged]]
        signal[logged[vague]] = signal[live[vague]]
        self._drop(np.bincount(live, minlength=len(stored)) > 0, COPY)

    def drop_unknown_items(self, catalogue: Collection[str]) -> None:
        """Anyone can send any id. One that only live events know needs several users first."""
        events, ids = self.events, self.book.ids["item"]
        if not (stored := events.key >= 0).any():
            return
        liked = stored & (self.weights > 0)
        users = np.bincount(distinct(events.pairs()[liked]) & 0xFFFFFFFF, minlength=len(ids))
        known = users >= FEWEST_USERS
        known[events.item[~stored]] = True
        known[[ids[item] for item in catalogue if item in ids]] = True
        self._drop(~known[events.item], f"unknown item, picked by under {FEWEST_USERS} users")

    def drop_items(self, items: Collection[str], reason: str) -> None:
        unwanted = set(items).__contains__
        self._drop(rows_with(self.events.item, list(map(unwanted, self.book.ids["item"]))), reason)

    def weigh(self, weighed: Weighed) -> None:
        """Let refunds and rejections undo earlier likings. A negative quantity is then spent."""
        events = self.events
        self.weights = weighed.weights[events.signal]
        if (weighed.weights < 0).any():
            self.weights = undo(events.pairs(), events.time, self.weights)
        self._drop(rows_with(events.signal, weighed.returned), "negative quantity")

    def _drop(self, rows: Mask, reason: str) -> None:
        if rows.any():
            self.skipped[reason] += int(np.count_nonzero(rows))
            self.events = self.events.where(~rows)
            self.weights = self.weights[~rows] if len(self.weights) else self.weights
