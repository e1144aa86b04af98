"""Ranking in batches. The queries of one turn of the event loop share one call to the model."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from nextpick.queries import Query, Ranking
from nextpick.recommender import Recommender
from nextpick_service.errors import overloaded
from nextpick_service.telemetry import metrics

MAX_HEAVY, HEAVY_AT_ONCE = 128, 16

type Waiting = list[tuple[Query, asyncio.Future[Ranking]]]


class RankBatcher:
    """Heavy queries are batched in a thread instead, so that they do not hold up the others."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._waiting: dict[Recommender, Waiting] = {}
        self._heavy: deque[tuple[Recommender, Query, asyncio.Future[Ranking]]] = deque()
        self._thread = ThreadPoolExecutor(1)
        self._aside: asyncio.Task[None] | None = None

    def answer(self, recommender: Recommender, query: Query, *, alone: bool) -> Awaitable[Ranking]:
        """A query that is `alone` does not wait for the turn's end."""
        future: asyncio.Future[Ranking] = self._loop.create_future()
        if recommender.is_heavy(query):
            if len(self._heavy) >= MAX_HEAVY:
                raise overloaded()
            self._heavy.append((recommender, query, future))
            self._aside = self._aside or asyncio.create_task(self._answer_heavy())
        elif alone:
            future.set_result(_answer(recommender, [query])[0])
        elif waiting := self._waiting.get(recommender):
            waiting.append((query, future))
        else:
            self._waiting[recommender] = [(query, future)]
            self._loop.call_soon(self._answer_waiting, recommender)
        return future

    def _answer_waiting(self, recommender: Recommender) -> None:
        waiting = self._waiting.pop(recommender)
        with _settling(waiting) as rankings:
            rankings += _answer(recommender, [query for query, _ in waiting])

    async def _answer_heavy(self) -> None:
        while heavy := self._heavy:
            recommender, waiting = heavy[0][0], list[tuple[Query, asyncio.Future[Ranking]]]()
            while heavy and heavy[0][0] is recommender and len(waiting) < HEAVY_AT_ONCE:
                waiting.append(heavy.popleft()[1:])
            with _settling(waiting) as rankings:
                job = partial(_answer, recommender, [query for query, _ in waiting])
                rankings += await self._loop.run_in_executor(self._thread, job)
        self._aside = None


@contextmanager
def _settling(waiting: Waiting) -> Iterator[list[Ranking]]:
    """Give those who still wait the rankings that the block adds, or else its error."""
    rankings: list[Ranking] = []
    try:
        yield rankings
    except Exception as error:
        for _, future in waiting:
            if not future.done():
                future.set_exception(error)
    else:
        for (_, future), ranking in zip(waiting, rankings, strict=True):
            if not future.done():
                future.set_result(ranking)


def _answer(recommender: Recommender, queries: list[Query]) -> list[Ranking]:
    rankings = recommender.answer(queries)
    sources = [ranking.source for ranking in rankings]
    for source in set(sources):
        metrics.ANSWERS[source].inc(sources.count(source))
    return rankings
