"""What an event is, and what it says of a user's taste: one set of rules for files and HTTP.

All that it says is in one number, its weight:

    w > 0    a liking. A click is 1.
    w = 0    the item was seen, and stays out of the user's lists, but is not liked.
    w < 0    the same, and the user's earlier likings of the item that weigh up to -w are undone.
    NaN      an impression: the item was shown, which is no liking and hides nothing.
"""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from nextpick.arrays import NO_ROWS, Floats, Ints, Mask, distinct, earlier_equals, locate
from nextpick.options import Id

CLICK, LIKE, PURCHASE = 1.0, 2.0, 3.0
MAX_WEIGHT = 100.0
"""For a type that a shop weighs itself. An amount can double it."""
IMPRESSION, SEEN, REJECTION = math.nan, 0.0, -2 * MAX_WEIGHT
REFUND = -PURCHASE
"""Of one unit. A refund with no amount is of everything, and so a rejection."""
RETRACTION = -2.99
"""Taking an item out of a cart or a wish list undoes anything short of a purchase."""
USUAL_TOP_RATING = 5.0
MAX_PRICE = 1e12

MISSING = frozenset(
    {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "Null", "null", "None", "NaN", "nan", r"\N"}
)
"""What programs write for a missing value."""
NO_ID = MISSING | {"undefined", "(not set)", "(none)", "[object Object]"}
"""What stands for no item, order or user."""
_NO_USER = {name.lower() for name in NO_ID - MISSING} | {"guest", "anonymous", "-"}

EPOCH_UNITS = ((1e8, 1e10, 1), (3e11, 1e13, 1e3), (1e14, 1e16, 1e6), (1e17, 1e19, 1e9))
"""The range of seconds, milliseconds, microseconds and nanoseconds, and how many make a second."""
NEARLY_AT_ONCE = 300.0
"""A shop's log and its live events can date one event this many seconds apart."""
FEWEST_USERS = 3
"""An item that only live events know is listed once this many users have liked it."""

RATING_TYPES = frozenset({"rating", "rate", "rated", "review"})
CANCELLED = re.compile(
    "(?!no|.*(partial|partly|rejected|denied|refund(declined|failed)))"
    ".*(cancel|refund|chargeback|return(ed)?$|(?<!a)void|fail|trash|declined)"
)
"""Matches the `plain` type or status of an order that came to nothing."""
_TYPES = [
    (re.compile(pattern), weight)
    for pattern, weight in {
        "^(?!.*click).*(impress|exposure|exposed)|shown$|^(show|display(ed)?|served|recommended)$"
        "|^view(item|product)?list|listview(ed)?$|^view(promo|search)|promotionviewed": IMPRESSION,
        "^view|viewed$": CLICK,
        "dislike|not(interested|relevant|forme|liked)|uninterested|thumbs?down|downvote|votedown"
        "|^(hide|hate|block|reject|down$)|hidden$|dismiss|swipeleft|(show|see)less"
        "|nothanks": REJECTION,
        "^(?!.*(partial|partly|rejected|denied|declined|failed))"
        ".*(refund|cancel|chargeback|return(ed)?$)": REFUND,
        "remove|^un(like|fav|save|star|follow|bookmark)|(delete|drop).*cart": RETRACTION,
        "skip|ignore|noclick|notclicked|refund|cancel|fail|declined": SEEN,
        "purchase|order(completed|placed)|(completed?|placed?)order|ordered"
        "|^(buy|bought|order|transaction|checkout)$": PURCHASE,
        "add(ed)?(to)?(cart|basket|bag)|cartadd|wishlist|productadded|thumbs?up|upvote|voteup"
        "|^(cart|basket|liked?|fav(ou?rited?)?|saved?|shared?|star|bookmark|love|up)$": LIKE,
    }.items()
]
"""The weight of each type, by its `plain` form. The first pattern that fits decides."""

type Role = Literal["click", "purchase", "refund"]


class Event(NamedTuple):
    """One thing that a user did, as a model sees it."""

    item: str
    time: float
    """Epoch seconds, to the millisecond. With the item, it tells an event from its repeats."""
    weight: float = CLICK


def plain(kind: str | None) -> str:
    """A type without its letter case, spaces and punctuation."""
    return "".join(filter(str.isalnum, (kind or "").casefold()))


def is_user(name: str) -> bool:
    """Whether an id names somebody. Trackers and shops write such words as `guest` for nobody."""
    return name not in MISSING and name.lower() not in _NO_USER


