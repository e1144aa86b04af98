"""A campaign's users, as people and spreadsheets save them."""

import pytest

from nextpick.data.tables import write_table
from nextpick.errors import NextpickError
from nextpick_cli.user_file import read_users


@pytest.mark.parametrize(
    "text",
    [
        "007\n17850\n",
        "\n 007 \r\n\r\n17850.0\r\n007\r\nguest",
        "\ufeffuser\n007\n17850\n",
        'id,Name,Customer ID\n1,"Lee, Ann",007\n2,Bo,17850\n3,Cy,\n4\n',
        "email;user_id\na@example.com;007\nb@example.com;17850\n",
        "sep=;\nCustomers\nUser\nuser;name\n007;Ann\n17850;Bo\n",
        "user\tname\n007\tAnn\n17850\tBo\n",
    ],
)
def test_forms_of_one_list(tmp_path, text):
    (file := tmp_path / "users.csv").write_bytes(text.encode())
    assert read_users(file) == ["007", "17850"]


def test_parquet(tmp_path):
    write_table(file := tmp_path / "users.parquet", {"user": float}, [(7.0,), (None,), (12.0,)])
    assert read_users(file) == ["7", "12"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"user\n", "names no user"), (b"a,b\n1,2\n", "several columns"), (b"\xff\xfeu\0", "UTF-8")],
)
def test_what_cannot_be_read_is_refused(tmp_path, content, cause):
    (file := tmp_path / "users.csv").write_bytes(content)
    with pytest.raises(NextpickError, match=cause):
        read_users(file)
