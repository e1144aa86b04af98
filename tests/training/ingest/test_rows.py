"""Columns, ids and weights, and what is left out."""

import io

import numpy as np
import pytest
from rich.console import Console

from nextpick.errors import NextpickError
from nextpick_training.ingest import print_reading
from nextpick_training.ingest.arrange import sort_order
from tests.support.logs import events, pairs, read

LIVE = 1767225600.123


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


def test_a_stray_rating_does_not_change_the_scale(tmp_path):
    assert read(tmp_path, "user,item,rating\n" + "1,a,4\n" * 200 + "1,b,55\n")[0].top_rating == 5


def test_an_unclear_decimal_mark_is_a_question(tmp_path):
    content = "user;item;quantity\n1;a;1.000\n"
    with pytest.raises(NextpickError, match=r"1\.000.*--decimal"):
        read(tmp_path, content)
    assert read(tmp_path, content, decimal="comma")[0].weight.tolist() == [6]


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


def test_a_strangers_id_column_means_nothing(tmp_path):
    assert len(read(tmp_path, "user,item,id\n1,a,7\n1,a,7\n")[0]) == 2


@pytest.mark.parametrize("seed", range(5))
def test_sort_order_is_lexsort(seed):
    random = np.random.default_rng(seed)
    user, order = random.integers(-1, 9, (2, 500), np.int32)
    user[0] = 2 ** (6 * seed + 6)
    time = random.choice([-2e9, 0, 1, 1.001, LIVE, LIVE + 0.001, 7e9], len(user))
    assert (sort_order(user, time, order) == np.lexsort((order, time, user))).all()