class Weights:
    """A shop's rules for weighing events.

    `top_rating` is the top of its rating scale, if its log holds ratings. `custom` maps the
    `plain` form of its own types to a weight, or to a usual type that means the same.
    """

    def __init__(
        self, top_rating: float | None = None, custom: Mapping[str, float | str] | None = None
    ) -> None:
        self.top_rating, self.custom = top_rating, dict(custom or {})
        self.of = lru_cache(1024)(self._weigh)
        """The weight of an event, from its type, its value and whether it is in an order."""
        self.role = lru_cache(1024)(self._role)
        """What the same event is to a shop's takings, if anything."""

    def rating(self, kind: str | None, value: float | None) -> float | None:
        """The value, if it is a rating: by its type, or having none in a log of ratings."""
        kind = self._usual(kind)
        return value if kind in RATING_TYPES or (self.top_rating and not kind) else None

    def off_scale(self, kind: str | None, value: float | None) -> str | None:
        """What is wrong with a rating, if anything."""
        rating, top = self.rating(kind, value), self.top_rating or USUAL_TOP_RATING
        if rating is None or 0 <= rating <= top:
            return None
        return f"A rating is from 0 to {top:g}. For another scale, train with --top-rating."

    def _weigh(self, kind: str | None, value: float | None = None, ordered: bool = False) -> float:
        """An order's line with no type is a purchase, and any other unknown type a click.

        A rating of two fifths or less is a rejection, and one of three fifths a click. Any other
        value is an amount, such as a quantity or a play count, and counts by its logarithm. A
        refund with an amount undoes no larger purchase, and a negative amount is such a refund.
        """
        if (rating := self.rating(kind, value)) is not None:
            above = 5 * rating / (self.top_rating or USUAL_TOP_RATING) - 2
            return min(above, CLICK) if above > 1e-6 else REJECTION
        kind = self._usual(kind)
        own = self.custom.get(kind)
        weight = own if isinstance(own, float) else usual_weight(kind)
        if weight is None:
            weight = PURCHASE if ordered and not kind else CLICK
        if value is None or (value == 0 and kind):  # Trackers write 0 for no value.
            return REJECTION if weight == REFUND else weight
        if weight > 0 or weight == REFUND:
            weight = math.copysign(weight, min(weight, value)) * _amount(abs(value))
        return weight

    def _role(self, kind: str | None, value: float | None, ordered: bool) -> Role | None:
        if self.rating(kind, value) is not None:
            return None
        kind = self._usual(kind)
        weight = usual_weight(kind) if kind else PURCHASE if ordered else CLICK
        if weight == REFUND or (weight == PURCHASE and (value or 0) < 0):
            return "refund"
        if weight == PURCHASE:
            return "purchase"
        return "click" if weight == CLICK or (weight is None and "click" in kind) else None

    def _usual(self, kind: str | None) -> str:
        meaning = self.custom.get(kind := plain(kind))
        return meaning if isinstance(meaning, str) else kind


def usual_weight(kind: str) -> float | None:
    """Of a `plain` type, or None if nothing is known of it."""
    return next((weight for pattern, weight in _TYPES if pattern.search(kind)), None)


def parse_weight(rule: str) -> tuple[str, float | str]:
    """An entry of `Weights.custom`, from `TYPE=NUMBER` or `TYPE=USUAL_TYPE`."""
    name, _, meaning = rule.rpartition("=")
    kind, usual = plain(name), plain(meaning)
    with suppress(ValueError):
        if kind and 0 <= float(meaning) <= MAX_WEIGHT:
            return kind, float(meaning)
    if kind and (usual in ("click", *RATING_TYPES) or usual_weight(usual) is not None):
        return kind, usual
    raise ValueError(
        f"write TYPE=WEIGHT, with a number from 0 to {MAX_WEIGHT:g} or one of click, cart, "
        "purchase, rating, impression, skip, dislike and refund"
    )


def undo(keys: Ints, times: Floats, weights: Floats) -> Floats:
    """Carry out the negative weights: they, and the likings that they undo, become 0.

    Events of one user and item share a key. Those at one time are taken in the order given.
    """
    if not (undoing := weights < 0).any():
        return weights
    rows = np.flatnonzero(locate(distinct(keys[undoing]), keys)[1] & ~np.isnan(weights))
    rows = rows[np.lexsort((times[rows], keys[rows]))][::-1]
    # Each key's events stand on a higher floor, so one running maximum serves them all.
    floors = np.cumsum(np.diff(keys[rows], prepend=0) != 0) * (-2.0 * REJECTION)
    reach = np.maximum.accumulate(floors - weights[rows].clip(max=0)) - floors
    weights = weights.copy()
    weights[rows[weights[rows] <= reach + 1e-6]] = 0
    return weights


