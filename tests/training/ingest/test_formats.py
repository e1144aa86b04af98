"""However a log is saved, it gives the same table."""

import csv
import gzip
import io
import json
from datetime import datetime

import duckdb
import pytest

from nextpick.errors import NextpickError
from nextpick_training.ingest import ReadOptions, read_log
from tests.support.logs import catalogue, events, pairs, read, save, save_workbook

HEADER = ["Invoice", "Stock Code", "Description", "Quantity", "Date", "Price", "Customer ID"]
ROWS = [
    ["1001", "00123", "Café mug, blue", "1", "2024-03-01 08:26:00", "2.55", "17850"],
    ["1001", "123", "Lantern", "10", "2024-03-01 08:26:00", "3.5", "17850"],
    ["1002", "123", "Lantern", "1", "2024-03-14 18:00:00", "3.5", ""],
    ["1003", "00123", "Café mug, blue", "-1", "2024-04-20 09:30:00", "2.55", "17850"],
    ["1004", "123", "damaged", "1", "2024-05-05 00:00:00", "9", "12583"],
]
EVENTS = [
    (None, "123", 1710439200, 1, 3.0),
    ("12583", "123", 1714867200, 2, 3.0),
    ("17850", "00123", 1709281560, 0, 0.0),  # It was returned.
    ("17850", "123", 1709281560, 0, 4.0),
]
CATALOGUE = {
    "00123": {"title": "Café mug, blue", "price": 2.55},
    "123": {"title": "Lantern", "price": 3.5},
}


