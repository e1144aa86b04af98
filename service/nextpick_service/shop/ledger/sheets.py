"""The ledger's totals. A sheet is a few named whole numbers, so that every sum is exact."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence

from nextpick_service.storage.base import Entry, Store

DAY = 86400
KEPT_DAYS = 1096
"""A sheet is kept for this long after it last changed."""
UNIT = 10_000
"""Revenue is counted in this many parts of the shop's currency."""
ANY_ITEM = ""
"""Stands for all items together."""

type Totals = Counter[tuple[str, str]]
"""Amounts by sheet and field."""


def day(time: float) -> int:
    """In UTC, since 1970."""
    return int(time // DAY)


def of_day(placement: str, day: int) -> str:
    """A placement's `lists`, `clicks`, `orders`, `revenue` and `unpriced` lines."""
    return f"day:{placement}:{day}"


def of_items(placement: str, day: int) -> str:
    """A placement's revenue by item."""
    return f"items:{placement}:{day}"


def of_arm(experiment: str, arm: str) -> str:
    """An arm's `users`, `clicks`, `orders` and `revenue`."""
    return f"arm:{experiment}:{arm}"


def of_spread(experiment: str, arm: str) -> str:
    """The histogram of an arm's metric over its users."""
    return f"spread:{experiment}:{arm}"


def of_trial(item: str) -> str:
    """An item's `showings`, `trials` and `clicks` in the lists that explore."""
    return f"trial:{item}"


async def read(store: Store, sheets: Sequence[str]) -> list[Counter[str]]:
    """Not with orjson, whose numbers have 64 bits: a sum of squares can need more."""
    return [
        Counter(json.loads(value.decode()) if value else None)
        for value in await store.ledger(sheets)
    ]


async def added(store: Store, totals: Mapping[tuple[str, str], int]) -> list[Entry]:
    """The sheets that `totals` change, as they are afterwards."""
    names = list({sheet for (sheet, _), amount in totals.items() if amount})
    sheets = dict(zip(names, await read(store, names), strict=True))
    for (name, field), amount in totals.items():
        if amount:
            sheets[name][field] += amount
            if not sheets[name][field]:
                del sheets[name][field]
    return [Entry(name, json.dumps(sheets[name]).encode(), KEPT_DAYS * DAY) for name in names]
