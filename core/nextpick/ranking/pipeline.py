"""From queries to lists: build each history, retrieve, apply the rules, then page and explain."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from threading import Lock

import numpy as np

from nextpick.arrays import part
from nextpick.bundle.format import Bundle
from nextpick.data.catalogue import Catalogue
from nextpick.data.events import Weights
from nextpick.data.history import History
from nextpick.data.items import ItemChange
from nextpick.errors import UnknownItemError
from nextpick.queries import Personal, Pick, Query, Ranking, Similar, Source, Together
from nextpick.ranking.explain import explain, reasons
from nextpick.ranking.histories import UserHistories
from nextpick.ranking.kinds import KINDS, SCORER_NAMES
from nextpick.ranking.rules import Filters, within_cap
from nextpick.retrieval.index import FixedIndex
from nextpick.retrieval.retriever import STAGES, Retriever
from nextpick.retrieval.scan import Ranked, Request
from nextpick.scorers.default import WINDOW

LONG = 500
"""A query that names this many items or values is heavy."""


class Pipeline:
    """Answers queries from one bundle. Threads may share it."""

    def __init__(self, bundle: Bundle) -> None:
        self.card = bundle.manifest.card
        self.weights = Weights(self.card.top_rating, self.card.weights)
        self.catalogue = Catalogue(part("catalogue", bundle.arrays))
        self.histories = UserHistories(bundle, self.catalogue)
        self.users = self.histories.users
        self._filters = Filters(self.catalogue)
        self._catalogue_lock = Lock()
        scorers = {name: bundle.scorer(name) for name in bundle.manifest.scorers}
        indexes = {**bundle.indexes, "trending": FixedIndex(scorers["trending"])}
        retrievers = {name: Retriever(scorers[name], indexes.get(name)) for name in scorers}
        self._retrievers = {
            source: next(retrievers[name] for name in names if name in retrievers)
            for source, names in SCORER_NAMES.items()
        }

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

    def is_heavy(self, query: Query) -> bool:
        """Whether a query may take milliseconds, so that a server should answer it aside."""
        options = query.options
        if options.reasons or options.max_per_category or len(options.boost_category) > 3:
            return True
        named = len(options.category) + len(options.attribute) + len(options.boost_item)
        named += sum(map(len, options.exclude)) // 8  # An entry may hold many ids.
        if isinstance(query, Personal):
            named += len(query.session) + len(query.seen)
            named += LONG * (query.user in self.histories.busiest)
        elif isinstance(query, Together):
            named += len(query.items)
        return named >= LONG or options.offset + options.n > sum(STAGES[:2])

    def update_items(self, changes: Mapping[str, ItemChange]) -> None:
        """Add items or change them, for all later queries."""
        with self._catalogue_lock:
            self.catalogue.update(changes)

    def _request(self, query: Query) -> tuple[Source, Request]:
        options, kind = query.options, KINDS[type(query)]
        if isinstance(query, Similar):
            self.require(query.item)
        history, excluded = kind.history(self.histories, query)
        if options.exclude:
            excluded = np.concatenate([excluded, self._filters.excluded(options)])
        repeats = isinstance(query, Personal) and query.options.repeats
        eligible, k = self._filters.eligible(options), options.offset + options.n
        return self._source(kind.sources, history), Request(history, eligible, k, excluded, repeats)

    def _source(self, sources: Sequence[Source], history: History) -> Source:
        if len(history.weights) and (history.weights[-1] or history.weights[-WINDOW:].any()):
            for source in sources:
                if self._retrievers[source].scorer.knows(history.items):
                    return source
        return "trending"

    def _page(self, query: Query, source: Source, request: Request, ranked: Ranked) -> Ranking:
        options, retriever, catalogue = query.options, self._retrievers[source], self.catalogue
        if options.max_per_category:
            ranked = self._capped(retriever, request, ranked, options.max_per_category)
        rows, scores = ranked[0][options.offset :], ranked[1][options.offset :]
        labels = map(catalogue.label, rows.tolist())
        picks: list[Pick] = [
            {"item": item, "score": score, "title": title}
            for (item, title), score in zip(labels, scores.tolist(), strict=True)
        ]
        if options.reasons:
            named = KINDS[type(query)].named(query)
            explain(picks, reasons(retriever, request, rows), named, catalogue)
        return Ranking(picks, source)

    def _capped(self, retriever: Retriever, request: Request, ranked: Ranked, cap: int) -> Ranked:
        """Retrieve ever more, until enough items are within their category's cap."""
        deeper = request
        while True:
            rows, scores = ranked
            allowed = within_cap(self.catalogue.primary_categories[rows], cap)
            keep = allowed.nonzero()[0][: request.k]
            if len(keep) == request.k or len(rows) < deeper.k:
                return rows[keep], scores[keep]
            deeper = replace(deeper, k=deeper.k * 10)
            (ranked,) = retriever.rank([deeper])
