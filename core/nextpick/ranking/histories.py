"""What is known of a user or a cart: the bundle's events, joined with live ones."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from nextpick.arrays import NO_ROWS, Ints, Mask, distinct, part, without
from nextpick.bundle.format import Bundle
from nextpick.data.catalogue import Catalogue
from nextpick.data.events import Event, Weights, undo
from nextpick.data.history import NO_HISTORY, Histories, History
from nextpick.data.strings import Keys
from nextpick.queries import Query
from nextpick.ranking.variants import Variants

EARLIEST_LIVE_TIME = 1e9
"""In a log without dates, smaller times are positions and larger ones came from the store."""
LONG_HISTORY = 10_000


class UserHistories:
    """Turns ids into histories that a model can score, and the rows that a list must exclude."""

    def __init__(self, bundle: Bundle, catalogue: Catalogue) -> None:
        self.users = Keys(part("users", bundle.arrays))
        self._card, self.catalogue = bundle.manifest.card, catalogue
        self._trained = Histories(part("histories", bundle.arrays))
        busiest = np.flatnonzero(np.diff(self._trained.starts) > LONG_HISTORY)
        self.busiest = {self.users[row] for row in busiest.tolist()}
        """The users whose histories are slow to work through."""
        self.now = 0.0
        """The crowd's time, which dates a session."""
        self.variants: Variants | None = None
        """The catalogue's, if it has any. An item that was seen or bought hides its siblings."""
        self._purchase = max(Weights(None, self._card.weights).of("purchase") - 1e-4, 1e-4)
        self._orders_are_clicks = bundle.manifest.format == 1 and _only_orders(self._card.reading)

    def of_user(self, query: Query) -> tuple[History, Ints]:
        """All that the user has seen is excluded or, with `repeats`, all that they do not like."""
        history = self._trained_history(query.user)
        if query.events or query.session:
            history = self._with_live_events(history, query)
        excluded = history.items
        if query.options.repeats:
            excluded = _rejected(history)
        elif query.seen or self.variants:
            excluded = self._products(np.append(excluded, self._rows(query.seen)))
        if len(excluded) > LONG_HISTORY:
            excluded = np.flatnonzero(np.bincount(excluded))
        return history, excluded

    def of_user_in_full(self, query: Query) -> tuple[History, Ints]:
        """The user's history, with nothing excluded."""
        history = self._trained_history(query.user)
        if query.events or query.session:
            history = self._with_live_events(history, query)
        return history, NO_ROWS

    def of_items(self, query: Query) -> tuple[History, Ints]:
        """An item's or a cart's: each counts once and is excluded. Unknown ones are passed over."""
        rows = self._rows(dict.fromkeys(query.all_items))
        return History.of(rows, self.now), self._products(rows)

    def of_nobody(self, query: Query) -> tuple[History, Ints]:
        return NO_HISTORY, NO_ROWS

    def of_onlooker(self, query: Query) -> tuple[History, Ints]:
        """The history of one who sees a list that is not made from it. What they have bought is
        excluded, unless `repeats` is set, and so is what they rejected.
        """
        history, _ = self.of_user_in_full(query)
        if query.options.repeats:
            return history, _rejected(history)
        owned = _rejected(history), history.items[self.purchases(history)], self._rows(query.seen)
        return history, self._products(np.concatenate(owned))

    def purchases(self, history: History) -> Mask:
        """Which of a user's events are purchases."""
        bought = history.weights >= self._purchase
        if self._orders_are_clicks and history.user >= 0:
            end = self._trained[history.user].times.max(initial=-math.inf)
            bought |= (history.weights > 0) & (history.times <= end)
        return bought

    def trained_events(self, user: str | None) -> list[Event]:
        """What the bundle holds of a user, oldest first. An event without a date has time NaN."""
        history = self._trained_history(user)
        dated = self._card.dated | (history.times >= EARLIEST_LIVE_TIME)
        ids = map(self.catalogue.id, history.items.tolist())
        times = np.where(dated, history.times, math.nan)
        return list(map(Event, ids, times.tolist(), history.weights.tolist(), strict=False))

    def events(self, user: str | None, live: Sequence[Event]) -> list[tuple[Event, bool]]:
        """The same with `live` events, as they now weigh, and whether each is only live."""
        trained = self.trained_events(user)
        known = {(event.item, round(event.time, 3)) for event in trained}
        events, numbers = [*trained, *live], dict[str, int]()
        items = np.array([numbers.setdefault(event.item, len(numbers)) for event in events], int)
        times = np.nan_to_num([event.time for event in events], nan=-math.inf)
        weights = undo(items, times, np.array([event.weight for event in events])).tolist()
        return [
            (events[i]._replace(weight=weights[i]), i >= len(trained))
            for i in times.argsort(kind="stable").tolist()
            if i < len(trained) or events[i][:2] not in known
        ]

    def _trained_history(self, user: str | None) -> History:
        row = -1 if user is None else self.users.find(user)
        return self._trained[row] if row >= 0 else NO_HISTORY

    def _with_live_events(self, history: History, query: Query) -> History:
        events, find = list(query.events), self.catalogue.product_row
        if query.session:
            times = self.now, *history.times[-1:], *(event.time for event in events[-1:])
            events += [Event(item, max(times) + 0.01) for item in query.session]
        known = [(row, time, weight) for item, time, weight in events if (row := find(item)) >= 0]
        live = History.from_events(known)
        if any(weight < 0 for _, _, weight in known):
            # Before repeats are dropped: the bundle's copy of a rejection no longer undoes.
            both = history.followed_by(live)
            old, new = np.split(undo(both.items, both.times, both.weights), [len(history.items)])
            history, live = history._replace(weights=old), live._replace(weights=new)
        return history.joined(live)

    def _rows(self, items: Iterable[str]) -> Ints:
        rows = map(self.catalogue.product_row, items)
        return np.array([row for row in rows if row >= 0], np.int32)

    def _products(self, rows: Ints) -> Ints:
        return self.variants.with_siblings(rows) if self.variants else rows


def _only_orders(reading: Mapping[str, Any]) -> bool:
    """Whether a log had orders and no types. Format 1 weighed such an order's lines as clicks."""
    typed = any("type" in file["columns"] for file in reading.get("files", ()))
    return bool(reading.get("orders")) and not typed


def _rejected(history: History) -> Ints:
    """The items that were seen and are not liked."""
    liked = history.weights > 0
    rows = history.items[~liked]
    return without(distinct(rows), history.items[liked]) if len(rows) else rows
