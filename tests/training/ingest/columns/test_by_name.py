"""A header is known by its words, and checked against what its columns hold."""

import json

import pytest

from nextpick.errors import NextpickError
from tests.support.logs import events, pairs, read

DAY = 1714521600  # 2024-05-01


def chosen(folder, **cells):
    """The column of each role, in a log of two rows. A cell is the same in both, or a pair."""
    rows = zip(*(c if isinstance(c, tuple) else (c, c) for c in cells.values()), strict=True)
    _, reading = read(folder, "\n".join(map(";".join, [cells, *rows])))
    return {role: choice.column for role, choice in reading.files[0].columns.items()}


@pytest.mark.parametrize(
    ("role", "name", "cell"),
    [
        *(("user", n, "7") for n in ("Card_member_number", "id_customer", "CustomerKey")),
        *(
            ("user", n, "7")
            for n in ("dimUserID", "User ID (hashed)", "buyer-email", "anonymousId")
        ),
        *(("item", n, "7") for n in ("viewed_product_id", "Listing #", "Item Purchased")),
        *(("item", n, "7") for n in ("productDescription", "line_item_sku", "recipeId")),
        *(("order", n, "7") for n in ("web-order-id", "Receipt No.", "id_order")),
        *(("value", n, "4") for n in ("user_rating", "Qty Ordered", "order_quantity")),
        *(("type", n, "view") for n in ("activity_type", "userAction", "Behaviour")),
        *(("time", n, "2024-05-01") for n in ("Sold On", "view_timestamp", "Time (UTC)")),
    ],
)
def test_a_name_is_known_by_its_words(tmp_path, role, name, cell):
    others = {other: "x" for other in ("user", "item") if other != role}
    assert chosen(tmp_path, **others, **{name: cell})[role] == name


MISLEADING = """user_agent customer_name customer_type seller_user_id is_member item_count
    order_item_id parent_product_id previous_article_id sort_order click_order order_total
    order_value device_type page_title avg_rating product_rating stock_quantity review_count
    supplier_price cost_price purchase_price item_cost score session_length"""


@pytest.mark.parametrize("name", MISLEADING.split())
def test_a_word_that_misleads(tmp_path, name):
    found = chosen(tmp_path, **{name: "3", "session": "s", "product_name": "Mug"})
    assert found == {"user": "session", "item": "product_name"}


def test_qualified_names_keep_their_own_roles(tmp_path):
    cells = {"product_category": "Tea", "item_price": "3", "order_status": "paid"}
    cells |= {"user_rating": ("5", "1"), "ship_date": "2024-05-09", "Date of sale": "2024-05-01"}
    assert chosen(tmp_path, **cells, shop_visit="x", web_user_id="u", click_item_id="i") == {
        "user": "web_user_id",
        "item": "click_item_id",
        "time": "Date of sale",
        "value": "user_rating",
        "status": "order_status",
        "categories": "product_category",
        "price": "item_price",
    }
    log, _ = read(tmp_path, "user,item,user_rating\n1,a,5\n1,b,1\n")
    assert log.weight.tolist() == [1, 0]


def test_two_qualified_names_are_a_question(tmp_path):
    with pytest.raises(NextpickError, match="could each be the item"):
        chosen(tmp_path, user="u", source_item_id="a", target_item_id="b")
    with pytest.raises(NextpickError, match="clearly the events' date"):
        chosen(tmp_path, user="u", item="a", paid="2024-05-01", ship_date="2024-05-02")


@pytest.mark.parametrize("sku", ["", "NULL", ("", "k")])
def test_an_empty_or_patchy_column_is_no_rival(tmp_path, sku):
    found = chosen(tmp_path, user_id="", email="a@b.c", sku=sku, product_id="7")
    assert found == {"user": "email", "item": "product_id"}


def test_an_empty_column_is_named(tmp_path):
    with pytest.raises(NextpickError, match="'sku' is empty"):
        chosen(tmp_path, user="u", sku="")


@pytest.mark.parametrize("form", ["csv", "mixed line ends", "json"])
def test_a_column_may_start_far_down(tmp_path, form):
    header, rows = ["session", "user", "item", "plays"], [["s", "NA", "a", "0"]] * 300
    rows = [*rows, ["t", "ann", "b", "1"]]
    text = "\n".join(map(",".join, [header, *rows]))
    if form == "json":
        text = json.dumps([dict(zip(header, row, strict=True)) for row in rows])
    log, _ = read(tmp_path, text.replace("\n", "\r\n", 5 * (form == "mixed line ends")))
    assert set(events(log)) == {("s", "a", 0, -1, 0), ("ann", "b", 0, -1, 1)}


@pytest.mark.parametrize("values", [("0", "0.0"), ("4100200", "4100377"), ("red", "blue")])
def test_zeros_ids_and_words_are_no_value(tmp_path, values):
    assert "value" not in chosen(tmp_path, user="u", item=("a", "b"), value=values)


@pytest.mark.parametrize("name", ["sessionId", "anonymous_id", "domain_userid", "ga_client_id"])
def test_rows_with_no_user_go_by_their_visitor(tmp_path, name):
    log, _ = read(tmp_path, f"{name},user_id,item\nv1,,a\nv2,ann,b\n")
    assert pairs(log) == [("ann", "b"), ("v1", "a")]


def test_a_browser_outlasts_its_session_but_a_till_is_nobody(tmp_path):
    cells = {"session_id": "s", "device_id": "d", "item": "a"}
    assert chosen(tmp_path, **cells, user="u")["visitor"] == "device_id"
    assert chosen(tmp_path, **cells)["user"] == "device_id"
    assert "user" not in chosen(tmp_path, receipt_id="1", device_id="d", item="a")


@pytest.mark.parametrize("name", ["is_click", "Clicked", "liked", "label"])
@pytest.mark.parametrize(("no", "yes"), [("0", "1"), ("FALSE", "TRUE")])
def test_a_flag_tells_clicks_from_impressions(tmp_path, name, no, yes):
    log, reading = read(tmp_path, f"user,item,{name}\n1,a,{no}\n1,b,{yes}\n")
    assert (pairs(log), reading.files[0].columns["clicked"].column) == ([("1", "b")], name)


def test_a_clicked_impression_is_a_click(tmp_path):
    log, _ = read(tmp_path, "user,item,event,clicked\n1,a,shown,0\n1,b,shown,1\n1,c,cart,1\n")
    assert events(log) == [("1", "b", 0, -1, 1), ("1", "c", 0, -1, 2)]


@pytest.mark.parametrize(
    ("name", "against", "pro"),
    [("liked", -1, 1), ("score", -1.0, 1.0), ("vote", "down", "up"), ("clicks", 0, 1)],
)
def test_a_vote_against_is_no_liking(tmp_path, name, against, pro):
    log, _ = read(tmp_path, f"user,item,{name}\n1,a,{against}\n1,b,{pro}\n")
    assert (log.weight > 0).tolist() == [False, True]


def test_what_is_no_click_flag(tmp_path):
    assert "clicked" not in chosen(tmp_path, user="u", item="a", rating="4", liked=("0", "1"))
    assert chosen(tmp_path, user="u", item="a", label=("0", "4"))["value"] == "label"


def test_a_day_and_its_hour(tmp_path):
    log, _ = read(tmp_path, "user,item,Order Time,Order Date\n1,a,01:00,2024-05-01\n")
    assert log.time.tolist() == [DAY + 3600]


def test_only_flags_that_could_help_are_suggested(tmp_path):
    with pytest.raises(NextpickError, match=r"--item-col\.$"):
        read(tmp_path, "wer,was,wann\n1,2,2024-05-01\n")
