"""Simulated shoppers, who use the sample shop's placements over HTTP as a real shop's pages would.

Each favours two categories and a colour. They arrive at an item that they like, go to the home
page, and follow what appeals to them from list to list, less often the further down it is.
"""

from collections.abc import Mapping
from http.client import HTTPConnection, HTTPException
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


class Shoppers:
    """`quality` multiplies some items' appeal. Those are new: no shopper arrives at one."""

    def __init__(self, api: Api, seed: int, quality: Mapping[str, float] = {}) -> None:
        if not api.call("GET", "/model")["synthetic"]:
            raise NextpickError("That is a real shop, and simulated shoppers would spoil its data.")
        self._api, self._seed, self._random, self._quality = api, seed, Random(seed), quality
        listed = api.call("GET", "/items?n=1000")["items"]
        self._items = {i["item"]: i for i in listed if i["categories"] and "colour" in i}
        self._known = [self._items[item] for item in sorted(self._items.keys() - quality.keys())]
        self._past: list[Shopper] = []
        self._visits = 0

    def visit(self) -> list[str]:
        """Simulate a visit, and return the items that were clicked before the cart."""
        shopper, self._visits = self._shopper(), self._visits + 1
        liked = [item for item in self._known if item["categories"][0] in shopper.categories]
        self._send(shopper, [{"item": self._random.choice(liked)["item"], "type": "view"}])
        clicked = self._browse(shopper, "home")
        for item in clicked[:2]:
            clicked += self._browse(shopper, "product-page", item=item)
        if cart := self._bought(clicked):
            cart += self._bought(self._browse(shopper, "cart", items=cart))
            line = {"type": "purchase", "order": f"simulated-{self._seed}-{self._visits}"}
            self._send(shopper, [{"item": item, **line} for item in dict.fromkeys(cart)])
        return clicked

    def _shopper(self) -> Shopper:
        if self._past and self._random.random() < RETURN:
            return self._random.choice(self._past)
        first, second = self._random.sample(self._known, 2)
        categories = [first["categories"][0], second["categories"][0]]
        user = f"simulated-{self._seed}-{len(self._past)}"
        self._past.append(Shopper(user, categories, first["colour"]))
        return self._past[-1]

    def _browse(self, shopper: Shopper, placement: str, **subject: Any) -> list[str]:
        """Look at a placement, and return the items that were clicked."""
        body = {"user": shopper.user, **subject}
        answer = self._api.call("POST", f"/placements/{placement}/items", body)
        shown = [pick["item"] for pick in answer["items"]]
        chances = (self._appeal(shopper, item) * ATTENTION**at for at, item in enumerate(shown))
        clicked = [i for i, p in zip(shown, chances, strict=True) if self._random.random() < p]
        events = [{"item": item, "type": "impression"} for item in shown]
        events += [{"item": i, "type": "click", "list_id": answer["list_id"]} for i in clicked]
        self._send(shopper, events)
        return clicked

    def _appeal(self, shopper: Shopper, item: str) -> float:
        appeal, fields = CLICK * self._quality.get(item, 1), self._items.get(item)
        if fields:
            appeal *= FAVOURITE if fields["categories"][0] in shopper.categories else 1
            appeal *= COLOUR if fields["colour"] == shopper.colour else 1
        return appeal

    def _bought(self, clicked: list[str]) -> list[str]:
        return [item for item in clicked if self._random.random() < BUY]

    def _send(self, shopper: Shopper, events: list[dict[str, Any]]) -> None:
        self._api.call("POST", "/events", [{"user": shopper.user, **event} for event in events])