def table(rows=ROWS, header=HEADER, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return text.getvalue()


def changed(place, change):
    return [[*row[:place], change(row[place]), *row[place + 1 :]] for row in ROWS]


def assert_same(log, reading):
    assert (events(log), catalogue(log), log.clock) == (EVENTS, CATALOGUE, "dates")
    assert reading.skipped["negative quantity"] == 1
    assert not any(file.rejected for file in reading.files)
    assert reading.events + sum(reading.skipped.values()) == sum(f.rows for f in reading.files)


SAVED = {
    "plain": table(),
    "tabs": table(delimiter="\t"),
    "bars": table(delimiter="|"),
    "spaces": table(delimiter=" "),
    "colons": "\n".join("::".join(row) for row in [HEADER, *ROWS]),
    "decimal commas": table(changed(5, lambda p: p.replace(".", ",")), delimiter=";"),
    "currency": table(changed(5, "£{}".format)),
    "negatives in brackets": table(changed(3, lambda n: n.replace("-1", "(1)"))),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "gzip": gzip.compress(table().encode()),
    "byte-order mark": table().encode("utf-8-sig"),
    "windows-1252": table(lineterminator="\r\n").encode("cp1252"),
    "utf-16": table(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "mixed line ends": table().replace("\n", "\r\n", 2),
    "title": "Sales by date, 2024\n\n" + table(),
    "padded title": "Sales,,,,,,\n,,,,,,\n" + table(),
    "separator line": "sep=;\n" + table(delimiter=";"),
    "blank rows": table([[], ROWS[0], [""] * 7, *ROWS[1:], ["  "], []]),
    "stray spaces": table([[f" {cell} " for cell in row] for row in ROWS]),
    "upper case": table(header=[name.upper().replace(" ", "_") for name in HEADER]),
    "index column": table([[n, *row] for n, row in enumerate(ROWS)], ["", *HEADER]),
    "trailing separator": table([[*row, ""] for row in ROWS]),
    "reversed columns": table([row[::-1] for row in ROWS], HEADER[::-1]),
    "pasted together": table([*ROWS[:2], HEADER, *ROWS[2:]]),
    "ids as floats": table(changed(6, lambda user: user and f"{user}.0")),
    "NA for no user": table(changed(6, lambda user: user or "NA")),
    "NULL for no user": table(changed(6, lambda user: user or "NULL")),
    "json lines": "\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in ROWS),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms(tmp_path, form):
    assert_same(*read(tmp_path, SAVED[form]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("array", [True, False])
def test_indented_json_under_any_name(tmp_path, array, encoding):
    objects = [json.dumps(dict(zip(HEADER, row, strict=True)), indent=1) for row in ROWS]
    text = f"[\n{','.join(objects)}\n]" if array else "\n".join(objects)
    assert_same(*read(tmp_path, text.encode(encoding), "log"))


def test_a_name_or_a_brace_does_not_make_json(tmp_path):
    assert_same(*read(tmp_path, table(), "log.json"))
    assert pairs(read(tmp_path, "{A1-B2},7\n")[0]) == [("{A1-B2}", "7")]


def test_parquet_with_typed_columns(tmp_path):
    source = duckdb.read_csv(str(save(tmp_path, table())), dtype={"Customer ID": "DOUBLE"})
    source.write_parquet(str(tmp_path / "log.parquet"))
    assert_same(*read_log([tmp_path / "log.parquet"]))


def test_workbook_with_notes_a_title_and_two_sheets(tmp_path):
    rows = [
        [int(a), b, c, int(d), datetime.fromisoformat(e), float(f), int(g) if g else None]
        for a, b, c, d, e, f, g in ROWS
    ]
    sheets = {"Notes": [["Exported", 2024]], "Empty": []}
    sheets |= {"March": [["Sales"], [], HEADER, *rows[:3]], "Later": [HEADER, *rows[3:]]}
    log, reading = read_log([save_workbook(tmp_path / "log.xlsx", **sheets)])
    assert_same(log, reading)
    assert [f.name for f in reading.files] == ["log.xlsx, sheet March", "log.xlsx, sheet Later"]


def test_a_folder_with_columns_in_differing_order(tmp_path):
    first = save(tmp_path, table(ROWS[:2]), "it's [1].csv")
    save(tmp_path, table([row[::-1] for row in ROWS[2:]], HEADER[::-1]), "it's 1.csv")
    save(tmp_path, table([]), "none yet.csv")
    save(tmp_path, "\0", ".DS_Store")
    save(tmp_path, "Our orders.", "README.txt")
    assert_same(*read_log([first, tmp_path]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"user,item\n", "holds no events"),
        (gzip.compress(table(ROWS * 99).encode())[:-30], "Cannot read log.csv"),
        (b"PAR1 and no more", "Cannot read log.csv"),
        (b"PK\x03\x04 and no more", "not a readable workbook"),
        (bytes(range(256)), "--encoding"),
        (b'user,item\na,b\nc,"d\ne,f\ng,h\n', "line 3: a quote opens"),
    ],
    ids=["empty", "header only", "cut gzip", "parquet", "zip", "binary", "open quote"],
)
def test_damaged_files_get_a_message(tmp_path, content, message):
    with pytest.raises(NextpickError, match=message):
        read(tmp_path, content)


def test_a_missing_file_or_an_empty_folder(tmp_path):
    with pytest.raises(NextpickError, match="There is no file"):
        read_log([tmp_path / "absent.csv"])
    with pytest.raises(NextpickError, match="holds no log"):
        read_log([tmp_path], ReadOptions())


def test_a_line_for_each_user(tmp_path):
    content = "7 1 2 3 4 5 6 7 \n8 9 1\n"
    with pytest.raises(NextpickError, match="--layout users"):
        read(tmp_path, content)
    log, _ = read(tmp_path, content, layout="users")
    assert pairs(log) == [*(("7", item) for item in "1234567"), ("8", "9"), ("8", "1")]
    assert log.clock == "none"


def test_a_line_for_each_basket(tmp_path):
    log, reading = read(tmp_path, 'whole milk,"jam, red",,\n\ntea\n', layout="baskets")
    assert [(user, item, order) for user, item, _, order, _ in events(log)] == [
        (None, "whole milk", 0),
        (None, "jam, red", 0),
        (None, "tea", 1),
    ]
    assert (reading.users, reading.orders) == (0, 2)
