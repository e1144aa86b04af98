"""Known exports need no flags. The rows are made up; the columns are their makers'."""

import json
import os
from pathlib import Path

import pytest

from nextpick.errors import NextpickError
from nextpick_training.ingest import ReadOptions, read_log
from tests.support.logs import catalogue, events, pairs, read, save

RATED = [("1", "10", 9e8, -1, 1.0), ("1", "20", 9e8 + 5, -1, 0.0), ("2", "10", 9e8 + 9, -1, 1.0)]
RATINGS = [(1, 10, 5, 900000000), (1, 20, 1, 900000005), (2, 10, 4, 900000009)]
TITLE = "Été, Again (1990)"
FLAGS = "|0|1|0|0|0|1" + "|0" * 13


def ratings(separator, header=""):
    return header + "".join(separator.join(map(str, row)) + "\n" for row in RATINGS)


def json_lines(keys, rows, **more):
    return "\n".join(json.dumps(dict(zip(keys.split(), row, strict=True)) | more) for row in rows)


@pytest.mark.parametrize(
    ("content", "items"),
    [
        (ratings("\t"), f"10|{TITLE}|01-Jan-1990||http://example.com{FLAGS}\n".encode("latin-1")),
        (ratings("::"), f'10::{TITLE}::Action|Comedy\n20::"Q" (1991)::Drama\n'.encode("latin-1")),
        (
            ratings(",", "userId,movieId,rating,timestamp\n"),
            f'movieId,title,genres\n10,"{TITLE}",Action|Comedy\n',
        ),
        (
            ratings("\t", "user_id:token\titem_id:token\trating:float\ttimestamp:float\n"),
            f"item_id:token\tmovie_title:token_seq\tclass:token_seq\n10\t{TITLE}\tAction Comedy\n",
        ),
        (
            json_lines("reviewerID asin overall unixReviewTime", RATINGS, reviewTime="07 9, 1998"),
            json.dumps({"asin": "10", "title": TITLE, "category": ["Action", "Comedy"]}),
        ),
        (
            json_lines(
                "user_id parent_asin rating timestamp",
                [(*row[:3], row[3] * 1000) for row in RATINGS],
                asin="variant",
                title="A review's heading",
            ),
            json.dumps({"parent_asin": "10", "title": TITLE, "categories": ["Action", "Comedy"]}),
        ),
    ],
    ids=["u.data", "ratings.dat", "ratings.csv", "RecBole", "Amazon 2018", "Amazon 2023"],
)
def test_ratings_and_their_item_files(tmp_path, content, items):
    log, _ = read(tmp_path, content, items=save(tmp_path, items, "items"))
    assert events(log) == RATED
    assert (log.rating.tolist(), log.top_rating) == ([5, 1, 4], 5)
    film = {"title": TITLE, "categories": ["Action", "Comedy"], "available": True}
    assert catalogue(log)["10"] == film
    assert catalogue(log)["20"].get("title") in (None, '"Q" (1991)')


def test_ncf_positions(tmp_path):
    log, reading = read(tmp_path, "0\t31\t4\t2\n0\t22\t5\t1\n1\t22\t3\t1\n")
    assert (log.clock, reading.first) == ("sequence", None)
    assert pairs(log) == [("0", "22"), ("0", "31"), ("1", "22")]


def test_personalize(tmp_path):
    log, _ = read(
        tmp_path,
        "USER_ID,ITEM_ID,EVENT_TYPE,EVENT_VALUE,TIMESTAMP\n"
        "1,a,click,,900000000\n1,b,Purchase,1,900000001\n1,c,rating,1,900000002\n"
        "1,d,rating,5,900000003\n",
    )
    assert log.weight.tolist() == [1, 3, 0, 1]


