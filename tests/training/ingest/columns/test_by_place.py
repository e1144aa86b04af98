"""A file with no header is read right, or gets a question whose answer reads it right."""

from itertools import permutations

import pytest

from nextpick.errors import NextpickError
from tests.support.logs import events, pairs, read

DAY = 1714521600  # 2024-05-01
ROWS = [
    {"user": "31", "item": "604", "type": "read", "day": "2024-05-01", "hour": "01:00:00"},
    {"user": "31", "item": "877", "type": "like", "day": "2024-05-01", "hour": "02:00:00"},
    {"user": "45", "item": "604", "type": "read", "day": "2024-05-02", "hour": "01:00:00"},
]
ORDERS = [order for order in permutations(ROWS[0]) if order.index("user") < order.index("item")]


@pytest.mark.parametrize("order", ORDERS[::5], ids=" ".join)
def test_types_dates_and_hours_may_stand_anywhere(tmp_path, order):
    log, _ = read(tmp_path, "\n".join(",".join(map(row.get, order)) for row in ROWS))
    assert events(log) == [
        ("31", "604", DAY + 3600, -1, 1),
        ("31", "877", DAY + 7200, -1, 2),
        ("45", "604", DAY + 90000, -1, 1),
    ]


@pytest.mark.parametrize(
    "cells",
    [["0", "0", "0"], ["8800123", "41007", "8800123"], ["301", "417", "301"], ["7", "12", "7"] * 6],
    ids=["zeros", "long ids", "short ids", "always the item's"],
)
def test_a_spare_column_is_no_value(tmp_path, cells):
    rows = [f"{n // 2},{(604, 877, 604)[n % 3]},{cell},{DAY + n}\n" for n, cell in enumerate(cells)]
    log, reading = read(tmp_path, "".join(rows))
    assert (set(log.weight.tolist()), log.clock) == ({1}, "dates")
    assert reading.files[0].unused_columns == ["column 3"]


@pytest.mark.parametrize(
    ("line", "user", "item"),
    [
        ("B07XQ4100{item},A2ZK41TQ88M0{user},5.0", 2, 1),
        ("sku-{item},{user}", 2, 1),
        ("Blue mug {item},{user}", 2, 1),
        ("{item},c{user}@example.com", 2, 1),
        ("{row},{user},90{item}", 2, 3),
        ("171452160{row},{user},{item}", 2, 3),
        ("{user},51.50{row}3,-0.12{row}7,90{item}", 1, 4),
        ("swipe,{user},90{item}", 2, 3),
    ],
)
def test_a_doubtful_order_is_a_question(tmp_path, line, user, item):
    lines = [line.format(row=n, user=u, item=i) for n, (u, i) in enumerate(["47", "48", "67"])]
    with pytest.raises(NextpickError, match="--item-col, and --user-col"):
        read(tmp_path, "\n".join(lines))
    log, _ = read(tmp_path, "\n".join(lines), user_col=str(user), item_col=str(item))
    assert pairs(log) == [(c[user - 1], c[item - 1]) for c in (text.split(",") for text in lines)]


def test_naming_the_item_does_not_make_a_row_number_the_user(tmp_path):
    with pytest.raises(NextpickError, match="--user-col"):
        read(tmp_path, "0,u4,i7\n1,u4,i8\n2,u6,i7\n", item_col="3")


def test_ids_with_one_moment_each_may_be_orders(tmp_path):
    content = "2024-05-01,01:00,17,Rye\n2024-05-01,01:00,17,Oil\n2024-05-01,02:00,18,Rye\n"
    with pytest.raises(NextpickError, match="--user-col 3 or --order-col 3"):
        read(tmp_path, content, item_col="4")
    assert events(read(tmp_path, content, order_col="3")[0])[2][:4] == (None, "Rye", DAY + 7200, 1)
    assert pairs(read(tmp_path, content, user_col="3")[0])[2] == ("18", "Rye")


def test_lines_of_differing_length_are_a_question(tmp_path):
    with pytest.raises(NextpickError, match="--layout"):
        read(tmp_path, "7 70 81\n8 70 92\n9 53 81 92\n")
