"""The servers that are compared: how each is started and asked, and how its answers are checked."""

import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import numpy as np
import orjson
from redis import Redis

from benchmarks.serving.load import Call, checked
from benchmarks.serving.processes import NEXTPICK, Server, http_server, wait_until
from benchmarks.serving.report import Row
from benchmarks.serving.shop import Shop
from benchmarks.serving.textbook import item_vectors
from nextpick.arrays import distinct
from nextpick.data.events import Event
from nextpick.options import RecommendOptions
from nextpick.queries import Personal, Query
from nextpick.recommender import Recommender
from nextpick_service.jobs.offline import catch_up

CLICK_SHARE = 0.1
SAMPLES = 48


def segment(name: str) -> str:
    return quote(name, safe="")


class Contender(ABC):
    name: str

    def __init__(self, shop: Shop) -> None:
        self.shop = shop

    @abstractmethod
    def serving(self, store: str) -> AbstractContextManager[Server]: ...

    @abstractmethod
    def is_right(self, server: Server, click: tuple[str, str]) -> bool:
        """Send a user's click on an item, and check the list that the user gets next."""

    def read(self, user: str) -> Call:
        return Call(f"/recommend/{segment(user)}?n=10")

    def click(self, user: str, item: str) -> Call:
        return Call("/events", [{"user": user, "item": item}])

    def traffic(self) -> Call:
        user, clicks = self.shop.user(), self.shop.random.random() < CLICK_SHARE
        return self.click(user, self.shop.item()) if clicks else self.read(user)

    def check(self, server: Server) -> Row:
        clicks = {self.shop.user(): self.shop.item() for _ in range(SAMPLES)}
        return checked(partial(self.is_right, server), clicks.items())


class Ours(Contender):
    name = "nextpick"

    def serving(self, store: str, *flags: object) -> AbstractContextManager[Server]:
        models, self._store = self.shop.models, store
        return http_server([*NEXTPICK, "serve", "--models", models, "--store", store, *flags])

    def is_right(self, server: Server, click: tuple[str, str]) -> bool:
        user, item = click
        self.click(user, item).send(server)
        listed = [pick["item"] for pick in self.read(user).send(server)["items"]]
        stored = any(event.item == item for event in self._query(server, user).events)
        return stored and item not in listed

    def check(self, server: Server) -> Row:
        """Everybody's clicks move a list, so its scores are checked once they are all counted."""
        clicked = super().check(server)
        self.settle(server)

        def is_exact(user: str) -> bool:
            return self.matches(self.read(user).send(server), self._query(server, user))

        exact = checked(is_exact, [self.shop.user() for _ in range(clicked["checked"])])
        return {name: max(count, exact[name]) for name, count in clicked.items()}

    def settle(self, server: Server) -> None:
        """Wait until the server has counted the crowd, and have the Python API count it too."""
        start = time.monotonic()
        self._api = Recommender(self.shop.bundle)
        catch_up(self._store, self._api)
        wait_until(lambda: _lag(server) + 1 < time.monotonic() - start)

    def matches(self, answer: Any, query: Query) -> bool:
        """Whether an answer is the Python API's, as of the last `settle`."""
        (ranking,) = self._api.answer([query])
        return bool((answer["items"], answer["source"]) == (ranking.items, ranking.source))

    def _query(self, server: Server, user: str) -> Personal:
        history = Call(f"/users/{segment(user)}/history?n=1000").send(server)
        events = [
            Event(event["item"], datetime.fromisoformat(event["time"]).timestamp(), event["weight"])
            for event in reversed(history["events"])
            if event["live"]
        ]
        return Personal(RecommendOptions(), user, events, seen=history["seen"])


def _lag(server: Server) -> float:
    text = server.http.get("/metrics").text
    return float(text.partition("\nnextpick_crowd_lag_seconds ")[2].split()[0])