SHOPIFY = """\
Name,Email,Financial Status,Paid at,Total,Created at,Lineitem quantity,Lineitem name,\
Lineitem price,Lineitem sku,Billing Name,Cancelled at,Id
#1001,a@example.com,paid,2024-03-02 10:00:00 -0500,30,2024-03-01 10:00:00 -0500,1,Mug,9.5,M1,A,,51
#1001,,,,,,1,Gift card,20.00,,,,
#1002,b@example.com,refunded,,9,2024-03-02 10:00:00 -0500,1,Mug,9.5,M1,B,,52
#1002,b@example.com,,,,2024-03-02 10:00:00 -0500,1,Jug,5,J1,,,
#1003,b@example.com,paid,,9,2024-03-03 10:00:00 -0500,1,Mug,9.5,M1,B,2024-03-04 10:00:00 -0500,53
#1003,b@example.com,,,,2024-03-03 10:00:00 -0500,1,Jug,5,J1,,,
#1004,,partially_refunded,,5,2024-03-01 16:00:00 +0100,1,Jug,5,J1,,,54
"""


def test_shopify(tmp_path):
    log, reading = read(tmp_path, SHOPIFY)
    assert events(log) == [
        (None, "J1", 1709305200, 1, 3),
        ("a@example.com", "M1", 1709305200, 0, 3),
        ("a@example.com", "Gift card", 1709305200, 0, 3),
    ]
    assert reading.skipped == {"cancelled or refunded": 4}
    assert catalogue(log)["M1"] == {"title": "Mug", "price": 9.5}


@pytest.mark.parametrize(
    ("header", "guest"),
    [
        (
            "Order Number,Order Status,Order Date,Email (Billing),Item #,SKU,Item Name,"
            "Quantity (- Refund),Item Cost",
            "",
        ),
        (
            "order_id,status,order_date,customer_id,item_id,item_sku,item_name,item_quantity,"
            "billing_email",
            "0",
        ),
    ],
)
def test_woocommerce(tmp_path, header, guest):
    log, reading = read(
        tmp_path,
        f"{header}\n7,Completed,2024-03-01 10:00,5,1,M1,Mug,1,9\n"
        "7,Completed,2024-03-01 10:00,5,2,J1,Jug,0,9\n8,wc-failed,2024-03-01 11:00,5,1,J1,Jug,1,9\n"
        f"9,Processing,2024-03-01 12:00,{guest},1,J1,Jug,1,9\n",
    )
    assert pairs(log) == [(None, "J1"), ("5", "M1")]
    assert reading.skipped == {"cancelled or refunded": 1, "zero quantity": 1}
    assert catalogue(log)["M1"]["title"] == "Mug"


def test_the_item_file_wins_and_its_own_items_come_last(tmp_path):
    items = save(
        tmp_path,
        "Products\n;ID;SKU;Name;Price;In stock?;Pack Size;Category\n"
        "0;1;m;Big mug;1.299,50;no;6;Home > Cups\n1;2;a;;;;;\n;;Total;;;;;\n",
        "items.csv",
    )
    log, reading = read(tmp_path, "user,item,title,price\n1,m,Mug,2\n1,z,Zip,3\n", items=items)
    assert list(catalogue(log).items()) == [
        (
            "m",
            {
                "title": "Big mug",
                "price": 1299.5,
                "available": False,
                "categories": ["Home", "Cups"],
            }
            | {"id": "1", "pack_size": "6"},
        ),
        ("z", {"title": "Zip", "price": 3, "available": False}),
        ("a", {"id": "2", "available": True}),
    ]
    assert (reading.items, reading.items_without_events, reading.titled_items) == (2, 1, 2)


def test_an_item_file_of_other_ids_is_refused(tmp_path):
    with pytest.raises(NextpickError, match="none of the log's items, such as '007'"):
        read(tmp_path, "user,item\n1,007\n", items=save(tmp_path, "item,title\n8,A\n", "i.csv"))


@pytest.mark.skipif("NEXTPICK_DATA" not in os.environ, reason="NEXTPICK_DATA is not set")
def test_online_retail():
    path = Path(os.environ["NEXTPICK_DATA"], "online-retail", "online_retail.csv.gz")
    log, reading = read_log([path], ReadOptions())
    assert (reading.events, reading.users, reading.items) == (528_862, 4335, 3930)
    assert reading.skipped == {"negative quantity": 10_624, "not a product": 2423}
    assert "ALARM CLOCK" in catalogue(log)["22727"]["title"]
