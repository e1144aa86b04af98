"""What one user's outcomes add to the totals."""

import math
from collections import Counter

import pytest

from nextpick.arrays import part
from nextpick.data.catalogue import Catalogue
from nextpick.data.events import NewEvent, Weights
from nextpick_service.shop.ledger import accounts, list_ids, sheets
from nextpick_service.shop.ledger.accounts import Account, Membership, Run
from nextpick_service.shop.ledger.intake import EXPIRED, Intake
from nextpick_service.shop.ledger.sheets import DAY, UNIT
from nextpick_service.storage.outcomes import Outcome
from tests.support.bundles import planted_bundle

HOME, CART = "0000000a", "0000000b"
RUNS = {"test": Run("revenue", math.inf)}


def click(day, placement=HOME, item="tent"):
    return Outcome("click", day * DAY, f"{day}", item, placement)


def line(day, quantity=1, price=10, order=None, item="tent", kind="purchase"):
    return Outcome(kind, day * DAY, f"{day}", item, "", "", order, quantity, price)


def refund(day, quantity=None, price=None, order=None):
    return line(day, quantity, price, order, kind="refund")


def totals_of(account, runs=RUNS):
    totals = Counter()
    for sheet, field, amount in account.amounts(runs):
        totals[sheet, field] += amount
    return totals


def earned(*outcomes):
    """Orders and revenue, by placement."""
    found = Counter()
    for (sheet, field), amount in totals_of(Account(outcomes), {}).items():
        found[sheet.split(":")[1], field] += amount
    return {p: (found[p, "orders"], found[p, "revenue"] / UNIT) for p in (HOME, CART)}


@pytest.mark.parametrize(
    ("outcomes", "home", "cart"),
    [
        ([click(0), line(7)], (1, 10), (0, 0)),
        ([click(0), line(7.01)], (0, 0), (0, 0)),
        ([line(0), click(1)], (0, 0), (0, 0)),
        ([click(0, item="cup"), line(1)], (0, 0), (0, 0)),
        ([click(0), click(1, CART), line(2), click(3)], (0, 0), (1, 10)),
        ([click(0), line(1, order="a"), line(2, order="a"), line(3)], (2, 30), (0, 0)),
        ([click(0), line(1, 3), refund(30)], (0, 0), (0, 0)),
        ([click(0), line(1, 3), refund(2, 1)], (1, 20), (0, 0)),
        ([click(0), line(1), refund(2, 1, 2.5), refund(3, 1, 2.5)], (1, 5), (0, 0)),
        ([click(0), line(1), refund(2, 1, 5e-324)], (1, 10), (0, 0)),
        ([click(0), line(1, 3), refund(2, 99)], (0, 0), (0, 0)),
        ([click(0), refund(1), line(2)], (1, 10), (0, 0)),
        ([click(0), line(1), click(2, CART), line(3), refund(4)], (1, 10), (0, 0)),
        ([click(0), line(1, 2), click(2, CART), line(3), refund(4, 2)], (1, 10), (0, 0)),
        ([click(0), line(1, order="a"), line(20), refund(21, order="a")], (0, 0), (0, 0)),
    ],
)
def test_a_purchase_goes_to_the_last_click_in_whatever_order_they_come(outcomes, home, cart):
    assert earned(*outcomes) == earned(*outcomes[::-1], *outcomes) == {HOME: home, CART: cart}


def test_an_experiment_counts_all_from_the_first_list_to_its_end():
    outcomes = [line(0), line(2), line(3, 2), click(4), line(6)]
    enrolled = [Membership(2.5 * DAY, "test", "b"), Membership(DAY, "test", "a")]
    totals = totals_of(Account([*outcomes, *enrolled]), {"test": Run("orders", 5 * DAY)})
    arm = [totals[sheets.of_arm("test", "a"), name] for name in ("users", *accounts.METRICS)]
    assert arm == [1, 1, 2, 30 * UNIT]
    assert not totals[sheets.of_arm("test", "b"), "users"]


def test_a_bot_has_a_bounded_account_and_exact_totals():
    facts = [Membership(0, "test", "a")]
    facts += [fact for k in range(3000) for fact in (click(k / 100), line(k / 100, price=k))]
    totals, packed = Counter(), b""
    for start in range(0, len(facts), 700):
        account = Account(held := Account.unpack(packed))
        totals.subtract(totals_of(account))
        account = Account([*held, *facts[start : start + 700]])
        totals.update(totals_of(account))
        packed = account.pack(RUNS)
    assert +totals == +totals_of(Account(facts))
    assert len(Account.unpack(packed)) <= 2 * accounts.MOST_LINES + 1


def test_a_list_id_expires_and_any_change_to_it_shows():
    good = list_ids.make(HOME, "secret", 1.7e9)
    assert list_ids.time_of(good, "secret") == 1.7e9
    changed = [good[:k] + "01"[good[k] == "0"] + good[k + 1 :] for k in range(len(good))]
    assert not any(list_ids.time_of(bad, "secret") for bad in [*changed, "", good + "0"])
    catalogue = Catalogue(part("catalogue", planted_bundle().arrays))
    intake = Intake({HOME: ("home", "secret")}, Weights(), catalogue)
    event = NewEvent(user="ann", item="i1", list_id=good)
    assert intake.outcome(event, 1.7e9 + 7 * DAY, "e")
    assert not intake.outcome(event, 1.7e9 + 8 * DAY, "e")
    assert list(intake.problems.values()) == [EXPIRED]


@pytest.mark.parametrize(
    ("kind", "value", "ordered", "role"),
    [
        ("Product Clicked", None, False, "click"),
        ("view_item", None, False, "click"),
        (None, None, False, "click"),
        (None, 2, True, "purchase"),
        ("purchase", -1, True, "refund"),
        ("retoure", 1, False, "refund"),
        ("view_item_list", None, False, None),
        ("add_to_cart", None, False, None),
        ("rating", 5, False, None),
    ],
)
def test_what_an_event_is_to_the_takings(kind, value, ordered, role):
    weights = Weights(custom={"purchase": 9.0, "retoure": "refund"})
    assert weights.role(kind, value, ordered) == role
