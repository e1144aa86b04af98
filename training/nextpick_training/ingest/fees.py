"""Finds the items that are no products: postage, fees, discounts and adjustments.

An item is set aside when its signs add up to `ENOUGH`. A best-seller shows some of them too, so
only a plain name, or being mostly a credit, is enough alone, and signs of a product count against.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from itertools import chain

import numpy as np

from nextpick.arrays import Ints, Mask
from nextpick.data.events import PURCHASE
from nextpick.data.fees import Naming, naming, thing_words
from nextpick.data.items import Item
from nextpick_training.ingest.report import NotProduct
from nextpick_training.ingest.rows import Events
from nextpick_training.ingest.signals import Weighed

ENOUGH = 5
FEWEST_LINES = 15
"""To tell anything from how an item is usually sold."""
JUDGED_LINES = 1_000_000
"""Of a larger log, only some orders are looked into."""
COMMON, MOST_RIDERS = 0.15, 20
"""The share of the orders from which an item may be riding along, and how many are tried."""
NEARLY_ALL = 0.9
SMALL_CHANGE, SMALL_SHARE = 2, 0.02
"""In no currency does a delivery cost less than this, or than this share of the usual price."""
FEWEST_KIN = 3
PRICE_RANGE = 8
"""Goods sold by weight have a new price on each line too, but within a smaller ratio."""

type Prices = Mapping[str, Counter[float]]
"""How many lines of each item have each price."""


class Sign(Enum):
    """What tells of a fee or, if it counts for less than 0, of a product."""

    NAMED = "its name", 5
    CREDIT = "mostly negative", 5
    SUGGESTIVE = "its name", 4
    UNPRICED = "no set price", 3
    RIDES = "in many orders but never alone", 3
    SINGLE = "always one unit", 2
    UNVIEWED = "bought but never viewed", 2
    EVERYWHERE = "in nearly every order", 2
    REVERSED = "often negative", 1
    LAST = "last in its orders", 1
    ODD_CODE = "a code unlike the others", 1
    ALONE = "often ordered alone", -2
    KIN = "named like other items", -2
    CHEAP = "priced like a carrier bag", -3
    VIEWED = "viewed more than bought", -3


type Signs = dict[int, list[Sign]]


def find_fees(
    events: Events, weighed: Weighed, ids: Sequence[str], items: Sequence[Item], prices: Prices
) -> list[NotProduct]:
    """The items that are no products, commonest first. An `is_product` field is the last word.

    `events` still have their negative quantities, and their items are places in `ids`.
    """
    lines = _Lines(events, weighed, len(ids))
    signs: Signs = defaultdict(list)
    for sign, rows in (
        *_by_name(ids, items, (lines.browsed > 2 * lines.sold) | bool(weighed.top_rating)),
        *_by_price(ids, prices),
        *lines.signs(),
        *_by_likeness(items),
        (Sign.LAST, _last_in_orders(*lines.in_orders, len(ids))),
        (Sign.ODD_CODE, _odd_codes(ids, lines.sold > 0)),
    ):
        for row in np.flatnonzero(rows).tolist():
            signs[row].append(sign)
    said = {row: item["is_product"] for row, item in enumerate(items) if "is_product" in item}
    signs = {row: found for row, found in signs.items() if row not in said and _weight(found) > 0}
    fees = {row: found for row, found in signs.items() if _weight(found) >= ENOUGH}
    fees |= {row: [] for row, is_product in said.items() if not is_product}
    _add_riders(fees, signs, lines)
    return [
        NotProduct(
            item=ids[row],
            title=items[row].get("title"),
            rows=lines.rows[row],
            why=_why(fees[row]) or "the shop says so",
        )
        for row in sorted(fees, key=lambda row: (-lines.rows[row], ids[row]))
    ]


class _Lines:
    """[items] counts of each kind of event, and the lines of the orders."""

    def __init__(self, events: Events, weighed: Weighed, size: int) -> None:
        sale = (weighed.usual == PURCHASE) & (weighed.weights > 0)
        kinds = [weighed.returned, sale & (weighed.weights > PURCHASE), sale, ~weighed.untyped]
        kind = np.select(kinds, range(4), 4).astype(np.int32) * size
        counts = np.bincount(kind[events.signal] + events.item, minlength=5 * size)
        self.returned, self.several, single, self.browsed, _ = counts.reshape(5, size)
        self.rows, self.sold = counts.reshape(5, size).sum(axis=0), self.several + single
        judged = sale[events.signal] & (events.order >= 0)
        if (step := np.count_nonzero(judged) // JUDGED_LINES) > 1:
            judged &= events.order % step == 0
        self.in_orders = order, item = events.order[judged], events.item[judged]
        sizes, self.held = np.bincount(order), np.bincount(item, minlength=size)
        self.orders = np.count_nonzero(sizes)
        self.alone = np.bincount(item[sizes[order] == 1], minlength=size)

    def signs(self) -> Iterator[tuple[Sign, Mask]]:
        sold, returned = self.sold, self.returned
        yield Sign.CREDIT, (returned >= 5) & (returned > 2 * sold)
        yield Sign.REVERSED, (returned >= 5) & (returned > sold / 2)
        others_several = (self.several.sum() - self.several) / (sold.sum() - sold + 1)
        is_surprise = (others_several > 0.05) & (others_several * sold >= 10)
        yield Sign.SINGLE, is_surprise & self.single
        if np.any(often := sold >= FEWEST_LINES) and np.mean(self.browsed[often] > 0) > 0.8:
            yield Sign.UNVIEWED, often & (self.browsed == 0)
        yield Sign.VIEWED, self.browsed > np.maximum(sold, FEWEST_LINES)
        yield Sign.EVERYWHERE, self.held >= max(NEARLY_ALL * self.orders, FEWEST_LINES)
        yield Sign.ALONE, self.alone >= np.maximum(0.05 * self.held, 3)

    @property
    def single(self) -> Mask:
        mask: Mask = self.several <= 0.02 * self.sold
        return mask


def _by_name(
    ids: Sequence[str], items: Sequence[Item], browsed: Mask
) -> Iterator[tuple[Sign, Mask]]:
    """Nobody rates or browses a fee. A titled item's id can only suggest one."""
    namings = ~browsed * np.array(
        [
            max(naming(item.get("title") or name), min(naming(name), Naming.MAYBE_A_FEE))
            for name, item in zip(ids, items, strict=True)
        ]
    )
    yield Sign.NAMED, namings == Naming.FEE
    yield Sign.SUGGESTIVE, namings == Naming.MAYBE_A_FEE


