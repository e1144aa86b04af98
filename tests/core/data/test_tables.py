import csv

import duckdb
import pytest

from nextpick.data.tables import column_names, read_table, write_table
from nextpick.errors import NextpickError

COLUMNS = {"text": str, "number": float}
ROWS = [("=1+1", -1.5), ("@a", 2.0), ("'-b", None), ("'c", 0.0), ("007", 1.0), (None, 1.0)]


def test_csv_text_is_never_a_formula(tmp_path):
    assert write_table(tmp_path / "t.csv", COLUMNS, iter(ROWS)) == len(ROWS)
    with (tmp_path / "t.csv").open(newline="") as file:
        texts, numbers = zip(*csv.reader(file), strict=True)
    assert texts == ("text", "'=1+1", "'@a", "''-b", "'c", "007", "")
    assert numbers[1] == "-1.5"


def test_parquet_keeps_cells_and_types(tmp_path):
    write_table(tmp_path / "t.parquet", COLUMNS, ROWS)
    assert duckdb.read_parquet(str(tmp_path / "t.parquet")).fetchall() == ROWS


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_table_reads_back(tmp_path, name):
    write_table(tmp_path / name, COLUMNS, ROWS * 500)
    header, *rows = read_table(tmp_path / name)
    assert header == column_names(tmp_path / name) == list(COLUMNS)
    assert [row[0] for row in rows] == [text for text, _ in ROWS] * 500


def test_a_damaged_parquet_file_has_no_columns(tmp_path):
    (tmp_path / "t.parquet").write_text("PAR1")
    assert column_names(tmp_path / "t.parquet") == []


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def rows():
        yield from ROWS * 500
        raise NextpickError("The store went away.")

    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(NextpickError, match="went away"):
        write_table(tmp_path / "t.csv", COLUMNS, rows())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_other_formats_are_refused(tmp_path):
    with pytest.raises(NextpickError, match=r"ends in \.csv or \.parquet"):
        write_table(tmp_path / "t.xlsx", COLUMNS, ROWS)
