"""Columns, ids and weights; what is left out; and the store's events."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from nextpick.data.tables import write_table
from nextpick.errors import NextpickError
from nextpick_training.ingest import ReadOptions, print_reading, read_log
from nextpick_training.ingest.arrange import sort_order
from tests.support.logs import events, pairs, read, save

STORE_COLUMNS = dict.fromkeys(["user", "item", "time", "type", "order"], str)
STORE_COLUMNS |= {"value": float, "id": str}
LIVE = 1767225600.123


def stored(path, *rows):
    """Rows of user, item, seconds after `LIVE`, and id."""
    filled = [(u, i, f"2026-01-01T00:00:{s:02}.123Z", None, None, None, n) for u, i, s, n in rows]
    write_table(path, STORE_COLUMNS, filled)
    return path


@pytest.mark.parametrize("header", ["user_id,customer_id,item", "user,user,item"])
def test_two_user_columns_are_a_question(tmp_path, header):
    with pytest.raises(NextpickError, match=r"could each be the user.*--user-col"):
        read(tmp_path, f"{header}\n1,2,a\n")
    assert pairs(read(tmp_path, f"{header}\n1,2,a\n", user_col="2")[0]) == [("2", "a")]


def test_an_id_column_beats_its_name_column(tmp_path):
    log, _ = read(tmp_path, "customer,customer_id,product,product_id\nA,1,Mug,m\n")
    assert (pairs(log), log.catalogue) == ([("1", "m")], [{"title": "Mug"}])


def test_unknown_names_need_flags(tmp_path):
    content = "Bericht\nWas,Wer\n1,2\n"
    with pytest.raises(NextpickError, match=r"columns are Was, Wer.*--item-col"):
        read(tmp_path, content)
    with pytest.raises(NextpickError, match="no column 'Wo'"):
        read(tmp_path, content, user_col="Wo")
    assert pairs(read(tmp_path, content, user_col="wer", item_col="Was")[0]) == [("2", "1")]


@pytest.mark.parametrize(
    ("content", "clock", "weights"),
    [
        ("a,x\na,y\n", "none", [1, 1]),
        ("1   7\n 1  8\n", "none", [1, 1]),
        ("1,x,2024-01-01\n1,y,2024-01-02\n", "dates", [1, 1]),
        ("2024-01-01,1,x,view\n2024-01-02,1,y,buy\n", "dates", [1, 3]),
        ("1,x,1\n1,y,2\n", "sequence", [1, 1]),
        ("1,x,5\n1,y,1\n1,z,5\n", "none", [1, 0, 1]),
        ("1,x,1\n1,y,1000\n", "none", [1, 2]),
    ],
)
def test_without_a_header(tmp_path, content, clock, weights):
    log, _ = read(tmp_path, content)
    assert (log.clock, log.weight.tolist(), log.n_users) == (clock, weights, 1)


def test_a_first_line_of_words_may_be_data(tmp_path):
    with pytest.raises(NextpickError, match="--no-header"):
        read(tmp_path, "ann,tea\nbob,jam\n")
    assert len(read(tmp_path, "ann,tea\nbob,jam\n", header=False)[0]) == 2


@pytest.mark.parametrize("content", ["u_1,i_1\n1,2\n", ",0,1\n0,u1,i1\n", "0,u1,i1\n1,u2,i2\n"])
def test_unclear_places_are_a_question(tmp_path, content):
    with pytest.raises(NextpickError, match="--item-col"):
        read(tmp_path, content)


def test_tabs_may_come_without_quoting(tmp_path):
    log, reading = read(tmp_path, 'user\titem\n1\t"Best" mug\n2\t"5 nails\n3\tjug\n4\t\n')
    assert log.item_ids == ['"5 nails', '"Best" mug', "jug"]
    assert reading.files[0].rejected == {"no item": [5]}


def test_ids_stay_as_typed(tmp_path):
    odd = ["007", "-7", "+7", "7.5", "7.0", "1e2", "0x7", "2147483647", "99999999999", "a b/é"]
    ids = [*map(str, range(20)), *odd]
    log, _ = read(tmp_path, "user,item\n" + "".join(f"{i},{i}\n" for i in ids))
    assert pairs(log) == [(i, i) for i in sorted(ids)]


def test_equal_times_keep_orders_together_and_then_the_files_order(tmp_path):
    log, _ = read(tmp_path, "user,item,order\n1,z,9\n1,y,10\n1,x,9\n2,w,9\n")
    assert [(item, order) for _, item, _, order, _ in events(log)] == [
        ("z", 0),
        ("x", 0),
        ("y", 1),
        ("w", 2),
    ]


def test_refunds_are_skipped_and_dislikes_weigh_nothing(tmp_path):
    log, reading = read(tmp_path, "user,item,event\n1,a,Refund\n1,b,dislike\n1,c,add_to_cart\n")
    assert (log.item_ids, log.weight.tolist()) == (["b", "c"], [0, 2])
    assert reading.skipped == {"cancelled or refunded": 1}


def test_a_stray_rating_does_not_change_the_scale(tmp_path):
    assert read(tmp_path, "user,item,rating\n" + "1,a,4\n" * 200 + "1,b,55\n")[0].top_rating == 5


def test_an_unclear_decimal_mark_is_a_question(tmp_path):
    content = "user;item;quantity\n1;a;1.000\n"
    with pytest.raises(NextpickError, match=r"1\.000.*--decimal"):
        read(tmp_path, content)
    assert read(tmp_path, content, decimal="comma")[0].weight.tolist() == [2]


FAULTY = (
    'Title\n\nuser,item,quantity,note\n1,a,1,"two\nlines"\n\n1,,1,\n1,a\n1,a,many,\n'
    f"{'u' * 257},a,1,\n1,5.01235E+12,1,\n1,a,1,,x,y\n,a,1,\n"
)


def test_every_row_is_counted_and_rejected_ones_have_their_line(tmp_path):
    _, reading = read(tmp_path, FAULTY + "1,a,1,\n" * 200)
    [file] = reading.files
    assert file.rejected == {
        "no item": [7],
        "wrong number of cells or broken text": [8, 12],
        "unreadable value": [9],
        "user id over 256 characters": [10],
        "item id rounded by a spreadsheet": [11],
    }
    assert (file.rows, reading.events, sum(reading.skipped.values())) == (208, 201, 7)


def test_a_large_share_of_rejected_rows_stops_the_run(tmp_path):
    with pytest.raises(NextpickError, match=r"6 of 8 rows.*no item \(line 7\).*--max-rejected"):
        read(tmp_path, FAULTY)


def test_a_broken_json_line_is_rejected(tmp_path):
    _, reading = read(tmp_path, '{"user": 1, "item": 2}\n\n{"user": 1, "it\n{"user":1,"item":3}')
    assert (reading.events, reading.files[0].rejected) == (2, {"no item": [3]})


def test_the_report_has_no_paths_cells_or_markup(tmp_path):
    _, reading = read(tmp_path, "user,item,[/red]\nsecret,hidden,\nsecret,,\n")
    print_reading(reading, Console(file=(screen := io.StringIO())))
    assert "[/red]" in screen.getvalue()
    assert not any(w in reading.model_dump_json() for w in ("secret", "hidden", tmp_path.name))


def test_store_events_join_a_log_with_other_columns_and_another_clock(tmp_path):
    log_file = save(tmp_path, "who,what,step,rating\nann,a,2,5\nann,b,1,5\n")
    options = ReadOptions(user_col="who", item_col="what", time_col="step")
    log, _ = read_log([log_file], options, events=stored(tmp_path / "e.csv", ("ann", "c", 0, "1")))
    assert (log.clock, log.time.tolist()) == ("sequence", [1, 2, LIVE])
    assert [item for _, item in pairs(log)] == ["b", "a", "c"]


def test_a_stored_event_counts_once(tmp_path):
    old = [("ann", "a", 0, "1"), ("bob", "a", 0, "1"), ("visitor", "b", 1, "2")]
    new = [("ann", "a", 9, "1"), ("cy", "b", 1, "2"), ("ann", "a", 0, "3")]
    log, reading = read_log(
        [stored(tmp_path / "old.csv", *old)], events=stored(tmp_path / "new.parquet", *new)
    )
    assert pairs(log) == [("ann", "a"), ("ann", "a"), ("bob", "a"), ("cy", "b")]
    assert log.time.tolist() == [LIVE, LIVE, LIVE, LIVE + 1]
    assert reading.skipped == {"copy of a stored event": 2}


def test_a_strangers_id_column_means_nothing(tmp_path):
    assert len(read(tmp_path, "user,item,id\n1,a,7\n1,a,7\n")[0]) == 2


def test_an_erased_user_keeps_only_later_store_events(tmp_path):
    log_file = save(tmp_path, "user,item,time\nann,a,2030-01-01\nbob,b,2020-01-01\ncy,b,2020-01-01")
    live = stored(tmp_path / "e.csv", ("ann", "c", 0, "1"), ("ann", "d", 5, "2"))
    log, reading = read_log([log_file], events=live, erased={"ann": LIVE, "cy": 0, "gone": 1})
    assert (pairs(log), log.user_ids) == ([("ann", "d"), ("bob", "b")], ["ann", "bob"])
    assert reading.skipped == {"erased user": 3}


def test_an_empty_store_adds_nothing(tmp_path):
    log, _ = read_log([save(tmp_path, "user,item\n1,a\n")], events=stored(tmp_path / "e.csv"))
    assert (pairs(log), log.clock) == ([("1", "a")], "none")


AWKWARD = st.sampled_from(["NA", "1.0", " 7", "=1+1", "'=x", "-1", "a\r\nb", "\n", '"', "user"])
IDS = AWKWARD | st.text(st.characters(codec="utf-8"), min_size=1, max_size=6)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(IDS, IDS), min_size=1, max_size=8), st.sampled_from([".csv", ".parquet"]))
def test_our_own_exports_read_back_unchanged(tmp_path_factory, written, suffix):
    rows = [(user, item, 0, str(n)) for n, (user, item) in enumerate(written)]
    log, _ = read_log([stored(tmp_path_factory.mktemp("own") / f"events{suffix}", *rows)])
    assert sorted(pairs(log)) == sorted(written)


@pytest.mark.parametrize("seed", range(5))
def test_sort_order_is_lexsort(seed):
    random = np.random.default_rng(seed)
    user, order = random.integers(-1, 9, (2, 500), np.int32)
    user[0] = 2 ** (6 * seed + 6)
    time = random.choice([-2e9, 0, 1, 1.001, LIVE, LIVE + 0.001, 7e9], len(user))
    assert (sort_order(user, time, order) == np.lexsort((order, time, user))).all()
