"""Files with many items on a line: a basket, or a user's history."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from nextpick.errors import NextpickError
from nextpick_training.ingest import names
from nextpick_training.ingest.files import spmf
from nextpick_training.ingest.files.delimited import SEPARATORS, DelimitedTable, head, records
from nextpick_training.ingest.files.table import SAMPLE_ROWS, File, Grid, Table, pick
from nextpick_training.ingest.options import ReadOptions
from nextpick_training.ingest.shapes import DATE, HOUR, NO, NUMBER, YES, count_up, most

_OWNERS = {"user": f"{names.LOG['user']} {names.LOG['visitor']}", "order": names.LOG["order"]}
_NO_ITEMS = names.vocabulary(_OWNERS, {r: names.LOG[r] for r in ("time", "type", "value")})
_LINE_IDS = {"", "id", "tid", "index", "unnamed0"}
_IN_CELL = re.compile(r"[,;|]|(?<=\d) +(?=\d)")
_TICK = re.compile(f"{YES.pattern}|[x✓]", re.IGNORECASE)
_MARK = re.compile(f"{_TICK.pattern}|{NO.pattern}|[-?]", re.IGNORECASE)


@dataclass
class ListTable(DelimitedTable):
    """A row for each item: its user or order, the item, and the number of its line."""

    owners: str = ""
    items: str = ""
    """Where in a line these two were found."""

    def lines(self, rows: Sequence[int]) -> list[int]:
        return pick((int(cells[2]) for _, cells in self._records()), rows)


@dataclass
class _Layout:
    """What the cells of a line are."""

    file: File
    rows: Grid
    """The first lines below any header."""
    owner: int | None = None
    """The place of the user or the order. Without one, each line is its own."""
    start: int = 0
    """The place of the first item."""
    skipped: set[int] = field(default_factory=set)
    one_hot: list[str] | None = None
    """The header, if it names the items and the cells say yes or no."""
    packed: bool = False
    """Whether one cell holds all of a line's items."""

    def column(self, place: int) -> list[str]:
        return [row[place] if place < len(row) else "" for row in self.rows]

    def has_counts(self, place: int) -> bool:
        """Whether a column says how many cells follow it."""
        counts = [str(sum(map(bool, row[place + 1 :]))) for row in self.rows]
        return self.column(place) == counts and len(set(counts)) > 1

    def places(self, width: int) -> list[int]:
        """Where items stand in a line that has this many cells."""
        return [place for place in range(self.start, width) if place not in self.skipped]

    def items(self, row: list[str]) -> list[str]:
        if header := self.one_hot:
            places = self.places(min(len(row), len(header)))
            return [header[place] for place in places if _TICK.fullmatch(row[place])]
        cells = [row[place] for place in self.places(len(row)) if row[place]]
        if self.packed:
            parts = (part.strip(" []{}'\"") for cell in cells for part in _IN_CELL.split(cell))
            return list(filter(None, parts))
        return cells


def open_lists(file: File, options: ReadOptions) -> Table:
    """Open a file with a basket on each line, or a user and their items."""
    role = "user" if options.layout == "users" else "order"
    copy = file.blank_copy()
    prefix = file.name if role == "user" else copy.path.name
    if spmf.holds_sequences(file):
        rows = spmf.rows(file, prefix, by_itemset=role == "order")
        owners = "one for each line" if role == "user" else "one for each itemset"
        items = "SPMF's sequences"
    else:
        rows, owners, items = _read_lines(file, prefix, role, options)
    with copy.path.open("w", encoding="utf-8", newline="") as out:
        csv.writer(out).writerows(rows)
    return ListTable(copy, [role, "item", ""], [], separator=",", owners=owners, items=items)


