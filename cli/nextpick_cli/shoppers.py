"""Simulated shoppers, who use the sample shop's placements over HTTP as a real shop's pages would.

Each favours two categories and a colour. They arrive at an item that they like, go to the home
page, and follow what appeals to them from list to list, less often the further down it is.
"""

from collections.abc import Iterable, Mapping
from http.client import HTTPConnection, HTTPException
from itertools import count
from random import Random
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import orjson
from pydantic import SecretStr

from nextpick.errors import NextpickError

PLACEMENTS = {
    "home": {"kind": "personal", "options": {"n": 8}},
    "product-page": {"kind": "similar", "options": {"n": 4}, "fallback": "trending"},
    "cart": {"kind": "bought-together", "options": {"n": 4}},
}
EXPERIMENT = "personal-or-trending"
ARMS = [{"name": "trending", "share": 0.5, "kind": "trending"}, {"name": "personal", "share": 0.5}]

CLICK, FAVOURITE, COLOUR = 0.02, 5.0, 1.5
"""The chance of a click at the top of a list, and what each matching taste multiplies it by."""
ATTENTION = 0.85
"""What is left of it one place further down."""
BUY, RETURN = 0.3, 0.3
"""The chances that a click ends in the cart, and that a visit is by an earlier shopper."""


class Api:
    """One connection to the service."""

    def __init__(self, url: str, key: SecretStr | None = None) -> None:
        self._url, self._headers = url, {"Content-Type": "application/json"}
        if key:
            self._headers["X-API-Key"] = key.get_secret_value()
        try:
            parts = urlsplit(url)
            if parts.scheme != "http" or not parts.hostname:
                raise ValueError
            self._connection = HTTPConnection(parts.hostname, parts.port, timeout=60)
        except ValueError, HTTPException:
            raise NextpickError(f"{url} is not of the form http://HOST:PORT.") from None

    def call(self, method: str, path: str, body: Any = None) -> Any:
        try:
            sent = None if body is None else orjson.dumps(body)
            self._connection.request(method, path, sent, self._headers)
            answer = self._connection.getresponse()
            value = orjson.loads(text := answer.read())
        except (OSError, HTTPException, ValueError) as error:
            raise NextpickError(
                f"The demo does not answer at {self._url}: {error}. Start `nextpick demo`."
            ) from None
        if answer.status != 200:
            raise NextpickError(f"{method} {path} got {answer.status}: {text.decode()}")
        return value

    def close(self) -> None:
        self._connection.close()


def furnish(api: Api) -> None:
    """Make the placements that are missing. With the home page comes an experiment on it."""
    known = {placement["name"] for placement in api.call("GET", "/placements")["placements"]}
    for name in [name for name in PLACEMENTS if name not in known]:
        api.call("PUT", f"/placements/{name}", PLACEMENTS[name])
    if not known:
        api.call("PUT", f"/experiments/{EXPERIMENT}", {"placement": "home", "arms": ARMS})


class Shopper(NamedTuple):
    user: str
    categories: list[str]
    colour: str


class Tastes:
    """Who comes, and what they pick of these `items`. `quality` multiplies some items' appeal."""

    def __init__(
        self, items: Iterable[Mapping[str, Any]], seed: int, quality: Mapping[str, float] = {}
    ) -> None:
        self._seed, self._random, self._quality = seed, Random(seed), quality
        described = {i["item"]: i for i in items if i["categories"] and "colour" in i}
        self._traits = {k: (i["categories"][0], i["colour"]) for k, i in sorted(described.items())}
        self._past: list[Shopper] = []

    def arrival(self) -> tuple[Shopper, str]:
        """The next shopper, and the item at which they arrive."""
        if self._past and self._random.random() < RETURN:
            shopper = self._random.choice(self._past)
        else:
            (first, colour), (second, _) = self._random.sample(list(self._traits.values()), 2)
            shopper = Shopper(f"simulated-{self._seed}-{len(self._past)}", [first, second], colour)
            self._past.append(shopper)
        liked = [item for item, traits in self._traits.items() if traits[0] in shopper.categories]
        return shopper, self._random.choice(liked)

    def clicked(self, shopper: Shopper, shown: list[str]) -> list[str]:
        chances = (self._appeal(shopper, item) * ATTENTION**at for at, item in enumerate(shown))
        return [i for i, p in zip(shown, chances, strict=True) if self._random.random() < p]

    def bought(self, clicked: list[str]) -> list[str]:
        return [item for item in clicked if self._random.random() < BUY]

    def _appeal(self, shopper: Shopper, item: str) -> float:
        category, colour = self._traits.get(item, ("", ""))
        appeal = CLICK * self._quality.get(item, 1)
        appeal *= FAVOURITE if category in shopper.categories else 1
        return appeal * (COLOUR if colour == shopper.colour else 1)


class Shoppers:
    """They go from the home page to product pages and the cart, and report all that they do."""

    def __init__(self, api: Api, seed: int) -> None:
        if not api.call("GET", "/model")["synthetic"]:
            raise NextpickError("That is a real shop, and simulated shoppers would spoil its data.")
        self._api, self._tastes = api, Tastes(api.call("GET", "/items?n=1000")["items"], seed)
        self._orders = (f"simulated-{seed}-{number}" for number in count(1))

    def visit(self) -> None:
        (shopper, first), bought = self._tastes.arrival(), self._tastes.bought
        self._send(shopper, [{"item": first, "type": "view"}])
        clicked = self._browse(shopper, "home")
        for item in clicked[:2]:
            clicked += self._browse(shopper, "product-page", item=item)
        if cart := bought(clicked):
            cart += bought(self._browse(shopper, "cart", items=cart))
            line = {"type": "purchase", "order": next(self._orders)}
            self._send(shopper, [{"item": item, **line} for item in dict.fromkeys(cart)])

    def _browse(self, shopper: Shopper, placement: str, **subject: Any) -> list[str]:
        """Look at a placement, and return the items that were clicked."""
        body = {"user": shopper.user, **subject}
        answer = self._api.call("POST", f"/placements/{placement}/items", body)
        shown = [pick["item"] for pick in answer["items"]]
        clicked = self._tastes.clicked(shopper, shown)
        events = [{"item": item, "type": "impression"} for item in shown]
        events += [{"item": i, "type": "click", "list_id": answer["list_id"]} for i in clicked]
        self._send(shopper, events)
        return clicked

    def _send(self, shopper: Shopper, events: list[dict[str, Any]]) -> None:
        self._api.call("POST", "/events", [{"user": shopper.user, **event} for event in events])