def pair_copies(
    keys: Ints, times: Floats, orders: Ints, kinds: Floats, untyped: Mask, live: Mask
) -> tuple[Ints, Ints]:
    """The rows of a shop's log that were also sent live, and each one's live copy.

    Two events are one if they have the same user and item (`keys`), the same kind (the usual weight
    of their type), and either the same order or, lacking two orders, nearly the same time. A row
    that is `untyped` can be any kind of liking.
    """
    rows = np.flatnonzero(locate(distinct(keys[live]), keys)[1])
    kinds, pairs = np.nan_to_num(kinds.clip(REFUND), nan=REJECTION), [(NO_ROWS, NO_ROWS)]
    for group in ((orders, kinds), (kinds,), (kinds > 0,)):
        while True:  # Each round pairs neighbours in time, which brings others side by side.
            rows = rows[np.lexsort([column[rows] for column in (times, *group, keys)])]
            a, b = rows[:-1], rows[1:]
            logged, sent = np.where(live[a], b, a), np.where(live[a], a, b)
            ordered = (orders[a] >= 0) & (orders[b] >= 0)
            near = np.abs(times[b] - times[a]) <= NEARLY_AT_ONCE
            same = np.where(ordered, orders[a] == orders[b], near)
            same &= (kinds[a] == kinds[b]) | (untyped[logged] & (kinds[sent] > 0))
            same &= (keys[a] == keys[b]) & (live[a] != live[b])
            if not len(places := np.flatnonzero(same)):
                break
            # Of a run of overlapping pairs, every other one is taken.
            places = places[earlier_equals(places - np.arange(len(places))) % 2 == 0]
            pairs.append((logged[places], sent[places]))
            rows = np.delete(rows, np.append(places, places + 1))
    logged, sent = map(np.concatenate, zip(*pairs, strict=True))
    return logged, sent


def _amount(value: float) -> float:
    return min(1 + math.log10(max(value, 1)) / 3, 2) if value else 0.0


def _epoch(time: Any) -> Any:
    """Seconds, from an epoch in any unit."""
    with suppress(ValueError, TypeError, OverflowError):
        number = float(time)
        return next(
            (number / unit for low, high, unit in EPOCH_UNITS if low <= number < high), time
        )
    return time


def _since_1970(time: datetime) -> datetime:
    time = time if time.tzinfo else time.replace(tzinfo=UTC)
    if time.timestamp() < 0:
        raise ValueError("give a time after 1970")
    return time


def _real(name: str | None) -> str | None:
    return None if name in NO_ID else name


def _text(value: Any) -> Any:
    """No event is refused for its list id, whatever that is."""
    return value if value is None else str(value)


class NewEvent(BaseModel):
    """One thing that a user did."""

    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        json_schema_extra={"examples": [{"user": "ann", "item": "a"}]},
    )

    user: Id
    item: Id
    type: Annotated[str, Field(min_length=1, max_length=64)] | None = Field(
        default=None, description="Such as view, cart, purchase, rating, refund or impression."
    )
    time: Annotated[datetime, BeforeValidator(_epoch), AfterValidator(_since_1970)] | None = Field(
        default=None,
        description="ISO 8601 (UTC unless it has an offset), or an epoch in seconds, milliseconds, "
        "microseconds or nanoseconds. By default, and at the latest, the time of arrival.",
    )
    order: Annotated[Id, AfterValidator(_real)] | None = Field(
        default=None, description="Shared by the items of one basket."
    )
    value: float | None = Field(default=None, description="A rating, or an amount.")
    id: Annotated[Id, AfterValidator(_real)] | None = Field(
        default=None, description="Unique to the event, so a retry counts once."
    )
    list_id: Annotated[str | None, BeforeValidator(_text)] = Field(
        default=None, description="Of the placement's list that a click or view came from."
    )
    price: float | None = Field(
        default=None, ge=0, le=MAX_PRICE, description="Of one unit. By default, the catalogue's."
    )

    @property
    def counts(self) -> bool:
        """Whether it names an item, and a user or an order. A guest's order line counts."""
        return self.item not in NO_ID and (is_user(self.user) or self.order is not None)

    @property
    def identity(self) -> Any:
        """What a retry shares with it, beside user and item: its id, or else all that it says.

        With neither an id nor a time there is none, and a second such event is another click.
        """
        if self.id or not self.time:
            return self.id
        said = self.time.timestamp(), self.type, self.order, self.value
        return (*said, self.list_id, self.price) if self.list_id or self.price else said