def _read_lines(
    file: File, prefix: str, role: str, options: ReadOptions
) -> tuple[Iterator[tuple[str, str, int]], str, str]:
    """The rows of a `ListTable`, and where its owners and items were found."""
    separator = next((s for s in SEPARATORS if any(row[1:] for row in head(file, s))), ",")
    rows = [row for _, row in islice(_lines(file, separator), SAMPLE_ROWS)]
    named = bool(rows) and (_is_header(file, rows) if options.header is None else options.header)
    layout = _find_layout(file, rows[0] if named else [], rows[bool(named) :], role, options)

    def found() -> Iterator[tuple[str, str, int]]:
        for line, row in islice(_lines(file, separator), bool(named), None):
            owner = f"{prefix}:{line}"
            if layout.owner is not None:
                owner = row[layout.owner] if layout.owner < len(row) else ""
            for item in layout.items(row) or ([] if layout.one_hot else [""]):
                yield owner, item, line

    owners = "one for each line" if layout.owner is None else f"cell {layout.owner + 1} of a line"
    items = "named by the header" if layout.one_hot else f"from cell {layout.start + 1} on"
    return found(), owners, items


def _lines(file: File, separator: str) -> Iterator[tuple[int, list[str]]]:
    for line, cells in records(file, separator):
        if any(row := [cell.strip() for cell in cells]):
            yield line, row


def _is_header(file: File, rows: Grid) -> bool:
    """Whether the first line names columns. Names do not come again below, as items do."""
    first, below = list(filter(None, rows[0])), [cell for row in rows[1:] for cell in row if cell]
    if most(below, lambda cell: _are_marks([cell])) and not _are_marks(first) and _is_even(rows):
        return True
    if not below or not set(below).isdisjoint(cell for cell in first if not cell.isdecimal()):
        return False
    known = [_stem(cell) in file.known or names.plain(cell) in _LINE_IDS for cell in first]
    if all(known) or (count_up(first) and most(first, NUMBER) > most(below[1::2], NUMBER)):
        return True
    if most(below, NUMBER) and not any(map(NUMBER.fullmatch, first)):
        return True
    slots = first[-3:] if len(rows[0]) == max(map(len, rows)) else []
    numbered = count_up(slots) and _shape(slots[0]) not in map(_shape, below)
    if known[0] or numbered or _stands_apart(rows):
        raise NextpickError(
            f"{file.name}: is the first line, {', '.join(first[:5])}, a header? "
            "Pass --header or --no-header."
        )
    return False


def _stands_apart(rows: Grid) -> bool:
    """Whether a first line that shares no item is odd: it is words, and most others share one."""
    lines = Counter(cell for row in rows for cell in set(row) if cell)
    sharing = sum(any(lines[cell] > 1 for cell in row) for row in rows[1:])
    return sharing > len(rows[1:]) / 2 and not any(map(NUMBER.fullmatch, rows[0]))


def _find_layout(
    file: File, header: list[str], rows: Grid, role: str, options: ReadOptions
) -> _Layout:
    layout = _Layout(file, rows)
    for place, name in enumerate(header):
        spellings = names.spellings(name)
        if spellings & _NO_ITEMS:
            layout.skipped.add(place)
        if layout.owner is None and spellings & set(_OWNERS[role].split()):
            layout.owner = place
    if owner := _number(options.column_flags().get(role), header, f"--{role}-col"):
        layout.owner = owner - 1
    if layout.owner is not None:
        layout.skipped.add(layout.owner)
    if header and names.plain(header[0]) in _LINE_IDS and (role == "order" or layout.owner):
        layout.skipped.add(0)
    if start := _number(options.item_col, header, "--item-col"):
        layout.start = start - 1
        if role == "user" and layout.owner is None and layout.start:
            layout.owner = 0
    else:
        needs_user = role == "user" and layout.owner is None
        _pass_leading_cells(layout, needs_user and not _starts_with_items(layout, header))
    _read_item_cells(layout, header)
    return layout


def _starts_with_items(layout: _Layout, header: list[str]) -> bool:
    """Whether lines name no user: their first cells are slots, marks, or words met again later."""
    cells, later = layout.column(0), {cell for row in layout.rows for cell in row[1:]}
    if header:
        return count_up(header[:3]) or _are_marks([cell for cell in (*cells, *later) if cell])
    return most(cells, lambda cell: cell in later and not re.search(r"\d", cell))


