"""SPMF's sequence files, in which -1 ends an itemset and -2 a sequence: `7 8 -1 9 -1 -2`."""

from collections.abc import Iterator
from itertools import islice

from nextpick_training.ingest.files.table import SAMPLE_ROWS, File

ENDS = ("-1", "-2")


def holds_sequences(file: File) -> bool:
    lasts = [words[-1] for _, words in islice(_lines(file), SAMPLE_ROWS)]
    return sum(last in ENDS for last in lasts) > len(lasts) / 2


def rows(file: File, prefix: str, *, by_itemset: bool) -> Iterator[tuple[str, str, int]]:
    """Each item, after its line's or its itemset's name, and before its line's number."""
    for line, words in _lines(file):
        itemset = 0
        for word in words:
            if word in ENDS:
                itemset += 1
            elif not word.startswith("<"):  # `<3>` dates an itemset.
                yield f"{prefix}:{line}" + (f":{itemset}" if by_itemset else ""), word, line


def _lines(file: File) -> Iterator[tuple[int, list[str]]]:
    """Without comments and metadata."""
    with file.path.open(encoding="utf-8-sig", errors="replace") as text:
        for line, record in enumerate(text, start=1):
            if (words := record.split()) and not record.startswith(("#", "%", "@")):
                yield line, words
