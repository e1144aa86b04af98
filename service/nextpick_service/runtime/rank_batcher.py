"""Ranking in batches. The queries of one turn of the event loop share one call to the model."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from nextpick.queries import Query, Ranking
from nextpick.recommender import Recommender
from nextpick_service.errors import overloaded
from nextpick_service.telemetry import metrics

MAX_HEAVY = 128


class RankBatcher:
    """Heavy queries take turns in a thread instead, so that they do not hold up the others."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._waiting: dict[Recommender, list[tuple[Query, asyncio.Future[Ranking]]]] = {}
        self._thread = ThreadPoolExecutor(1)
        self._heavy = 0

    async def answer(self, recommender: Recommender, query: Query, *, alone: bool) -> Ranking:
        """A query that is `alone` does not wait for the turn's end."""
        if recommender.is_heavy(query):
            return await self._answer_aside(recommender, query)
        if alone:
            return _answer(recommender, [query])[0]
        if recommender not in self._waiting:
            self._waiting[recommender] = []
            self._loop.call_soon(self._answer_waiting, recommender)
        future: asyncio.Future[Ranking] = self._loop.create_future()
        self._waiting[recommender].append((query, future))
        return await future

    def _answer_waiting(self, recommender: Recommender) -> None:
        waiting = [pair for pair in self._waiting.pop(recommender) if not pair[1].done()]
        try:
            rankings = _answer(recommender, [query for query, _ in waiting])
        except Exception as error:
            for _, future in waiting:
                future.set_exception(error)
        else:
            for (_, future), ranking in zip(waiting, rankings, strict=True):
                future.set_result(ranking)

    async def _answer_aside(self, recommender: Recommender, query: Query) -> Ranking:
        if self._heavy >= MAX_HEAVY:
            raise overloaded()
        self._heavy += 1
        try:
            job = self._loop.run_in_executor(self._thread, _answer, recommender, [query])
            return (await job)[0]
        finally:
            self._heavy -= 1


def _answer(recommender: Recommender, queries: list[Query]) -> list[Ranking]:
    rankings = recommender.answer(queries)
    sources = [ranking.source for ranking in rankings]
    for source in set(sources):
        metrics.ANSWERS[source].inc(sources.count(source))
    return rankings