def _pass_leading_cells(layout: _Layout, needs_user: bool) -> None:
    """Move the start past the user, and past row numbers, ids of lines, dates and counts."""
    while any(cells := layout.column(place := layout.start)):
        layout.start += 1
        if place in layout.skipped or most(cells, DATE) or most(cells, HOUR):
            continue
        counts = layout.has_counts(place)
        if needs_user:
            if not (count_up(cells) and cells[0] in ("0", "1") and _is_label(layout, place + 1)):
                needs_user = False
                layout.owner = None if counts and len(set(cells)) < len(cells) else place
        elif not counts and not _is_label(layout, place):
            if count_up(cells) and len(cells) > 2 and layout.owner is None:
                raise NextpickError(
                    f"{layout.file.name}: the lines start with {', '.join(cells[:3])}. If those "
                    f"number the lines, pass --item-col {place + 2}. If they are items, pass "
                    f"--item-col {place + 1}."
                )
            layout.start = place
            return


def _is_label(layout: _Layout, place: int) -> bool:
    """Whether a column has an id for each line, of a form that no cell after it has."""
    cells = layout.column(place)
    after = place + 1 + layout.has_counts(place + 1)
    later = [cell for row in layout.rows for cell in row[after:] if cell]
    shapes = set(map(_shape, cells))
    if len(cells) < 2 or len(set(cells)) < len(cells) or not later or layout.has_counts(place):
        return False
    if _are_marks(later):
        return not _are_marks(cells)
    return len(shapes) == 1 and "0" in min(shapes) and shapes.isdisjoint(map(_shape, later))


def _read_item_cells(layout: _Layout, header: list[str]) -> None:
    """See whether the cells are items, lists of them, or marks under a header of items."""
    file, rows = layout.file, layout.rows
    found = [layout.items(row) for row in rows]
    cells = [cell for items in found for cell in items]
    places = layout.places(len(header))
    slots = all(_stem(header[p]) in file.known for p in places) and len(set(cells)) > 2
    if _are_marks(cells) and not slots and max(map(len, found)) > (0 if header else 2):
        if not header:
            raise NextpickError(
                f"{file.name} holds only marks such as 0 and 1. Add a header that names the items."
            )
        layout.one_hot = header
    elif places[1:] and not slots and _is_matrix([header[p] for p in places], found):
        raise NextpickError(
            f"{file.name} has a column of numbers for each item. Write one line for each user, "
            "item and number, and leave out --layout."
        )
    elif rows and any(most(layout.column(p), DATE) for p in layout.places(len(rows[0]))):
        raise NextpickError(f"{file.name} has dates among its items. Leave out --layout.")
    else:
        layout.packed = all(len(items) <= 1 for items in found) and most(cells, _IN_CELL.search)


def _is_matrix(header: list[str], found: Grid) -> bool:
    """Whether the cells are numbers for the items in the header. Ids seldom repeat in a line."""
    numbers = most([cell for items in found for cell in items], NUMBER)
    repeats = sum(len(set(items)) < len(items) for items in found)
    return numbers and (repeats > len(found) / 2 or not count_up(header))


def _number(flag: str | None, header: list[str], name: str) -> int | None:
    """The column that a flag names, counted from 1."""
    if flag in header:
        return header.index(flag) + 1
    if flag is None or flag.lower() == "none":
        return None
    if not flag.isdecimal():
        raise NextpickError(f"There is no column {flag!r}. With --layout, give {name} a number.")
    return int(flag)


def _are_marks(cells: Sequence[str]) -> bool:
    """Whether there are cells, and each says only if its column's item is on the line."""
    return bool(cells) and all(map(_MARK.fullmatch, cells))


def _is_even(rows: Grid) -> bool:
    return len(set(map(len, rows))) == 1


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _stem(name: str) -> str:
    """`Item 2` and `items` are both `item`."""
    return re.sub(r"s?(list)?\d*$", "", names.plain(name))
