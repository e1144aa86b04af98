"""What a browser may do with the public key, for whom, and how often."""

import re
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from cachetools import TTLCache

from nextpick.data.events import NewEvent
from nextpick_service.errors import Refusal
from nextpick_service.shop.placements.serving import Ask, Recorded
from nextpick_service.shop.shop import Shop
from nextpick_service.shop.users import Receipt

VISITOR = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}", re.I)
"""A random UUID. Other long ids may be a hash of an email address, which can be guessed."""
CARD = ("price", "image", "link")
MINUTE, HOUR, DAY = 60, 3600, 86400
REMEMBERED = 20_000
"""A quota's entries. The longest unused go first."""


class Quota:
    """A limit on each key's total, over a period that starts with its first use."""

    def __init__(self, limit: int, seconds: int, what: str) -> None:
        self._limit, self._seconds, self._what = limit, seconds, what
        self._spent = TTLCache[int, list[int]](REMEMBERED, seconds, time.monotonic)

    def allows(self, key: Hashable, amount: int = 1, once_for: Hashable = None) -> bool:
        """Spend an amount, if there is room. What is spent `once_for` something is free again."""
        if once_for and hash((key, once_for)) in self._spent:
            return True
        spent = self._spent.setdefault(hash(key), [0])
        if spent[0] + amount > self._limit:
            return False
        spent[0] += amount
        if once_for:
            self._spent[hash((key, once_for))] = spent
        return True

    def spend(self, key: Hashable, amount: int = 1, once_for: Hashable = None) -> None:
        if not self.allows(key, amount, once_for):
            why = f"An address may send {self._limit:,} {self._what}. See --people-per-address."
            raise Refusal(429, why, (b"retry-after", b"%d" % self._seconds))


class Quotas:
    """A worker's limits for each address, which this many `people` may share."""

    def __init__(self, people: int) -> None:
        self.requests = Quota(120 * people, MINUTE, "requests a minute")
        self.events = Quota(1200 * people, HOUR, "events an hour")
        self.ids = Quota(60 * people, HOUR, "user ids an hour")
        self.fans = Quota(people, DAY, "users' picks of an item a day")
        self.first_fans = Quota(1, DAY, "user's pick of an unknown item a day")


@dataclass(slots=True)
class Browser:
    """One request's sender. `customer` is the user whose signed token came with it."""

    shop: Shop
    quotas: Quotas
    address: str
    customer: str | None

    async def placement(self, name: str, ask: Ask) -> Recorded:
        """A placement's list, with what a card shows of each item."""
        self.quotas.requests.spend(self.address)
        if ask.user:
            self._act_for(ask.user)
        catalogue = self.shop.models.get().recommender.catalogue
        if ask.items:  # A ranked list is logged with its unknown ids, which may be any text.
            self.quotas.events.spend(self.address, sum(catalogue.row(i) < 0 for i in ask.items))
        answer = await self.shop.placements.serving.items(name, ask)
        for pick in cast("list[dict[str, Any]]", answer["items"]):
            fields = catalogue.fields(row) if (row := catalogue.row(pick["item"])) >= 0 else {}
            pick.update({name: fields[name] for name in CARD if name in fields})
        return answer

    async def record(self, events: Sequence[NewEvent]) -> Receipt:
        """Picks that would make one address look like a crowd are skipped."""
        self.quotas.requests.spend(self.address)
        for user in {event.user for event in events}:
            self._act_for(user)
        self.quotas.events.spend(self.address, len(events))
        receipt = await self.shop.users.record([*filter(self._is_credible, events)])
        return {"accepted": receipt["accepted"], "skipped": len(events) - receipt["accepted"]}

    async def merge(self, visitor: str, user: str) -> int:
        self.quotas.requests.spend(self.address)
        if user != self.customer or user == visitor:
            raise Refusal(403, "With the public key, a merge needs the user's signed token.")
        self._act_for(visitor)
        return await self.shop.users.merge(visitor, user)

    def _act_for(self, user: str) -> None:
        if user != self.customer and not VISITOR.fullmatch(user):
            raise Refusal(
                403,
                "The public key acts only for a visitor whose id is a random UUID, or for the "
                "customer whose signed token is in X-User-Token.",
            )
        self.quotas.ids.spend(self.address, once_for=user)

    def _is_credible(self, event: NewEvent) -> bool:
        model, fans = self.shop.models.get().recommender, self.quotas.fans
        if model.catalogue.row(event.item) < 0:
            if model.card.events and not model.card.closed_catalogue:
                return False  # A few addresses could put any text on the shop's pages, as an id.
            fans = self.quotas.first_fans
        key = self.address, event.item
        return event.type == "impression" or fans.allows(key, once_for=event.user)
