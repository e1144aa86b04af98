"""Times in every spelling give the same seconds, or a question."""

import json

import pytest

from nextpick.errors import NextpickError
from nextpick_training.ingest import read_log
from tests.support.logs import read, save
from tests.support.processes import nextpick

NOON = 1710419400  # 2024-03-14 12:30 UTC
MIDNIGHT = NOON - 45000


def log_at(*times):
    return "user\titem\ttime\n" + "".join(f"u{n}\ti\t{time}\n" for n, time in enumerate(times))


@pytest.mark.parametrize(
    "cell",
    [
        *(f"{NOON}{zeros}" for zeros in ("", ".0", ",0", "000", "000000", "000000000")),
        "2024-03-14 12:30:00",
        " 2024-03-14 12:30 ",
        "2024-03-14T12:30:00.000Z",
        "2024-03-14T18:00:00+05:30",
        "2024-03-14 07:30:00 -0500",
        "2024-03-14 12:30:00 UTC",
        "2024-03-14 12:30:00 +0000 UTC",
        "2024-03-14 20:30:00 +0800 CST",
        "2024-03-14 09:30:00.000000123 -0300 -03 m=+0.001",
        "Thu Mar 14 2024 13:30:00 GMT+0100 (Central European Standard Time)",
        "Thu Mar 14 05:30:00 -0700 2024",
        "14/Mar/2024:13:30:00 +0100",
        "2024/03/14 12:30",
        "14/03/2024 12:30",
        "14.03.24 12:30:00",
        "3/14/2024 12:30 PM",
        "3/14/24 12:30",
        "14 Mar 2024 12:30",
        "March 14, 2024 12:30 pm",
        "Thu, 14 Mar 2024 12:30:00 GMT",
        "20240314123000",
        "202403141230",
        "45365.5208333333",
    ],
)
def test_spellings_alone_and_among_others(tmp_path, cell):
    log, reading = read(tmp_path, log_at(cell))
    assert (log.time.tolist(), reading.first) == ([NOON], "2024-03-14T12:30:00+00:00")
    assert read(tmp_path, log_at(NOON, NOON, cell))[0].time.tolist() == [NOON] * 3


@pytest.mark.parametrize("cell", ["2024-03-14", "20240314", "45365", "14-Mar-24"])
def test_days(tmp_path, cell):
    assert read(tmp_path, log_at(cell))[0].time.tolist() == [MIDNIGHT]


def test_date_and_time_of_day_in_two_columns(tmp_path):
    log, _ = read(tmp_path, "user,item,Date,Time\na,b,14/03/2024,12:30:00\n")
    assert log.time.tolist() == [NOON]


def test_dates_under_an_unknown_name(tmp_path):
    assert read(tmp_path, "user,item,Datum\na,b,14.03.2024\n")[0].time.tolist() == [MIDNIGHT]


@pytest.mark.parametrize(("last", "first"), [("13/04", "2024-02-01"), ("04/13", "2024-01-02")])
def test_the_whole_column_decides_the_date_order(tmp_path, last, first):
    _, reading = read(tmp_path, log_at(*["01/02/2024"] * 3000, f"{last}/2024"))
    assert reading.first.startswith(first)


def test_another_file_decides_the_date_order(tmp_path):
    save(tmp_path, log_at("01/02/2024"), "a.csv")
    save(tmp_path, log_at("04/13/2024"), "b.csv")
    assert read_log([tmp_path])[1].first.startswith("2024-01-02")


@pytest.mark.parametrize("times", [("01/02/2024", "03/03/2024"), ("13/02/2024", "02/14/2024")])
def test_an_unsettled_date_order_is_a_question(tmp_path, times):
    with pytest.raises(NextpickError, match=r"line 2: .*/02/2024.*--date-order"):
        read(tmp_path, log_at(*times))
    _, reading = read(tmp_path, log_at(*times), date_order="day-first")
    assert reading.first.startswith("2024-02")


def test_impossible_dates_are_rejected(tmp_path):
    cells = ["2024-03-14"] * 5 + ["2024-02-30", "", "0", "infinity", "0001-01-01", "soon"]
    _, reading = read(tmp_path, log_at(*cells), max_rejected=1)
    assert reading.files[0].rejected == {"no readable time": [7, 8, 9, 10, 11, 12]}


def test_a_column_of_words_is_no_time(tmp_path):
    with pytest.raises(NextpickError, match=r"'soon' is not a date.*--time-col"):
        read(tmp_path, log_at("soon"))
    assert read(tmp_path, log_at("soon"), time_col="none")[0].clock == "none"


def test_files_with_different_clocks_are_refused(tmp_path):
    save(tmp_path, log_at(NOON), "a.csv")
    save(tmp_path, log_at(3), "b.csv")
    with pytest.raises(NextpickError, match=r"a.csv has dates, b.csv has sequence"):
        read_log([tmp_path])


def test_inspect_prints_the_same_in_any_time_zone(tmp_path):
    path = save(tmp_path, log_at("2024-03-14T12:30:00.000", "2024-03-14 12:30:00 -0100"))
    answer = json.loads(nextpick("inspect", path, "--json", TZ="Pacific/Auckland").stdout)
    assert (answer["first"], answer["last"]) == (
        "2024-03-14T12:30:00+00:00",
        "2024-03-14T13:30:00+00:00",
    )
    assert [answer[key] for key in ("events", "users", "items", "skipped")] == [2, 2, 1, {}]
