"""From queries to lists: build each history, rank, apply the rules, then page and explain."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import batched
from threading import Lock
from typing import cast

import numpy as np

from nextpick.arrays import NO_ROWS, part
from nextpick.bundle.format import Bundle
from nextpick.crowd.counts import Counts
from nextpick.crowd.picks import NO_PICKS, Picks
from nextpick.crowd.window import Weighed, Window
from nextpick.data.catalogue import Catalogue
from nextpick.data.events import Weights
from nextpick.data.items import ItemChange
from nextpick.data.owners import Merge
from nextpick.errors import QueryError, UnknownItemError
from nextpick.queries import Pick, Query, Ranking, Source
from nextpick.ranking.explain import reasons
from nextpick.ranking.histories import UserHistories
from nextpick.ranking.kinds import KINDS, Kind, kind_named
from nextpick.ranking.orders import Asked, leaning
from nextpick.ranking.ranker import RETRIEVED
from nextpick.ranking.reranker import Reranker
from nextpick.ranking.rules import Filters, within_cap
from nextpick.ranking.stages import Plan, Stages
from nextpick.retrieval.retriever import STAGES
from nextpick.retrieval.scan import Ranked, Request

ADMITTED_AT_ONCE = 500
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
        self._catalogue_lock, self._window_lock = Lock(), Lock()
        self._window = Window(Picks(**part("crowd", bundle.arrays)), self.catalogue)
        self._counts = self._trained_counts = self._window.count()
        self.histories.now = self._counts.now or self.card.created.timestamp()
        scorers = {name: bundle.scorer(name) for name in bundle.manifest.scorers}
        learned = part("reranker", bundle.arrays)
        self._stages = Stages(scorers, Reranker(learned) if learned else None, bundle.indexes)

    def answer(self, queries: Sequence[Query]) -> list[Ranking]:
        """Answer many queries at once, which is faster than one by one."""
        with self._catalogue_lock:
            counts = self._counts
            plans = [self._plan(query, counts) for query in queries]
        ranked = self._stages.rank(plans, counts)
        return [self._page(query, plans[i], ranked[i], counts) for i, query in enumerate(queries)]

    def note(self, events: Iterable[Weighed]) -> None:
        """Hold events, compactly, for the next `observe`. They precede those noted so far."""
        with self._window_lock:
            self._window.note(events)

    def observe(self, events: Iterable[Weighed] = (), handovers: Sequence[Merge] = ()) -> None:
        """Count the crowd again, for all later queries, with merges and then with more events.

        A merge into the empty id is an erasure. This takes tens of milliseconds, however few the
        events, and does not hold up queries.
        """
        with self._window_lock:
            trained = self._window.trained
            if handovers:
                self._window.hand_over(handovers)
            if self._window.trained is not trained:
                self._trained_counts = Counts(self._window.trained, NO_PICKS)
            self._window.add(events)
            if not self.card.closed_catalogue:
                wanted = self._window.wanted()
                for some in batched(wanted, ADMITTED_AT_ONCE, strict=False):
                    with self._catalogue_lock:
                        self.catalogue.admit(some)
            counts = self._window.count()
            counts.follows, counts.together, counts.features  # noqa: B018  No query waits for them.
            self._counts, self.histories.now = counts, counts.now or self.histories.now

    def check(self, query: Query) -> None:
        """Raise what `answer` would for this query, so that it need not fail a whole batch."""
        self._filters.check(query.options)
        self._kind(query)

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
        named += len(query.session) + len(query.seen) + len(query.items)
        named += LONG * (query.user in self.histories.busiest)
        is_long = options.offset + options.n > sum(STAGES[:2])
        return named >= LONG or (is_long and KINDS[query.kind].subject != "items")

    def update_items(self, changes: Mapping[str, ItemChange]) -> None:
        """Add items or change them, for all later queries."""
        with self._catalogue_lock:
            self.catalogue.update(changes)

    @contextmanager
    def steady_catalogue(self) -> Iterator[Catalogue]:
        """The catalogue, to which the crowd adds no item meanwhile."""
        with self._catalogue_lock:
            yield self.catalogue

    def _kind(self, query: Query) -> Kind:
        """The kind of a query that has all that it needs."""
        kind = kind_named(query.kind)
        if query.item is not None and kind.is_for_an_item:
            self.require(query.item)
        elif kind.subject == "item":
            raise QueryError("item", f"A list of the kind {query.kind} needs an item.")
        return kind

    def _plan(self, query: Query, counts: Counts) -> Plan:
        options, kind = query.options, self._kind(query)
        history, excluded = kind.history(self.histories, query)
        eligible, k, taste = self._filters.eligible(options), options.offset + options.n, None
        if kind.has_onlooker and (query.user or query.events or query.session):
            own, owned = self.histories.of_onlooker(query)
            excluded = np.concatenate([excluded, owned])
            if kind.is_for_an_item:
                request = Request(own, eligible, k, NO_ROWS, options.repeats)
                taste = self._stages.plan(KINDS["personal"], request, counts)
        if options.exclude:
            excluded = np.concatenate([excluded, self._filters.excluded(options)])
        repeats = options.repeats if kind.repeats is None else kind.repeats
        request = Request(history, eligible, max(k, RETRIEVED) if taste else k, excluded, repeats)
        plan = self._stages.plan(kind, request, counts)
        if order := kind.order:
            asked = partial(Asked, self.histories, query)
            source = plan.source if kind.is_scored else cast("Source", query.kind)
            return plan._replace(source=source, order=lambda *rest: order(asked(*rest)))
        return plan._replace(taste=taste) if taste else plan

    def _page(self, query: Query, plan: Plan, ranked: Ranked, counts: Counts) -> Ranking:
        options, catalogue = query.options, self.catalogue
        end = options.offset + options.n
        if plan.taste or options.max_per_category:
            ranked = self._arranged(query, plan, ranked, counts)
        rows, scores = ranked[0][options.offset : end], ranked[1][options.offset : end]
        labels = map(catalogue.label, rows.tolist())
        picks: list[Pick] = [
            {"item": item, "score": score, "title": title}
            for (item, title), score in zip(labels, scores.tolist(), strict=True)
        ]
        if options.reasons and picks and KINDS[query.kind].is_scored:
            found = reasons(
                plan.ranker, plan.request, rows, counts, self._trained_counts, catalogue
            )
            for pick, own in zip(picks, found, strict=True):
                pick["reasons"] = own
        if plan.order:
            picks += self._unknown(query, plan, ranked)
            for pick in picks if options.reasons else ():
                pick.setdefault("reasons", [])
        return Ranking(picks, plan.source)

    def _unknown(self, query: Query, plan: Plan, ranked: Ranked) -> list[Pick]:
        """The page's share of the items to rank that the catalogue lacks, which pass no filter."""
        options, (rows, scores) = query.options, ranked
        if KINDS[query.kind].subject != "items" or options.filters:
            return []
        size, row = len(plan.request.eligible.mask), self.catalogue.row
        unwanted = {part for entry in options.exclude for part in (entry, *entry.split(","))}
        unknown = [i for i in dict.fromkeys(query.all_items) if not 0 <= row(i) < size]
        start, end = (max(n - len(rows), 0) for n in (options.offset, options.offset + options.n))
        score = scores[-1].item() if len(rows) else 0.0
        listed = [item for item in unknown if item not in unwanted][start:end]
        return [{"item": item, "score": score, "title": None} for item in listed]

    def _arranged(self, query: Query, plan: Plan, ranked: Ranked, counts: Counts) -> Ranked:
        """Lean to the user's taste, and rank ever more until enough items are within the caps."""
        options, request = query.options, plan.request
        while True:
            rows, scores = leaning(ranked, *plan.taste[1:3]) if plan.taste else ranked
            if cap := options.max_per_category:
                allowed = within_cap(self.catalogue.primary_categories[rows], cap)
                rows, scores = rows[allowed], scores[allowed]
            if len(rows) >= options.offset + options.n or len(ranked[0]) < request.k:
                return rows, scores
            request = replace(request, k=RETRIEVED if request.k < RETRIEVED else request.k * 10)
            (ranked,) = self._stages.rank([plan._replace(request=request)], counts)
