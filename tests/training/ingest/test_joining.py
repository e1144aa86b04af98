"""A shop's logs beside the store's events: copies, owners, and items that nobody vouches for."""

import os
import time
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.data.events import NO_ID, is_user
from nextpick.data.owners import Merge, Owners
from nextpick.data.tables import write_table
from nextpick_training.ingest import ReadOptions, Stored, read_log
from tests.support.logs import events, pairs, save

COLUMNS = dict.fromkeys(["user", "item", "time", "type", "order"], str) | {
    "value": float,
    "id": str,
}
LIVE, HOUR = 1767225600.125, 3600
KNOWN = {item: {} for item in "abcd"}


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat("T", "milliseconds")


def archive(path, *rows):
    """Rows of user, item, seconds after `LIVE` and id, then any type and order."""
    padded = ((*row, None, None)[:6] for row in rows)
    filled = [(u, i, iso(LIVE + s), kind, order, None, n) for u, i, s, n, kind, order in padded]
    write_table(path, COLUMNS, filled)
    return path


def read(folder, log, *live, erased=None, merges=(), items=KNOWN, **options):
    stored = Stored(archive(folder / "live.csv", *live), Owners(erased or {}, merges), items)
    return read_log([save(folder, log)], ReadOptions(**options), stored)


def test_store_events_join_a_log_with_other_columns_and_another_clock(tmp_path):
    text, flags = "who,what,step,rating\nann,a,2,5\nann,b,1,5\n", {"time_col": "step"}
    log, _ = read(tmp_path, text, ("ann", "c", 0, "1"), user_col="who", item_col="what", **flags)
    assert (log.clock, log.time.tolist()) == ("sequence", [1, 2, LIVE])
    assert [item for _, item in pairs(log)] == ["b", "a", "c"]


def test_an_empty_store_adds_nothing(tmp_path):
    log, _ = read(tmp_path, "user,item\n1,a\n")
    assert (pairs(log), log.clock) == ([("1", "a")], "none")


def test_a_stored_event_counts_once(tmp_path):
    old = [("ann", "a", 0, "1"), ("bob", "a", 0, "1"), ("visitor", "b", 1, "2")]
    new = [("ann", "a", 9, "1"), ("cy", "b", 1, "2"), ("ann", "a", 0, "3")]
    stored = Stored(archive(tmp_path / "new.parquet", *new), items=KNOWN)
    log, reading = read_log([archive(tmp_path / "old.csv", *old)], stored=stored)
    assert pairs(log) == [("ann", "a"), ("ann", "a"), ("bob", "a"), ("cy", "b")]
    assert log.time.tolist() == [LIVE, LIVE, LIVE, LIVE + 1]
    assert reading.skipped == {"copy of a stored event": 2}


@pytest.mark.parametrize(
    ("logged", "live", "weights"),
    [
        ([(9 * HOUR, "", "o1")], [(0, "purchase", "o1")], [3]),
        ([(40, "", "o1")], [(0, "purchase", None)], [3]),
        ([(40, "", "")], [(0, "purchase", "o1")], [3]),
        ([(0, "", "o1")], [(-20, "view", None), (1, "Order Completed", None)], [1, 3]),
        ([(5, "view", ""), (6, "view", "")], [(0, "click", None), (1, None, None)], [1, 1]),
        ([(0, "view", "")], [(1, "view", None), (2, "view", None)], [1, 1]),
        ([(0, "", "o1")], [(1, "purchase", "o2")], [3, 3]),
        ([(0, "view", "")], [(1, "purchase", None)], [1, 3]),
        ([(0, "purchase", "")], [(HOUR, "purchase", None)], [3, 3]),
        ([(0, "", "o1")], [(HOUR, "purchase", None)], [3, 3]),
        ([(0, "", "o1")], [(HOUR, "refund", "o1")], [0, 0]),
    ],
)
def test_an_event_that_was_also_sent_live_counts_once(tmp_path, logged, live, weights):
    rows = "".join(f"ann,a,{iso(LIVE + at)},{kind},{order}\n" for at, kind, order in logged)
    sent = [("ann", "a", at, f"e{at}", kind, order) for at, kind, order in live]
    log, _ = read(tmp_path, f"user,item,time,type,order\n{rows}zed,b,{iso(LIVE)},view,o9\n", *sent)
    own = [event for event in events(log) if event[0] == "ann"]
    assert [event[4] for event in own] == weights
    assert {LIVE + at for at, _, _ in live} <= {event[2] for event in own}


