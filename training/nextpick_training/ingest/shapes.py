"""What a column holds, judged by its first cells."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median

from nextpick.data.events import plain, usual_weight

DATE = re.compile(
    r"\d{1,4}[-/.]\d\d?[-/.]\d\d(\d\d)?([ T,].*)?"
    r"|([A-Z][a-z]{2},? )?(\d\d?[- /][A-Z][a-z]{2,8}[- /]|[A-Z][a-z]{2,8} \d\d?,? (\S+:.* )?)"
    r"\d\d(\d\d)?([ ,:].*)?"
)
HOUR = re.compile(r"(1899\S+ )?\d\d?:\d\d([ :.AaPpZ+].*)?")
"""A time of day. A spreadsheet puts one on a day of 1899."""
EPOCH = re.compile(r"\d{9,19}([.,]\d+)?")
NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
ZEROS = frozenset({"0", "0.0", "0,0", "0.00"})
NO = re.compile(r"0([.,]0+)?|f(alse)?|no?", re.IGNORECASE)
YES = re.compile(r"1([.,]0+)?|t(rue)?|y(es)?", re.IGNORECASE)

_CLICKS = re.compile("click|^(pv|pageview|read|play|watch|listen|visit|open|detail|rat(e|ing))$")


def most(cells: Sequence[str], test: re.Pattern[str] | Callable[[str], object]) -> bool:
    """Whether most cells have a form, or pass a test."""
    passes = test.fullmatch if isinstance(test, re.Pattern) else test
    return sum(bool(passes(cell)) for cell in cells) > len(cells) / 2


def is_event_type(cell: str) -> bool:
    return usual_weight(kind := plain(cell)) is not None or bool(_CLICKS.search(kind))


def are_days(cells: Sequence[str]) -> bool:
    """Whether cells are dates with no time of day. A spreadsheet writes midnight for none."""
    return most(cells, DATE) and not any(":" in cell.removesuffix(" 00:00:00") for cell in cells)


def are_flags(cells: Sequence[str]) -> bool:
    """Whether there are cells, and each is a yes or a no."""
    return bool(cells) and all(YES.fullmatch(cell) or NO.fullmatch(cell) for cell in cells)


def are_codes(cells: Sequence[str]) -> bool:
    """Whether numbers name things and do not count them: they are huge, or all equally long."""
    if not cells or not all(map(str.isdecimal, cells)):
        return False
    lengths = list(map(len, cells))
    return median(lengths) > 5 or (len(cells) > 2 and min(lengths) == max(lengths) > 2)


def count_up(cells: Sequence[str]) -> bool:
    """Whether several cells are numbered one after another, as 0, 1, 2 or T7, T8."""
    found = [match for cell in cells if (match := re.fullmatch(r"(\D*)(\d{1,18})", cell))]
    steps = {(a[1] == b[1], int(b[2]) - int(a[2])) for a, b in pairwise(found)}
    return len(found) == len(cells) and steps == {(True, 1)}
