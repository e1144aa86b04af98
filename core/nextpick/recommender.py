"""Lists by id: the Python API, and what the service calls."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from threading import Lock
from typing import Any, assert_never

import numpy as np

from nextpick.arrays import NO_ROWS, Ints, part
from nextpick.bundle.format import Bundle, load_bundle
from nextpick.bundle.repository import bundle_folder
from nextpick.data.catalogue import Catalogue
from nextpick.data.events import Event, Weights
from nextpick.data.history import NO_HISTORY, Histories, History
from nextpick.data.items import ItemChange
from nextpick.data.strings import Keys
from nextpick.errors import UnknownItemError
from nextpick.options import ListOptions, RecommendOptions
from nextpick.queries import Personal, Pick, Query, Ranking, Similar, Source, Together
from nextpick.ranking.explain import explain, reasons
from nextpick.ranking.rules import Filters, within_cap
from nextpick.retrieval.index import FixedIndex
from nextpick.retrieval.retriever import STAGES, Retriever
from nextpick.retrieval.scan import Ranked, Request
from nextpick.scorers.default import WINDOW

EARLIEST_LIVE_TIME = 1e9
"""In a log without dates, smaller times are positions and larger ones came from the store."""
LONG = 500
"""A query that names this many items or values is heavy."""
LONG_HISTORY = 10_000
CLICKS = repeat(Event("", 0.0))


def load(path: str | Path = "models") -> "Recommender":
    """Open the current version in a models folder, or one bundle's own folder."""
    return Recommender(load_bundle(bundle_folder(Path(path))))


