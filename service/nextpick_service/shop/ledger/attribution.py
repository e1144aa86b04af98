"""Attribution: what is left of each purchase after refunds, and the click that it goes to."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from nextpick_service.shop.ledger.sheets import DAY, UNIT
from nextpick_service.storage.outcomes import Outcome

WINDOW_DAYS = 7
MOST_REVENUE = 1e15
"""Of one line. It keeps an absurd quantity finite."""

_time = attrgetter("time")


@dataclass(slots=True)
class Sale:
    line: Outcome
    units: float
    """Those that were not refunded."""
    click: Outcome | None
    """The user's last on this item, within the window."""

    @property
    def order(self) -> str:
        """A purchase that names no order is one by itself."""
        return self.line.order or self.line.id

    @property
    def revenue(self) -> int:
        return round(min(self.units * (self.line.price or 0), MOST_REVENUE) * UNIT)


def sales(outcomes: Sequence[Outcome]) -> list[Sale]:
    """The purchases that were not refunded whole. Both lists are oldest first."""
    clicks, bought, found = defaultdict(list), defaultdict(list), []
    for click in _of_kind(outcomes, "click"):
        clicks[click.item].append(click)
    for line in _of_kind(outcomes, "purchase"):
        found.append(Sale(line, line.quantity or 1, _last_click(clicks[line.item], line.time)))
        bought[line.item].append(found[-1])
    for refund in _of_kind(outcomes, "refund"):
        _subtract(refund, bought[refund.item])
    return [sale for sale in found if sale.units]


def _of_kind(outcomes: Iterable[Outcome], kind: str) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.kind == kind]


def _last_click(clicks: list[Outcome], time: float) -> Outcome | None:
    place = bisect_right(clicks, time, key=_time)
    return (
        clicks[place - 1] if place and time - clicks[place - 1].time <= WINDOW_DAYS * DAY else None
    )


def _subtract(refund: Outcome, bought: list[Sale]) -> None:
    """From the order that the refund names or, if there is none, from the latest purchases."""
    chosen = [sale for sale in bought if refund.order and sale.line.order == refund.order]
    if not chosen:
        chosen = [sale for sale in reversed(bought) if sale.units and sale.line.time <= refund.time]
        chosen = chosen if refund.quantity else chosen[:1]
    left = refund.quantity or math.inf
    for sale in chosen:
        units, paid = min(left, sale.line.quantity or 1), sale.line.price
        # A refund at half the price paid takes back half of each unit.
        share = max(refund.price / paid, 1e-9) if refund.price and paid else 1
        taken = min(units * share, sale.units)
        sale.units, left = round(sale.units - taken, 9), left - taken / share
        if left < 1e-9:
            break
