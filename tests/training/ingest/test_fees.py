"""Postage, fees and discounts are found in a log, and best-sellers and look-alikes are kept."""

import random

import pytest
from pydantic import ValidationError
from rich.console import Console

from nextpick_training.ingest import ReadOptions, print_reading
from tests.support.logs import catalogue, read

HEADER = "order,user,item,title,quantity,price\n"


def shop(*extras):
    """600 orders of 1 to 4 ordinary lines. Each of `extras` may add one, anywhere in the order."""
    rng, rows = random.Random(0), []
    for order in range(600):
        items = rng.sample(range(1000, 1060), rng.randint(1, 4))
        lines = [(i, f"Teapot {i}", rng.choice((1, 1, 2, 6)), i % 9 + 1) for i in items]
        if rng.random() < 0.4:
            lines[0] = 2000, "Milk", rng.choice((1, 2)), 1
        elif rng.random() < 0.5:
            lines[0] = 2001, "Postage stamp album", 1, 12
        elif rng.random() < 0.7:
            lines[0] = 2002, "Bananas", 1, round(rng.uniform(0.5, 3), 2)
        lines += filter(None, (extra(rng) for extra in extras))
        rng.shuffle(lines)
        rows += [",".join(map(str, (order, f"u{order % 90}", *line))) for line in lines]
    return HEADER + "\n".join(rows)


def sometimes(share, item, title, quantity=1, price=5):
    def line(rng):
        if rng.random() < share:
            return item, title, quantity, price(rng) if callable(price) else price
        return None

    return line


def open_price(rng):
    return round(rng.lognormvariate(2, 1.3), 2)


@pytest.mark.parametrize(
    ("fee", "why"),
    [
        (sometimes(0.02, 9000, "Versandkosten"), "its name"),
        (sometimes(0.1, 9000, "Acme shipping"), "its name, always one unit"),
        (sometimes(0.4, 9000, "Sendingarkostnaður"), "in many orders but never alone"),
        (sometimes(1, 9000, "Usafirishaji"), "in many orders but never alone"),
        (sometimes(0.1, 9000, "Afsláttur", quantity=-1), "mostly negative"),
        (sometimes(0.1, 9000, "Punguzo", price=-3), "mostly negative"),
        (sometimes(0.1, 9000, "Ushuru", price=open_price), "no set price"),
    ],
)
def test_a_fee_is_found_and_no_product_is_lost(tmp_path, fee, why):
    log, reading = read(tmp_path, shop(fee))
    [found] = reading.not_products
    assert found.item == "9000"
    assert why in found.why
    assert catalogue(log)["9000"]["is_product"] is False
    assert log.item_ids.index("9000") not in log.item
    assert reading.items == 63
    assert reading.events + sum(reading.skipped.values()) == reading.files[0].rows


@pytest.mark.parametrize(
    "product",
    [
        sometimes(0.5, "BAG", "Carrier bag", price=0.1),
        sometimes(0.6, 9000, "Mjólk", price=1.09),
        sometimes(0.4, 9000, "Teapot brush"),
        sometimes(0.1, 9000, "Gift card for a teapot", price=open_price),
    ],
)
def test_a_product_that_rides_along_as_postage_does_is_kept(tmp_path, product):
    orders = shop(product, sometimes(0.6, 9001, "Sendingarkostnaður"))
    assert [fee.item for fee in read(tmp_path, orders)[1].not_products] == ["9001"]


def test_a_suggestive_name_that_is_ordered_for_its_own_sake_is_a_product(tmp_path):
    alone = "".join(f"\n{order},u1,9000,Service manual,1,20" for order in range(600, 610))
    orders = shop(sometimes(0.1, 9000, "Service manual", price=20)) + alone
    assert read(tmp_path, orders)[1].not_products == []


def test_a_line_in_nearly_every_order_is_a_fee_even_with_no_quantities(tmp_path):
    rows = [f"{o},u{o % 9},{item}" for o in range(99) for item in (77, 10 + o % 20, 40 + o % 7)]
    reading = read(tmp_path, "\n".join(["order,user,item", *rows]))[1]
    assert [fee.item for fee in reading.not_products] == ["77"]


def test_a_free_gift_in_any_number_is_a_product(tmp_path):
    def gift(rng):
        return ("GIFT", "Tote bag", rng.choice((1, 2)), 1) if rng.random() < 0.5 else None

    assert read(tmp_path, shop(gift))[1].not_products == []


def test_a_film_may_have_any_title(tmp_path):
    ratings = "user,item,title,rating\n1,7,Discount,4\n2,7,Discount,5\n2,8,Heat,3\n"
    assert read(tmp_path, ratings)[1].not_products == []


def test_a_suggestive_name_that_is_bought_but_never_viewed_is_a_fee(tmp_path):
    rows = [f"{u},{i},{kind}" for u in range(20) for i in range(9) for kind in ("view", "purchase")]
    rows += [f"{user},porto,purchase" for user in range(20)]
    reading = read(tmp_path, "\n".join(["user,item,type", *rows]))[1]
    assert [fee.item for fee in reading.not_products] == ["porto"]


def test_the_shop_is_told_and_has_the_last_word(tmp_path):
    orders, console = shop(sometimes(0.3, "P&P", "Postage")), Console(record=True, width=200)
    print_reading(read(tmp_path, orders)[1], console)
    assert "P&P (Postage)" in console.export_text()
    log, reading = read(tmp_path, orders, product=("P&P",), not_product=("2000", "gone"))
    assert [(fee.item, fee.why) for fee in reading.not_products] == [("2000", "the shop says so")]
    assert log.item_ids.index("P&P") in log.item
    with pytest.raises(ValidationError, match="both name '7'"):
        ReadOptions(product=("7",), not_product=("7",))
