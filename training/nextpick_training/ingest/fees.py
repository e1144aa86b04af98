"""Finds the items that are no products: postage, fees, discounts and adjustments.

An item is set aside when its signs add up to `ENOUGH`. A best-seller shows some of them too, so
only a plain name, or being mostly a credit, is enough alone.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum

import numpy as np

from nextpick.arrays import Ints, Mask
from nextpick.data.events import PURCHASE
from nextpick.data.fees import Naming, naming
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
PRICE_RANGE = 8
"""Goods sold by weight have a new price on each line too, but within a smaller ratio."""

type Prices = Mapping[str, Counter[float]]
"""How many lines of each item have each price."""


class Sign(Enum):
    """What tells of a fee, and for how much it counts."""

    NAMED = "its name", 5
    CREDIT = "mostly negative", 5
    SUGGESTIVE = "its name", 4
    UNPRICED = "no set price", 3
    RIDES = "in many orders but never alone", 3
    SINGLE = "always one unit", 2
    UNVIEWED = "bought but never viewed", 2
    REVERSED = "often negative", 1
    LAST = "last in its orders", 1
    ODD_CODE = "a code unlike the others", 1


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
        (Sign.LAST, _last_in_orders(*lines.in_orders, len(ids))),
        (Sign.ODD_CODE, _odd_codes(ids, lines.sold > 0)),
    ):
        for row in np.flatnonzero(rows).tolist():
            signs[row].append(sign)
    said = {row: item["is_product"] for row, item in enumerate(items) if "is_product" in item}
    signs = {row: found for row, found in signs.items() if row not in said}
    fees = {row: found for row, found in signs.items() if _weight(found) >= ENOUGH}
    fees |= {row: [] for row, is_product in said.items() if not is_product}
    _add_riders(fees, signs, lines)
    return [
        NotProduct(
            item=ids[row],
            title=items[row].get("title"),
            rows=lines.rows[row],
            why=", ".join(dict.fromkeys(sign.value[0] for sign in fees[row])) or "the shop says so",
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
        self.in_orders = events.order[judged], events.item[judged]

    def signs(self) -> Iterator[tuple[Sign, Mask]]:
        sold, returned = self.sold, self.returned
        yield Sign.CREDIT, (returned >= 5) & (returned > 2 * sold)
        yield Sign.REVERSED, (returned >= 5) & (returned > sold / 2)
        others_several = (self.several.sum() - self.several) / (sold.sum() - sold + 1)
        is_surprise = (others_several > 0.05) & (others_several * sold >= 10)
        yield Sign.SINGLE, is_surprise & self.single
        if np.any(often := sold >= FEWEST_LINES) and np.mean(self.browsed[often] > 0) > 0.8:
            yield Sign.UNVIEWED, often & (self.browsed == 0)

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
    order, item = lines.in_orders
    held = np.bincount(item, minlength=len(lines.rows))
    common = held >= max(COMMON * np.count_nonzero(np.bincount(order)), 2 * FEWEST_LINES)
    needed = ENOUGH - _weight([Sign.RIDES])
    riders = [row for row in signs if common[row] and _weight(signs[row]) >= needed]
    riders.sort(key=lambda row: (-_weight(signs[row]), -held[row]))
    for row in [row for row in riders if row not in fees and lines.single[row]][:MOST_RIDERS]:
        sizes = np.bincount(order, ~np.isin(item, list(fees)))
        if np.mean(sizes[order[item == row]] == 1) <= 0.01:
            fees[row] = [Sign.RIDES, *signs[row]]


def _weight(signs: Sequence[Sign]) -> int:
    return sum(sign.value[1] for sign in signs)