class Textbook(Contender):
    """Its lists hold each user's distinct items, which is less to read than all their events."""

    name = "textbook"

    def __init__(self, shop: Shop) -> None:
        super().__init__(shop)
        self.vectors = item_vectors(shop.bundle)

    @contextmanager
    def serving(self, store: str) -> Iterator[Server]:
        command = [sys.executable, "-m", "benchmarks.serving.textbook", self.shop.folder, store]
        with Redis.from_url(store, decode_responses=True, socket_timeout=60) as self._redis:
            self._fill_redis()
            with http_server(command) as server:
                yield server

    def is_right(self, server: Server, click: tuple[str, str]) -> bool:
        user, item = click
        self.click(user, item).send(server)
        history, row = self._redis.lrange(f"history:{user}", 0, -1), self.shop.api.catalogue.row
        seen = list({row(str(name)) for name in history})
        scores = self.vectors @ self.vectors[seen].mean(axis=0)
        scores[seen] = -np.inf
        served = [row(pick["item"]) for pick in self.read(user).send(server)["items"]]
        best = -np.sort(-scores)[:10]
        return (
            item in history and len(served) == 10 and np.allclose(scores[served], best, atol=1e-4)
        )

    def _fill_redis(self) -> None:
        pipeline = self._redis.pipeline(transaction=False)
        for user, items in _picked(self.shop):
            pipeline.rpush(f"history:{user}", *items)
            if len(pipeline) >= 10_000:
                pipeline.execute()
        pipeline.execute()
        wait_until(lambda: not self._redis.info("persistence")["aof_rewrite_in_progress"])


class Peer(Contender):
    """Serves the textbook's vectors, with each user's fixed beforehand: no click changes a list."""

    def __init__(self, shop: Shop, python: Path) -> None:
        super().__init__(shop)
        self._python, self._histories = python.absolute(), dict(_picked(shop))

    @abstractmethod
    def listed(self, answer: Any) -> Sequence[str]: ...

    @contextmanager
    def serving(self, store: str) -> Iterator[Server]:
        catalogue, vectors = self.shop.api.catalogue, item_vectors(self.shop.bundle)
        items = {catalogue.id(row): vector for row, vector in enumerate(vectors)}
        users = {u: np.mean([items[i] for i in h], axis=0) for u, h in self._histories.items()}
        with TemporaryDirectory() as folder:
            file, script = Path(folder, "shop.json"), Path(__file__).with_name("peers.py")
            shop = {"users": users, "items": items, "histories": self._histories}
            file.write_bytes(orjson.dumps(shop, option=orjson.OPT_SERIALIZE_NUMPY))
            with http_server([self._python, "-P", script, self.name, file, store]) as server:
                yield server

    def is_right(self, server: Server, click: tuple[str, str]) -> bool:
        """All that is asked of a peer is ten items that the user has not picked."""
        listed = self.listed(self.read(click[0]).send(server))
        return len(set(listed) - set(self._histories[click[0]])) == 10


class Cornac(Peer):
    name = "Cornac"

    def read(self, user: str) -> Call:
        return Call(f"/recommend?uid={segment(user)}&k=10&remove_seen=true")

    def click(self, user: str, item: str) -> Call:
        return Call(f"/feedback?uid={segment(user)}&iid={segment(item)}", {})

    def listed(self, answer: Any) -> Sequence[str]:
        return list(answer["recommendations"])


class LibRecommender(Peer):
    name = "LibRecommender"

    def read(self, user: str) -> Call:
        return Call("/embed/recommend", {"user": user, "n_rec": 10})

    def traffic(self) -> Call:
        """It has no route for clicks."""
        return self.read(self.shop.user())

    def listed(self, answer: Any) -> Sequence[str]:
        return list(*answer.values())


def _picked(shop: Shop) -> Iterator[tuple[str, list[str]]]:
    """Each user and their distinct items."""
    ids = list(map(shop.api.catalogue.id, range(len(shop.api.catalogue))))
    for row, user in enumerate(shop.api.users):
        if items := [ids[item] for item in distinct(shop.histories[row].items).tolist()]:
            yield user, items
