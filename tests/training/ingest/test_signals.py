"""A row means what the same live event does."""

import pytest
from pydantic import ValidationError

from nextpick.errors import NextpickError
from nextpick_training.ingest import ReadOptions
from tests.support.logs import events, pairs, read


def weights(log):
    return {item: weight for _, item, _, _, weight in events(log)}


def test_shown_is_not_seen_and_rejected_is_not_liked(tmp_path):
    kinds = ["impression", "impression", "Thumbs Down", "skip", "add_to_cart", "zapped"]
    rows = "".join(f"1,i{n},{kind}\n" for n, kind in enumerate(kinds))
    log, reading = read(tmp_path, "user,item,event\n" + rows)
    assert weights(log) == {"i2": 0, "i3": 0, "i4": 2, "i5": 1}
    assert (reading.events, reading.unliked_events) == (6, 4)
    assert {name: (t.events, t.weight) for name, t in reading.types.items()} == {
        "impression": (2, 0),
        "Thumbs Down": (1, 0),
        "skip": (1, 0),
        "add_to_cart": (1, 2),
        "zapped": (1, 1),
    }


def test_a_log_of_impressions_alone_is_explained(tmp_path):
    with pytest.raises(NextpickError, match="Every event is an impression"):
        read(tmp_path, "user,item,event\n1,a,shown\n")


def test_a_shop_weighs_its_own_types(tmp_path):
    rows = "1,a,Quote asked\n1,b,teaser\n1,c,view\n1,c,retoure\n1,d,view\n"
    rules = ["quote_asked=2.5", "teaser=impression", "Retoure=refund", "view=0.5"]
    log, reading = read(tmp_path, "user,item,event\n" + rows, weight=rules)
    assert weights(log) == {"a": 2.5, "c": 0, "d": 0.5}
    assert (reading.types["Quote asked"].weight, log.custom_weights["retoure"]) == (2.5, "refund")


@pytest.mark.parametrize("rule", ["quote", "=2", "quote=-1", "quote=nan", "quote=lots"])
def test_a_bad_weight_is_refused(rule):
    with pytest.raises(ValidationError, match="TYPE=WEIGHT"):
        ReadOptions(weight=[rule])


def test_a_return_undoes_a_purchase_unless_it_is_of_a_part(tmp_path):
    lines = [(1, "all", 4), (1, "part", 12), (1, "again", 1), (2, "all", -4), (2, "part", -1)]
    lines += [(2, "again", -1), (3, "again", 1)]
    rows = "".join(f"ann,{item},o{day},{n},2024-03-0{day}\n" for day, item, n in reversed(lines))
    log, reading = read(tmp_path, "user,item,order,quantity,date\n" + rows)
    assert sorted((item, weight > 0) for _, item, _, _, weight in events(log)) == [
        *(("again", False), ("again", True), ("all", False), ("part", True))
    ]
    assert reading.skipped == {"negative quantity": 3}


def test_a_vote_against_is_kept_as_no_liking(tmp_path):
    log, reading = read(tmp_path, "user,item,value\n1,a,1\n1,b,-1\n1,c,0\n")
    assert (weights(log), reading.unliked_events) == ({"a": 1, "b": 0, "c": 0}, 2)


@pytest.mark.parametrize(("kind", "low"), [("rating", 0), ("amount", 1)])
def test_the_kind_of_value_can_be_named(tmp_path, kind, low):
    log, _ = read(tmp_path, "user,item,x\n1,a,1\n1,b,5\n", value_col="x", value_kind=kind)
    assert weights(log)["a"] == low


def test_the_scale_can_be_named(tmp_path):
    text = "user,item,rating\n1,a,4\n"
    assert [weights(read(tmp_path, text, top_rating=top)[0])["a"] for top in (None, 10)] == [1, 0]


def test_placeholders_are_no_order_and_no_item(tmp_path):
    rows = "1,a,(not set)\n1,b,(not set)\n1,c,T1\n1,(not set),\n1,undefined,\n"
    log, reading = read(tmp_path, "user,item,transaction_id\n" + rows)
    assert (weights(log), reading.orders) == ({"a": 1, "b": 1, "c": 3}, 1)
    assert reading.skipped == {"about no item": 2}


@pytest.mark.parametrize("time", ["2099-01-01", "4102444800", "1970-01-01 00:00:00"])
def test_a_misdated_row_is_named_and_changes_nothing(tmp_path, time):
    text = "user,item,time\n1,a,2024-03-01\n2,b,2024-03-02\n"
    log, reading = read(tmp_path, f"{text}3,c,{time}\n")
    assert events(log) == events(read(tmp_path, text)[0])
    assert list(reading.files[0].rejected.values()) == [[4]]


def test_rows_with_no_user_go_by_their_session(tmp_path):
    rows = "7,,a\n7,undefined,b\n8,7,c\nx-1,,d\n"
    log, _ = read(tmp_path, "session_id,user_id,item_id\n" + rows)
    assert pairs(log) == [("7", "c"), ("session:7", "a"), ("session:7", "b"), ("x-1", "d")]


def test_a_row_that_was_not_clicked_is_an_impression(tmp_path):
    log, reading = read(tmp_path, "user,item,clicked\n1,a,0\n1,b,1\n1,c,0\n")
    assert (weights(log), reading.unliked_events) == ({"b": 1}, 2)
