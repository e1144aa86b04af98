"""From queries to lists: build each history, rank, apply the rules, then page and explain."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import batched
from threading import Lock

import numpy as np

from nextpick.arrays import NO_ROWS, Floats, part
from nextpick.bundle.format import Bundle
from nextpick.crowd.counts import Counts
from nextpick.crowd.picks import NO_PICKS, Picks
from nextpick.crowd.window import Weighed, Window
from nextpick.data.catalogue import Catalogue
from nextpick.data.events import Weights
from nextpick.data.items import ItemChange
from nextpick.data.owners import Merge
from nextpick.errors import QueryError, UnknownItemError
from nextpick.options import ListOptions
from nextpick.queries import Pick, Query, Ranking
from nextpick.ranking.arrivals import Arrivals
from nextpick.ranking.explain import Page, explain
from nextpick.ranking.histories import UserHistories
from nextpick.ranking.kinds import KINDS, Kind, kind_named
from nextpick.ranking.orders import NOTHING, Asked, given_rows, unknown_picks
from nextpick.ranking.ranker import RETRIEVED
from nextpick.ranking.reranker import Reranker
from nextpick.ranking.rules import Filters, within_cap
from nextpick.ranking.stages import Plan, Stages
from nextpick.ranking.taste import affinities, leaning
from nextpick.ranking.variants import Variants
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
        self._arrivals = Arrivals(bundle, self.catalogue)
        self._variants, self._revision = Variants(NO_ROWS), -1
        self._catalogue_lock, self._window_lock = Lock(), Lock()
        self._window = Window(Picks(**part("crowd", bundle.arrays)), self.catalogue)
        self._counts = self._trained_counts = self._window.count()
        self.histories.now = self._counts.now or self.card.created.timestamp()
        scorers = {name: bundle.scorer(name) for name in bundle.manifest.scorers}
        learned = part("reranker", bundle.arrays)
        self._stages = Stages(scorers, Reranker(learned) if learned else None, bundle.indexes)
        self._filters = Filters(self.catalogue, self._stages.dormant)

    def answer(self, queries: Sequence[Query]) -> list[Ranking]:
        """Answer many queries at once, which is faster than one by one."""
        with self._catalogue_lock:
            counts = self._counts
            if self._revision != self.catalogue.revision:
                self._find_variants()
            plans = [self._plan(query, counts) for query in queries]
        ranked = self._stages.rank(plans, counts)
        tastes, rankings, unexplained = affinities(plans, ranked), [], []
        for place, query in enumerate(queries):
            options, plan, listed = query.options, plans[place], ranked[place]
            if plan.taste or plan.grouped or options.max_per_category:
                listed = self._arranged(options, plan, listed, tastes.get(place), counts)
            page = slice(options.offset, options.offset + options.n)
            picks = self._picks((rows := listed[0][page]).tolist(), listed[1][page].tolist())
            if plan.given is not None:
                picks += unknown_picks(query, self.catalogue, plan.request.eligible, listed)
            if options.reasons:
                rows = NO_ROWS if plan.order else rows
                unexplained.append((picks, (plan.ranker, plan.request, rows)))
            rankings.append(Ranking(picks, plan.source))
        if unexplained:
            self._explain(unexplained, counts)
        return rankings

    def allowed(self, options: ListOptions, items: Sequence[str]) -> list[Pick]:
        """Those of the items that are available products and pass the options, scored 0."""
        with self._catalogue_lock:
            mask = self._filters.eligible(options, "available").mask
            excluded = set(self._filters.excluded(options).tolist())
            found = map(self.catalogue.row, items)
            rows = [row for row in found if row >= 0 and mask[row] and row not in excluded]
        return self._picks(rows, [0.0] * len(rows))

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
            with self._catalogue_lock:
                self._filters.wake(counts)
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
        return named >= LONG or (is_long and not KINDS[query.kind].keeps_all)

    def update_items(self, changes: Mapping[str, ItemChange]) -> None:
        """Add items or change them, for all later queries."""
        with self._catalogue_lock:
            self.catalogue.update(changes)

    @contextmanager
    def steady_catalogue(self) -> Iterator[Catalogue]:
        """The catalogue, to which the crowd adds no item meanwhile."""
        with self._catalogue_lock:
            yield self.catalogue

    def _find_variants(self) -> None:
        self._revision, groups = self.catalogue.revision, self.catalogue.groups
        if (self.catalogue.has_groups or self._variants) and not self._variants.is_of(groups):
            self._variants = Variants(groups)
            self.histories.variants = self._variants or None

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
        eligible = self._filters.eligible(options, kind.among)
        k, taste = options.offset + options.n, None
        if kind.has_onlooker and (query.user or query.events or query.session):
            own, owned = self.histories.of_onlooker(query)
            excluded = np.concatenate([excluded, owned])
            if kind.is_for_an_item:
                request = Request(own, eligible, k, NO_ROWS, options.repeats)
                personal = self._stages.plan(KINDS["personal"], request, counts)
                if not personal.ranker.retriever.scorer.is_fixed:
                    taste, k = personal, max(k, RETRIEVED)
        if options.exclude:
            excluded = np.concatenate([excluded, self._filters.excluded(options)])
        variants = None if kind.keeps_all else self.histories.variants
        if variants:
            k = max(math.ceil((options.offset + options.n) * variants.spread), RETRIEVED)
        repeats = options.repeats if kind.repeats is None else kind.repeats
        plan = self._stages.plan(kind, Request(history, eligible, k, excluded, repeats), counts)
        if order := kind.order:
            asked = partial(Asked, self.histories, self._arrivals)
            plan = plan._replace(source=query.kind, order=lambda request: order(asked(request)))
        elif kind.keeps_all:
            rows = given_rows(query, self.catalogue, plan.request)
            plan = plan._replace(given=rows, order=None if len(rows) else lambda _: NOTHING)
        return plan._replace(taste=taste, grouped=bool(variants)) if taste or variants else plan

    def _explain(self, pages: list[tuple[list[Pick], Page]], counts: Counts) -> None:
        found = explain([page for _, page in pages], counts, self._trained_counts, self.catalogue)
        for (picks, _), reasons in zip(pages, found, strict=True):
            for place, pick in enumerate(picks):
                pick["reasons"] = reasons[place] if place < len(reasons) else []

    def _picks(self, rows: list[int], scores: list[float]) -> list[Pick]:
        return [
            {"item": item, "score": score, "title": title}
            for (item, title), score in zip(map(self.catalogue.label, rows), scores, strict=True)
        ]

    def _arranged(
        self, options: ListOptions, plan: Plan, ranked: Ranked, taste: Floats | None, counts: Counts
    ) -> Ranked:
        """Lean to the user's taste, keep each product's best variant, and cap the categories.

        It ranks ever more, until enough items are left.
        """
        request, catalogue = plan.request, self.catalogue
        caps = (
            (catalogue.groups, plan.grouped),
            (catalogue.primary_categories, options.max_per_category),
        )
        while True:
            rows, scores = ranked if taste is None else leaning(ranked, taste)
            for groups, cap in caps:
                if cap:
                    allowed = within_cap(groups[rows], cap)
                    rows, scores = rows[allowed], scores[allowed]
            if len(rows) >= options.offset + options.n or len(ranked[0]) < request.k:
                return rows, scores
            request = replace(request, k=RETRIEVED if request.k < RETRIEVED else request.k * 10)
            (ranked,) = self._stages.rank([plan._replace(request=request)], counts)