class Recommender:
    """Answers queries from one bundle. Threads may share it."""

    def __init__(self, bundle: Bundle) -> None:
        self.card = bundle.manifest.card
        self.weights = Weights(self.card.top_rating, self.card.weights)
        self.users = Keys(part("users", bundle.arrays))
        self.catalogue = Catalogue(part("catalogue", bundle.arrays))
        self._histories = Histories(part("histories", bundle.arrays))
        busiest = np.flatnonzero(np.diff(self._histories.starts) > LONG_HISTORY)
        self._busiest = {self.users[row] for row in busiest.tolist()}
        self._filters = Filters(self.catalogue)
        self._catalogue_lock = Lock()
        scorers = {name: bundle.scorer(name) for name in bundle.manifest.scorers}
        indexes = {**bundle.indexes, "trending": FixedIndex(scorers["trending"])}
        retrievers = {name: Retriever(scorers[name], indexes.get(name)) for name in scorers}
        self._retrievers: dict[Source, Retriever] = {
            "personal": retrievers["personal"],
            "similar": retrievers["similar"],
            "bought-together": retrievers.get("together", retrievers["personal"]),
            "trending": retrievers["trending"],
        }

    def recommend(
        self, user: str | int | None = None, history: Sequence[str | int] = (), **options: Any
    ) -> Ranking:
        """What a user, or a visitor who just picked `history` (oldest first), should see next."""
        user = None if user is None else str(user)
        return self.answer([Personal(RecommendOptions(**options), user, session=_ids(history))])[0]

    def similar(self, item: str | int, **options: Any) -> Ranking:
        """Items like this one."""
        return self.answer([Similar(ListOptions(**options), str(item))])[0]

    def bought_together(self, items: str | int | Sequence[str | int], **options: Any) -> Ranking:
        """Items that go with one item, which must exist, or with a cart."""
        if isinstance(items, str | int):
            self.require(str(items))
        return self.answer([Together(ListOptions(**options), _ids(items))])[0]

    def answer(self, queries: Sequence[Query]) -> list[Ranking]:
        """Answer many queries at once, which is faster than one by one."""
        with self._catalogue_lock:
            requests = [self._request(query) for query in queries]
        by_source = defaultdict(list)
        for place, (source, _) in enumerate(requests):
            by_source[source].append(place)
        ranked: dict[int, Ranked] = {}
        for source, places in by_source.items():
            lists = self._retrievers[source].rank([requests[place][1] for place in places])
            ranked.update(zip(places, lists, strict=True))
        return [self._page(query, *requests[i], ranked[i]) for i, query in enumerate(queries)]

    def is_heavy(self, query: Query) -> bool:
        """Whether a query may take milliseconds, so that a server should answer it aside."""
        options = query.options
        if options.reasons or options.max_per_category or len(options.boost_category) > 3:
            return True
        named = len(options.category) + len(options.attribute) + len(options.boost_item)
        named += sum(map(len, options.exclude)) // 8  # An entry may hold many ids.
        if isinstance(query, Personal):
            named += len(query.session) + len(query.seen) + LONG * (query.user in self._busiest)
        elif isinstance(query, Together):
            named += len(query.items)
        return named >= LONG or options.offset + options.n > sum(STAGES[:2])

    def check(self, query: Query) -> None:
        """Raise what `answer` would for this query, so that it need not fail a whole batch."""
        self._filters.check(query.options)
        if isinstance(query, Similar):
            self.require(query.item)

    def require(self, item: str) -> int:
        """The row of an item that must exist."""
        if (row := self.catalogue.row(item)) < 0:
            raise UnknownItemError(item)
        return row

    def trained_events(self, user: str) -> list[Event]:
        """What the bundle holds of a user, oldest first. An event without a date has time NaN."""
        history = self._trained_history(user)
        dated = self.card.dated | (history.times >= EARLIEST_LIVE_TIME)
        ids = map(self.catalogue.id, history.items.tolist())
        times = np.where(dated, history.times, math.nan)
        return list(map(Event, ids, times.tolist(), history.weights.tolist()))

    def update_items(self, changes: Mapping[str, ItemChange]) -> None:
        """Add items or change them, for all later queries."""
        with self._catalogue_lock:
            self.catalogue.update(changes)

    def _request(self, query: Query) -> tuple[Source, Request]:
        source: Source
        options, repeats = query.options, False
        match query:
            case Personal():
                source, repeats = "personal", query.options.repeats
                history, excluded = self._personal_history(query)
                if repeats:
                    excluded = NO_ROWS
                elif len(excluded) > LONG_HISTORY:
                    excluded = np.flatnonzero(np.bincount(excluded))
            case Together():
                source = "bought-together"
                history, excluded = self._cart(list(map(self.catalogue.row, query.items)))
            case Similar():
                source = "similar"
                history, excluded = self._cart([self.require(query.item)])
            case _:
                assert_never(query)
        if options.exclude:
            excluded = np.concatenate([excluded, self._filters.excluded(options)])
        request = Request(
            history, self._filters.eligible(options), options.offset + options.n, excluded, repeats
        )
        return self._able(source, history), request

    def _able(self, source: Source, history: History) -> Source:
        """The first source, from the one asked for, that knows something of the history."""
        if len(history.weights) and (history.weights[-1] or history.weights[-WINDOW:].any()):
            if self._retrievers[source].scorer.knows(history.items):
                return source
            if source == "bought-together":
                return self._able("personal", history)
        return "trending"

    def _personal_history(self, query: Personal) -> tuple[History, Ints]:
        """The history that shapes the list, and every row that the user has picked."""
        history = self._trained_history(query.user)
        if not (query.events or query.session or query.seen):
            return history, history.items
        events = list(query.events)
        if query.session:
            now = max(
                [self.card.created.timestamp(), *history.times[-1:], *(e.time for e in events[-1:])]
            )
            events += [Event(item, now + 0.01) for item in query.session]
        rows = [self.catalogue.row(event.item) for event in events]
        joined = history.joined(self._placed(rows, events))
        if not query.seen and max(rows) < self.catalogue.trained:
            return joined, joined.items
        return joined, np.append(
            history.items, _known([*rows, *map(self.catalogue.row, query.seen)])
        )

    def _cart(self, rows: list[int]) -> tuple[History, Ints]:
        """The same for some items, each counted once."""
        return self._placed(dict.fromkeys(rows), CLICKS), _known(rows)

    def _trained_history(self, user: str | None) -> History:
        row = -1 if user is None else self.users.find(user)
        return self._histories[row] if row >= 0 else NO_HISTORY

    def _placed(self, rows: Iterable[int], events: Iterable[Event]) -> History:
        """Added items stand in as their proxies. Those that the model cannot place are left out."""
        sources = map(self.catalogue.source, rows)
        placed = [
            (row, e.time, e.weight) for row, e in zip(sources, events, strict=False) if row >= 0
        ]
        return History.from_events(placed)

    def _page(self, query: Query, source: Source, request: Request, ranked: Ranked) -> Ranking:
        options, retriever, catalogue = query.options, self._retrievers[source], self.catalogue
        if options.max_per_category:
            ranked = self._varied(retriever, request, ranked, options.max_per_category)
        rows, scores = ranked[0][options.offset :], ranked[1][options.offset :]
        labels = map(catalogue.label, rows.tolist())
        picks: list[Pick] = [
            {"item": item, "score": score, "title": title}
            for (item, title), score in zip(labels, scores.tolist(), strict=True)
        ]
        if options.reasons:
            explain(picks, reasons(retriever, request, rows), query, catalogue)
        return Ranking(picks, source)

    def _varied(self, retriever: Retriever, request: Request, ranked: Ranked, cap: int) -> Ranked:
        """Rank ever deeper, until enough items are within their category's cap."""
        deeper = request
        while True:
            rows, scores = ranked
            keep = within_cap(self.catalogue.primary_categories[rows], cap).nonzero()[0][
                : request.k
            ]
            if len(keep) == request.k or len(rows) < deeper.k:
                return rows[keep], scores[keep]
            deeper = replace(deeper, k=deeper.k * 10)
            (ranked,) = retriever.rank([deeper])


def _known(rows: Iterable[int]) -> Ints:
    return np.array([row for row in rows if row >= 0], np.int32)


def _ids(items: str | int | Sequence[str | int]) -> list[str]:
    return [str(items)] if isinstance(items, str | int) else [str(item) for item in items]