def _by_price(ids: Sequence[str], prices: Prices) -> Iterator[tuple[Sign, Mask]]:
    """Where most items have no set price, as at an auction, that is no sign."""
    credit, judged, unpriced = np.zeros((3, len(ids)), np.bool_)
    for row, counts in enumerate(map(prices.get, ids)):
        if counts:
            total, negative = counts.total(), sum(counts[price] for price in counts if price < 0)
            credit[row] = negative >= 2 and negative >= 2 * (total - negative)
            judged[row] = total >= FEWEST_LINES
            if judged[row] and len(counts) > total / 5:
                low, high = np.quantile(np.abs(list(counts.elements())), [0.1, 0.9])
                unpriced[row] = high > PRICE_RANGE * low
    yield Sign.CREDIT, credit
    yield Sign.UNPRICED, unpriced & (unpriced.sum() < judged.sum() / 4)


def _by_likeness(items: Sequence[Item]) -> Iterator[tuple[Sign, Mask]]:
    """A carrier bag rides along as postage does, but it is cheap, and the shop has other bags."""
    price = np.array([item.get("price") or 0 for item in items])
    if np.any(priced := price > 0):
        low = max(SMALL_CHANGE, SMALL_SHARE * float(np.median(price[priced])))
        yield Sign.CHEAP, priced & (price < low)
    words = [thing_words(item.get("title") or "") for item in items]
    common = {word for word, count in Counter(chain(*words)).items() if count > FEWEST_KIN}
    yield Sign.KIN, ~np.array(list(map(common.isdisjoint, words)), np.bool_)


def _last_in_orders(order: Ints, item: Ints, size: int) -> Mask:
    last = np.full(order.max(initial=0) + 1, -1)
    last[order] = item
    long = np.bincount(order, minlength=len(last)) >= 3
    closed, held = (np.bincount(i, minlength=size) for i in (last[long], item[long[order]]))
    mask: Mask = (held >= FEWEST_LINES) & (closed >= 0.9 * held)
    return mask


def _odd_codes(ids: Sequence[str], sold: Mask) -> Mask:
    """Codes that have under a third of the digits that nearly all others have."""
    digits = np.array([len(re.sub(r"\D", "", name)) for name in ids])
    mask: Mask = sold & (digits < np.quantile(digits, 0.2) / 3)
    return mask


def _add_riders(fees: Signs, signs: Signs, lines: _Lines) -> None:
    """Add the items that many orders have one of, but that nobody orders for their own sake.

    Beside a fee no product is ever alone either. So the likeliest is taken out first, and the
    others are judged without it.
    """
    (order, item), held = lines.in_orders, lines.held
    common = held >= max(COMMON * lines.orders, 2 * FEWEST_LINES)
    needed = ENOUGH - _weight([Sign.RIDES])
    riders = [row for row in signs if common[row] and _weight(signs[row]) >= needed]
    riders.sort(key=lambda row: (-_weight(signs[row]), -held[row]))
    for row in [row for row in riders if row not in fees and lines.single[row]][:MOST_RIDERS]:
        sizes = np.bincount(order, ~np.isin(item, list(fees)))
        if np.mean(sizes[order[item == row]] == 1) <= 0.01:
            fees[row] = [Sign.RIDES, *signs[row]]


def _weight(signs: Sequence[Sign]) -> int:
    """Nothing outweighs a sign that is enough. A suggestive name outweighs a mere likeness."""
    unheard = (Sign.KIN, Sign.CHEAP) if Sign.SUGGESTIVE in signs else ()
    weights = [sign.value[1] for sign in signs if sign not in unheard]
    return sum(weights) if ENOUGH not in weights else sum(w for w in weights if w > 0)


def _why(signs: Sequence[Sign]) -> str:
    return ", ".join(dict.fromkeys(sign.value[0] for sign in signs if sign.value[1] > 0))
