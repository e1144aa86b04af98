"""Exports that are easy to misread without a word."""

import pytest

from nextpick.errors import NextpickError
from tests.support.logs import catalogue, events, pairs, read, save


def weights(log):
    return [event[4] for event in events(log)]


@pytest.mark.parametrize(
    ("status", "kept"),
    [
        *((text, False) for text in ("Order Cancelled", "Fully refunded", "payment_failed")),
        *((text, True) for text in ("Refund rejected", "partially_refunded", "Not cancelled")),
    ],
)
def test_statuses_are_read_whole(tmp_path, status, kept):
    log, _ = read(tmp_path, f"user,item,status\n1,a,paid\n1,b,{status}\n")
    assert len(log) == 1 + kept


def test_longer_event_types(tmp_path):
    kinds = ["Product Viewed", "Product Added", "Order Completed", "unlike", "Order Refunded"]
    log, reading = read(tmp_path, "user,item,event\n" + "".join(f"1,{k},{k}\n" for k in kinds))
    assert (weights(log), reading.unliked_events) == ([1, 2, 3, 0, 0], 2)


@pytest.mark.parametrize(("name", "last"), [("value", [3]), ("rating", [3]), ("quantity", [])])
def test_a_typed_event_with_0_has_no_value(tmp_path, name, last):
    log, _ = read(tmp_path, f"user,item,event,{name}\n1,a,view,0\n1,b,purchase,0\n")
    assert weights(log) == [1, *last]


@pytest.mark.parametrize(
    ("content", "weight"),
    [
        ("order_id,sku,weight\n1,a,1000\n", 3),
        ("user,item,label\n1,a,Homepage\n", 1),
        ("userID,artistID,weight\n1,a,1000\n", 2),
    ],
)
def test_a_vague_name_is_not_always_the_value(tmp_path, content, weight):
    assert weights(read(tmp_path, content)[0]) == [weight]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("date_of_birth,viewed_at", "1980-01-01,1710374400"),
        ("date,time", "2024-03-14,35"),
        ("timestamp_ms,barcode", "1710374400000,5012345678900"),
        ("Purchased on,signup_date", "14 Mar 2024,2020-01-01"),
    ],
)
def test_the_time_is_the_events_own(tmp_path, header, cells):
    _, reading = read(tmp_path, f"user,item,{header}\n1,a,{cells}\n")
    assert reading.first == "2024-03-14T00:00:00+00:00"


def test_a_likely_user_column_is_a_question(tmp_path):
    content = "Order ID,CustomerName,sku\n1,7,a\n"
    with pytest.raises(NextpickError, match="is 'CustomerName' the user"):
        read(tmp_path, content)
    assert pairs(read(tmp_path, content, user_col="none")[0]) == [(None, "a")]
    with pytest.raises(NextpickError, match="could each be the user"):
        read(tmp_path, "customer_id,customer_unique_id,sku\n1,7,a\n")


def test_placeholders_are_no_user_and_no_cancellation(tmp_path):
    lines = "order,user,item,cancelled_at\n1,Guest,a,0000-00-00 00:00:00\n2,(not set),b,NaT\n"
    assert pairs(read(tmp_path, lines)[0]) == [(None, "a"), (None, "b")]


def test_a_json_list_is_no_id(tmp_path):
    with pytest.raises(NextpickError, match="a list or an object for its item"):
        read(tmp_path, '{"user": 1, "item": ["a", "b"]}\n' * 2, "log.jsonl")


def test_value_kind_needs_its_column(tmp_path):
    with pytest.raises(NextpickError, match="--value-col"):
        read(tmp_path, "user,item,score\n1,a,5\n", value_kind="rating")


def test_an_item_file_that_went_through_a_spreadsheet_and_pandas(tmp_path):
    rows = (
        "id,product,categories,availability\n123,Mug,\"['Tea', 'Gifts']\",out of stock\n7,Jug,,\n"
    )
    log, _ = read(tmp_path, "user,item\n1,00123\n1,7\n", items=save(tmp_path, rows, "items.csv"))
    mug = {"title": "Mug", "categories": ["Tea", "Gifts"], "available": False}
    assert catalogue(log) == {"00123": mug, "7": {"title": "Jug", "available": True}}


def test_shopify_variants_share_their_products_description(tmp_path):
    rows = "Handle,Title,Variant SKU,Image Src,Status\nmug,Mug,S,,archived\nmug,,L,,\n"
    items = save(tmp_path, rows + "mug,,,b.jpg,\n" * 2, "items.csv")
    large = catalogue(read(tmp_path, "user,item\n1,S\n1,L\n", items=items)[0])["L"]
    assert (large["title"], large["available"]) == ("Mug", False)
