"""Every route beside /recommend, and light requests beside heavy ones."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlencode

import numpy as np

from benchmarks.serving.contenders import Ours, segment
from benchmarks.serving.load import (
    CONNECTIONS,
    WARM_UP,
    Call,
    Traffic,
    checked,
    drive,
    drive_together,
)
from benchmarks.serving.processes import Server, redis_server
from benchmarks.serving.report import Row
from benchmarks.serving.shop import Shop
from nextpick.arrays import Arrays, offsets
from nextpick.data.items import words
from nextpick.options import ListOptions, RankOptions, RecommendOptions
from nextpick.queries import Personal, Query, Similar, Together
from nextpick.ranking.kinds import KINDS

LENGTHS = (5,) * 8 + (50_000,) * 2
"""Of the histories that the last users are given."""
BULK = 500
SAMPLES = 16
HEAVY = ("deep page", "reasons", "history of 50,000", "a new filter each time", "bulk events")
ON_SQLITE = ("recommend", "similar", "single event", "bulk events")
ON_NEUMF = ("recommend", "similar", "cart", "session")

type Case = tuple[Call, Callable[[Any], bool]]
"""A request, and the test of its answer."""


class Cases:
    """Makes random requests of each kind. Writes are by new users, so no history changes."""

    def __init__(self, shop: Shop) -> None:
        self.shop, self.ours, random = shop, Ours(shop), shop.random
        users, deep = shop.api.users, min(len(shop.api.catalogue) // 2, 5000)
        self.kinds: dict[str, Callable[[], Case]] = {
            "recommend": self._user,
            "similar": self._similar,
            "bought-together": self._together,
            "cart": self._cart,
            "session": self._session,
            **{kind: partial(self._get, kind, False) for kind in ("trending", "new")},
            **{kind: partial(self._get, kind) for kind in ("buy-again", "recently-viewed")},
            "similar for a user": partial(self._get, "similar"),
            "bought-together for a user": partial(self._get, "bought-together"),
            **{f"rank {count}": partial(self._rank, count) for count in (20, 200)},
            "unknown user": lambda: self._user(self._visitor()),
            "filter leaving 50%": partial(self._user, max_price=50),
            "filter leaving 5%": partial(self._user, max_price=5),
            "filter leaving 0.5%": partial(self._user, max_price=0.5),
            "a new filter each time": lambda: self._user(max_price=random.uniform(10, 90)),
            "deep page": partial(self._user, offset=deep),
            "reasons": partial(self._user, reasons=True),
            "history of 5": lambda: self._user(users[len(users) - random.randint(3, 10)]),
            "history of 50,000": lambda: self._user(users[len(users) - random.randint(1, 2)]),
            "catalogue search": self._search,
            "single event": partial(self._events, 1),
            "bulk events": partial(self._events, BULK),
        }

    def traffic(self, kind: str) -> Traffic:
        return lambda: self.kinds[kind]()[0]

    def check(self, server: Server, kind: str) -> Row:
        self.ours.settle(server)
        cases = [self.kinds[kind]() for _ in range(SAMPLES)]
        return checked(lambda case: case[1](case[0].send(server)), cases)

    def _list(self, call: Call, query: Query) -> Case:
        return call, partial(self.ours.matches, query=query)

    def _user(self, user: str = "", **options: Any) -> Case:
        user = user or self.shop.user()
        call = Call(f"/recommend/{segment(user)}?{urlencode({'n': 10, **options})}")
        return self._list(call, Personal(RecommendOptions(**options), user))

    def _similar(self) -> Case:
        item = self.shop.item()
        return self._list(Call(f"/items/{segment(item)}/similar"), Similar(ListOptions(), item))

    def _together(self) -> Case:
        item = self.shop.item()
        call = Call(f"/items/{segment(item)}/bought-together")
        return self._list(call, Together(ListOptions(), [item]))

    def _get(self, kind: str, with_user: bool = True) -> Case:
        user, item, path = self.shop.user(), self.shop.item(), KINDS[kind].routes[0].split()[1]
        path += "?user={user}" if with_user and "{user}" not in path else ""
        call = Call(path.format(user=segment(user), item=segment(item)))
        query = Query(ListOptions(), user if with_user else None, kind=kind, item=item)
        return self._list(call, query)

    def _rank(self, count: int) -> Case:
        user, catalogue = self.shop.user(), self.shop.api.catalogue
        rows = self.shop.random.sample(range(len(catalogue)), min(count, len(catalogue)))
        items = list(map(catalogue.id, rows))
        call = Call("/rank", {"items": items, "user": user})
        return self._list(call, Query(RankOptions(), user, kind="rank", items=items))

    def _cart(self) -> Case:
        items = self.shop.items(4)
        call = Call("/bought-together", {"items": items})
        return self._list(call, Together(ListOptions(), items))

    def _session(self) -> Case:
        items = self.shop.items(10)
        call = Call("/recommend", {"history": items})
        return self._list(call, Personal(RecommendOptions(), session=items))

    def _search(self) -> Case:
        catalogue, item = self.shop.api.catalogue, self.shop.item()
        text = " ".join(words(catalogue.title(catalogue.row(item)) or "")[:2]) or item
        call = Call(f"/items?{urlencode({'q': text, 'n': 10})}")
        return call, lambda answer: answer["total"] == catalogue.search(text)[1] > 0

    def _events(self, count: int) -> Case:
        events = [{"user": self._visitor(), "item": self.shop.item()} for _ in range(count)]
        return Call("/events", events), lambda answer: answer["accepted"] == count

    def _visitor(self) -> str:
        return f"visitor-{self.shop.random.getrandbits(48):x}"


@contextmanager
def prepared(shop: Shop) -> Iterator[Cases]:
    """Cases over a copy of the bundle that has prices to filter by and the histories to time."""
    with TemporaryDirectory() as folder:
        prices = np.random.default_rng(0).uniform(0, 100, len(shop.api.catalogue))
        shop.republish(Path(folder), {"catalogue.price": prices, **_with_histories(shop)})
        yield Cases(Shop(Path(folder), set_aside=len(LENGTHS)))


def on_redis(cases: Cases, seconds: int, kinds: Iterable[str]) -> Iterator[Row]:
    with redis_server() as store:
        yield from _routes(cases, store, seconds, kinds)


def on_sqlite(cases: Cases, seconds: int) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        yield from _routes(cases, f"{folder}/store.db", seconds, ON_SQLITE)


def beside_heavy(cases: Cases, seconds: int) -> Iterator[Row]:
    with redis_server() as store, cases.ours.serving(store) as server:
        light = cases.traffic("recommend"), 4
        drive(server, light[0], WARM_UP)
        yield {
            "beside": "nothing",
            "its requests/s": 0,
            **drive_together(server, seconds, light)[0],
        }
        for kind in HEAVY:
            row, heavy = drive_together(server, seconds, light, (cases.traffic(kind), 2))
            row["failed"] += heavy["failed"]
            yield {"beside": kind, "its requests/s": heavy["requests/s"], **row}


def _routes(cases: Cases, store: str, seconds: int, kinds: Iterable[str]) -> Iterator[Row]:
    with cases.ours.serving(store) as server:
        drive(server, cases.traffic("recommend"), WARM_UP)
        first = 0
        for kind in kinds:
            connections = 4 if kind in HEAVY else CONNECTIONS
            load = drive(server, cases.traffic(kind), seconds, connections)
            first = first or max(load["requests/s"], 1)
            share = {
                "connections": connections,
                "x recommend": round(load["requests/s"] / first, 2),
            }
            yield {"request": kind, **share, **load, **cases.check(server, kind)}


def _with_histories(shop: Shop) -> Arrays:
    """The long ones draw on half of the catalogue, so that there is something left to list."""
    old, count, kept = shop.histories, sum(LENGTHS), len(shop.api.users) - len(LENGTHS)
    end = old.starts[kept]
    added: Arrays = {
        "items": np.random.default_rng(0).integers(len(shop.api.catalogue) // 2, size=count),
        "times": old.times.max() - np.arange(count)[::-1],
        "weights": np.ones(count),
    }
    return {
        "histories.starts": np.append(old.starts[:kept], end + offsets(np.array(LENGTHS))),
        **{
            f"histories.{name}": np.append(
                old.arrays[name][:end], new.astype(old.arrays[name].dtype)
            )
            for name, new in added.items()
        },
    }