def test_what_an_erased_user_does_later_is_a_new_history(tmp_path):
    rows = [("ann", "a", -HOUR), ("ann", "b", 60), ("bob", "b", -HOUR)]
    text = "user,item,time\n" + "".join(f"{u},{i},{iso(LIVE + s)[:19]}\n" for u, i, s in rows)
    live = ("ann", "c", 0, "1"), ("ann", "d", 900, "2")
    log, reading = read(tmp_path, text, *live, erased={"ann": [LIVE], "gone": [1]})
    assert pairs(log) == [("ann", "b"), ("ann", "d"), ("bob", "b")]
    assert reading.skipped == {"erased user": 2}


def test_an_erasure_covers_rows_with_no_date(tmp_path):
    log, _ = read(tmp_path, "user,item,sequence\nann,a,1\nbob,b,1\n", erased={"ann": [0]})
    assert log.user_ids == ["bob"]


@pytest.mark.parametrize(("offset", "users"), [("", ["bob"]), ("Z", ["ann", "bob"])])
def test_an_erasure_covers_local_times_ahead_of_utc(tmp_path, offset, users):
    now = time.time()
    ahead = iso(now + 8 * HOUR)[:19]
    text = f"user,item,time\nann,a,{ahead}{offset}\nbob,b,2024-01-01 10:00{offset}\n"
    log, reading = read(tmp_path, text, erased={"ann": [now]})
    assert (log.user_ids, reading.local_time) == (users, not offset)


def test_a_clock_shows_its_lead_by_when_the_file_was_saved(tmp_path):
    path = save(tmp_path, f"user,item,time\nann,a,{iso(LIVE + HOUR)[:19]}\nbob,b,2024-01-01\n")
    os.utime(path, (LIVE - HOUR, LIVE - HOUR))
    assert read_log([path], stored=Stored(owners=Owners({"ann": [LIVE]})))[0].user_ids == ["bob"]


def test_a_visitors_rows_in_the_shops_log_go_to_their_account(tmp_path):
    rows = [("cookie", "a", -9), ("cookie", "b", 9), ("phone", "c", -9)]
    text = "user,item,time\n" + "".join(f"{u},{i},{iso(LIVE + s)}\n" for u, i, s in rows)
    merges = Merge("ann", "cookie", LIVE), Merge("bob", "phone", LIVE)
    log, _ = read(tmp_path, text, merges=merges, erased={"bob": [LIVE + 5]})
    assert pairs(log) == [("ann", "a"), ("cookie", "b")]


def test_an_id_that_only_live_events_know_needs_several_users(tmp_path):
    live = [("bot", "junk", k, f"e{k}") for k in range(60)]
    live += [(f"u{k}", "shown", 0, "1", "impression") for k in range(9)]
    live += [(f"u{k}", "hit", 0, "2") for k in range(3)] + [("u0", "put", 0, "3")]
    log, reading = read(tmp_path, "user,item\n1,a\n", *live, ("u0", "a", 0, "4"), items={"put": {}})
    assert (log.item_ids, sum(reading.skipped.values())) == (["a", "hit", "put"], 69)


def test_a_placeholder_in_an_archive_is_nobody(tmp_path):
    live = (
        ("guest", "a", 0, "1"),
        ("undefined", "b", 0, "2", None, "o1"),
        (None, "c", 0, "3", None, "o1"),
    )
    log, _ = read(tmp_path, "user,item\n1,a\n", *live)
    assert pairs(log) == [(None, "b"), (None, "c"), ("1", "a")]


AWKWARD = st.sampled_from(["1.0", " 7", "=1+1", "'=x", "-1", "a\r\nb", "\n", '"', "user"])
IDS = (AWKWARD | st.text(st.characters(codec="utf-8"), min_size=1, max_size=6)).filter(
    lambda name: is_user(name) and name not in NO_ID
)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(IDS, IDS), min_size=1, max_size=8), st.sampled_from([".csv", ".parquet"]))
def test_our_own_exports_read_back_unchanged(tmp_path_factory, written, suffix):
    rows = [(user, item, 0, str(n)) for n, (user, item) in enumerate(written)]
    path = archive(tmp_path_factory.mktemp("own") / f"events{suffix}", *rows)
    log, _ = read_log([path], stored=Stored(items={item: {} for _, item in written}))
    assert sorted(pairs(log)) == sorted(written)
