"""Markdown tables, printed a row at a time, so that a run that is cut short loses nothing."""

from collections.abc import Iterator, Sequence
from pathlib import Path

type Rows = Iterator[Sequence[str]]
"""A table, its header first."""


def print_table(rows: Rows, copy: Path | None = None) -> None:
    """Each line is also appended to `copy`."""
    for number, row in enumerate(rows):
        line = f"| {' | '.join(row)} |"
        text = line if number else f"\n{line}\n|{'---|' * len(row)}"
        print(text, flush=True)
        if copy:
            with copy.open("a", encoding="utf-8") as file:
                print(text, file=file)
