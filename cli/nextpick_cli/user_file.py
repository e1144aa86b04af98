"""A file of user ids, such as the audience of an email campaign."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from nextpick.data.events import is_user, plain
from nextpick.data.tables import read_table, unguarded
from nextpick.errors import NextpickError

HEADERS = [
    *(who + suffix for who in ("user", "customer", "visitor", "client") for suffix in ("id", "")),
    *("id", "email", "emailaddress"),
]
"""The `plain` names of a column of users, best first."""
TOP_ROWS = 10
"""The header is among these, below any title."""
_FLOAT = re.compile(r"^(\d+)\.0$")


def read_users(path: Path) -> list[str]:
    """The distinct ids in a file: one a line, or a table's column of users.

    An id that a spreadsheet has turned into `17850.0` is `17850`.
    """
    try:
        table = read_table(path) if path.suffix.lower() == ".parquet" else _text_rows(path)
        cells = (["" if cell is None else str(cell).strip() for cell in row] for row in table)
        rows = [row for row in cells if any(row)]
    except (ValueError, csv.Error) as error:
        raise NextpickError(
            f"Cannot read {path}: {error}. Give Parquet, or text or CSV in UTF-8."
        ) from None
    ids = (_FLOAT.sub(r"\1", unguarded(cell)) for cell in _user_column(path, rows))
    if not (users := list(dict.fromkeys(filter(is_user, ids)))):
        raise NextpickError(f"{path} names no user.")
    return users


def _text_rows(path: Path) -> Iterable[Sequence[Any]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = list(file)
    return csv.reader(lines, delimiter=max(",;\t", key="".join(lines[:TOP_ROWS]).count))


def _user_column(path: Path, rows: list[list[str]]) -> list[str]:
    is_table = any(any(row[1:]) for row in rows)
    for top, row in enumerate(rows[: TOP_ROWS if is_table else 1]):
        names = list(map(plain, row))
        if any(row[1:]) == is_table and (found := [h for h in HEADERS if h in names]):
            column = names.index(found[0])
            return [row[column] for row in rows[top + 1 :] if column < len(row)]
    if is_table:
        raise NextpickError(f"{path} has several columns. Name the one with the users' ids `user`.")
    return [row[0] for row in rows]
