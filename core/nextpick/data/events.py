"""What an event says about a user's taste. Logs and live traffic follow the same rules."""

import math
import re
from typing import NamedTuple

TYPE_WEIGHTS = {
    **dict.fromkeys(("cart", "addtocart", "addtobasket", "wishlist", "addtowishlist"), 2.0),
    **dict.fromkeys(("like", "favorite", "favourite", "save", "share"), 2.0),
    **dict.fromkeys(("purchase", "purchased", "buy", "order", "transaction", "checkout"), 3.0),
    **dict.fromkeys(("refund", "refunded", "return", "returned", "dislike"), 0.0),
    **dict.fromkeys(("cancel", "canceled", "cancelled", "cancellation", "removefromcart"), 0.0),
}
RATING_TYPES = frozenset({"rating", "rate", "review"})
_TYPE_PARTS = {
    re.compile("^view|viewed$"): 1.0,
    re.compile("refund|cancel|returned|remove|dislike|unlike|unfavo"): 0.0,
    re.compile("purchase|order(completed|placed)|(completed|placed)order|ordered"): 3.0,
    re.compile("add(ed)?to(cart|basket|bag)|wishlist|productadded"): 2.0,
}
"""For longer types, such as Order Completed. The first that fits decides."""


class Event(NamedTuple):
    """One thing that a user did."""

    item: str
    time: float
    """Epoch seconds, to the millisecond. With the item, it tells an event from its repeats."""
    weight: float = 1.0
    """A click is 1. At 0 the item counts as seen but not as liked."""


def event_weight(kind: str | None, value: float | None, top_rating: float | None = None) -> float:
    """Weigh an event of type `kind`. A type that nothing above fits counts as a click.

    `value` is a rating when the type says so, or when there is no type and the log holds ratings
    up to `top_rating`. The lowest fifth of the scale then weighs nothing and the middle weighs
    as much as a click. Any other value is an amount, such as a quantity or a play count: it
    counts by its logarithm, up to double, and one that is not positive weighs nothing, unless
    it `is_blank`.
    """
    kind = "".join(filter(str.isalnum, (kind or "").lower()))
    fitting = (weight for part, weight in _TYPE_PARTS.items() if part.search(kind))
    weight = TYPE_WEIGHTS[kind] if kind in TYPE_WEIGHTS else next(fitting, 1.0)
    if value is None or is_blank(kind, value):
        return weight
    if kind in RATING_TYPES or (top_rating and not kind):
        return min(max(2.5 * value / (top_rating or 5.0) - 0.5, 0.0), 1.0)
    return weight * min(1.0 + math.log10(max(value, 1.0)) / 3, 2.0) if value > 0 else 0.0


def is_blank(kind: str, value: float) -> bool:
    """Trackers write 0 where an event of some type has no value."""
    return value == 0 and kind not in ("", "amount", *RATING_TYPES)
