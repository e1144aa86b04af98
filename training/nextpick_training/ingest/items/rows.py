"""From the rows of an item file, once its columns are chosen, to each item's fields."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nextpick.arrays import Mask
from nextpick_training.ingest.items.exports import WOOCOMMERCE
from nextpick_training.ingest.items.fields import ITEM_FILE, MOVIELENS_GENRES
from nextpick_training.ingest.items.sheet import Sheet, by_row
from nextpick_training.ingest.items.values import as_json, read_values
from nextpick_training.ingest.options import ReadOptions

type Descriptions = dict[str, dict[str, Any]]

OPTIONS = "(options)"
"""Stands for the columns of options. No attribute can have this name."""
GENRES = MOVIELENS_GENRES.split()
U_ITEM_WIDTH = 5 + len(GENRES)


def describe_rows(
    sheet: Sheet,
    ids: Sequence[str],
    wanted: Mask,
    sources: Mapping[str, Sequence[int]],
    options: ReadOptions,
) -> Descriptions:
    """Of two rows for one item, the later wins. In an export, a live product's row does."""
    rows = np.flatnonzero(wanted).tolist()
    described: Descriptions = {ids[row]: {"available": True} for row in rows}
    fields = {
        field: _field(sheet, field, places, options)
        for field, places in sources.items()
        if field not in (OPTIONS, "item_group_id")
    }
    fields["item_group_id"] = [group if group != "0" else None for group in sheet.groups()]
    if not sheet.table.named and len(sheet.names) == U_ITEM_WIDTH:
        places = range(U_ITEM_WIDTH - len(GENRES), U_ITEM_WIDTH)
        flags = np.stack([sheet.own(place).where("1".__eq__) for place in places], axis=1)
        fields["categories"] = [[GENRES[place] for place in row.nonzero()[0]] for row in flags]
    if sheet.export:
        available, products = (
            fields.get("available") or [None] * sheet.rows,
            sheet.products.tolist(),
        )
        rows.sort(key=lambda row: (available[row] is not False, products[row] == row))
    if OPTIONS in sources:
        for item, chosen in _gathered(ids, rows, sheet.options()).items():
            described[item] |= chosen
    for field, values in fields.items():
        for row in rows:
            if (value := values[row]) is not None and value != "":
                described[ids[row]][field] = as_json(value)
    return described


def _field(sheet: Sheet, field: str, places: Sequence[int], options: ReadOptions) -> list[Any]:
    """Each row's first value. But any column, or the row's parent, can make it unavailable."""
    first, *others = (_values(sheet, field, place, options) for place in places)
    for values in others:
        first = [b if a is None or b is False else a for a, b in zip(first, values, strict=True)]
    if field != "available" or sheet.by_handle:
        return first
    products = by_row(sheet.products, first)
    return [product is not False and own for product, own in zip(products, first, strict=True)]


def _values(sheet: Sheet, field: str, place: int, options: ReadOptions) -> list[Any]:
    codes, cells = sheet.column(place)
    if field == "categories" and sheet.export is WOOCOMMERCE:
        cells = [re.sub(r"(?<!\\),|$", "|", cell).replace("\\,", ",") for cell in cells]
    values = read_values(sheet.table, place, field, cells, options)
    return by_row(codes, [values[cell] for cell in cells])


def _gathered(ids: Sequence[str], rows: list[int], options: list[dict[str, str]]) -> Descriptions:
    """Each item's options. A product that stands for its variants has all their values."""
    values: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for row in rows:
        for name in options[row].keys() - {"", *ITEM_FILE}:
            values[ids[row]][name].add(options[row][name])
    return {
        item: {name: "|".join(sorted(found[name])) for name in sorted(found)}
        for item, found in values.items()
    }
