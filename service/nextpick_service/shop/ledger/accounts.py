"""A user's account: their outcomes and enrolments, and what those add to the totals.

That depends only on what the account holds, and not on the order in which it came. So the totals
stay exact under any change: take off what the account added before, and add what it does now.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Self

import orjson

from nextpick_service.shop.ledger import sheets, statistics
from nextpick_service.shop.ledger.attribution import Sale, sales
from nextpick_service.shop.ledger.list_ids import explores, placement_of
from nextpick_service.storage.base import to_json
from nextpick_service.storage.outcomes import Enrolment, Outcome

MOST_CLICKS, MOST_LINES = 500, 1000
METRICS = ("clicks", "orders", "revenue")

type Fact = Outcome | Membership


class Membership(NamedTuple):
    """An enrolment, and the metrics of those outcomes since then that the account has dropped."""

    time: float
    experiment: str
    arm: str
    settled: tuple[int, ...] = (0, 0, 0)

    @classmethod
    def of(cls, enrolment: Enrolment) -> Self:
        return cls(enrolment.time, enrolment.experiment, enrolment.arm)


class Run(NamedTuple):
    """What accounts need to know of an experiment."""

    metric: str
    end: float


class Account:
    def __init__(self, facts: Iterable[Fact] = ()) -> None:
        self._outcomes: dict[tuple[str, ...], Outcome] = {}
        self._memberships: dict[str, Membership] = {}
        for fact in facts:
            self.add(fact)

    @staticmethod
    def unpack(packed: bytes) -> list[Fact]:
        outcomes, memberships = orjson.loads(packed or b"[[],[]]")
        return [*map(Outcome._make, outcomes), *map(Membership._make, memberships)]

    def add(self, fact: Fact) -> None:
        """A repeat counts once, and a user's first enrolment stands."""
        if isinstance(fact, Outcome):
            self._outcomes.setdefault((fact.kind, fact.item, fact.id), fact)
        elif fact.time < self._memberships.setdefault(fact.experiment, fact).time:
            self._memberships[fact.experiment] = fact

    def amounts(self, runs: Mapping[str, Run]) -> Iterator[tuple[str, str, int]]:
        """What it adds to the totals: each is a sheet, a field and an amount."""
        if not self._outcomes:  # As most are, so this is worth a short cut.
            for member, _ in self._running(runs):
                yield sheets.of_arm(member.experiment, member.arm), "users", 1
            return
        outcomes = self._in_order()
        sold = sales(outcomes)
        yield from _attributed(outcomes, sold)
        for member, run in self._running(runs):
            arm = member.experiment, member.arm
            metrics = dict(zip(METRICS, _metrics(member, run, outcomes, sold), strict=True))
            for field, amount in {"users": 1, **metrics}.items():
                if amount:
                    yield sheets.of_arm(*arm), field, amount
            if value := metrics[run.metric]:
                for field, amount in statistics.histogram([value]).items():
                    yield sheets.of_spread(*arm), field, amount

    def pack(self, runs: Mapping[str, Run]) -> bytes:
        """Only the latest outcomes, and the clicks that they go to. What the rest added stands."""
        kept = outcomes = self._in_order()
        members = [member for member, _ in self._running(runs)]
        if len(outcomes) > MOST_CLICKS:
            sold = sales(outcomes)
            wanted = {*[o for o in outcomes if o.kind != "click"][-MOST_LINES:]}
            wanted |= {sale.click for sale in sold if sale.click and sale.line in wanted}
            wanted |= {*[o for o in outcomes if o.kind == "click"][-MOST_CLICKS:]}
            kept = [outcome for outcome in outcomes if outcome in wanted]
            members = [_settled(m, runs[m.experiment], outcomes, kept) for m in members]
        return to_json([[*map(tuple, kept)], [*map(tuple, members)]]) if kept or members else b""

    def _in_order(self) -> list[Outcome]:
        return sorted(self._outcomes.values(), key=lambda outcome: outcome.time)

    def _running(self, runs: Mapping[str, Run]) -> Iterator[tuple[Membership, Run]]:
        for member in self._memberships.values():
            if (run := runs.get(member.experiment)) and member.time <= run.end:
                yield member, run


def _attributed(outcomes: list[Outcome], sold: list[Sale]) -> Iterator[tuple[str, str, int]]:
    """An order counts once for a placement, on the day of its first line."""
    for click in outcomes:
        if click.kind == "click":
            yield sheets.of_day(placement_of(click.list_id), sheets.day(click.time)), "clicks", 1
            for item in (click.item, sheets.ANY_ITEM) if explores(click.list_id) else ():
                yield sheets.of_trial(item), "clicks", 1
    orders = set()
    for sale in sold:
        if sale.click:
            placement, day = placement_of(sale.click.list_id), sheets.day(sale.line.time)
            yield sheets.of_day(placement, day), "orders", (placement, sale.order) not in orders
            yield sheets.of_day(placement, day), "revenue", sale.revenue
            yield sheets.of_day(placement, day), "unpriced", sale.line.price is None
            yield sheets.of_items(placement, day), sale.line.item, sale.revenue
            orders.add((placement, sale.order))


def _metrics(member: Membership, run: Run, outcomes: list[Outcome], sold: list[Sale]) -> list[int]:
    """All that the user did from their first list to the experiment's end, clicked or not."""
    clicks = sum(o.kind == "click" and member.time <= o.time <= run.end for o in outcomes)
    during = [sale for sale in sold if member.time <= sale.line.time <= run.end]
    held = clicks, len({sale.order for sale in during}), sum(sale.revenue for sale in during)
    return [a + b for a, b in zip(held, member.settled, strict=True)]


def _settled(member: Membership, run: Run, every: list[Outcome], kept: list[Outcome]) -> Membership:
    """The membership whose metrics, with only the `kept` outcomes, are what they were."""
    whole, rest = (_metrics(member, run, some, sales(some)) for some in (every, kept))
    amounts = zip(member.settled, whole, rest, strict=True)
    return member._replace(settled=tuple(min(old + a - b, 2**63 - 1) for old, a, b in amounts))
