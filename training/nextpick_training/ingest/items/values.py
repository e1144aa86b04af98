"""What the cells of a column that describes items mean."""

import json
import math
import re
from ast import literal_eval
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from nextpick.options import MAX_ID_LENGTH
from nextpick_training.ingest.cells import clean_text, number_parser
from nextpick_training.ingest.files.table import Table
from nextpick_training.ingest.names import plain
from nextpick_training.ingest.options import ReadOptions

_UNAVAILABLE = re.compile(
    "0+|f|false|n|no|non|nein|outofstock|soldout|unavailable|discontinued|archived|draft|inactive"
    "|hidden|private|unlisted|pending|disabled|trash"
)
_PUBLISHED = ("published", "productonline")
"""In these columns 2 is WooCommerce's "pending", or Magento's "disabled"."""


def read_values(
    table: Table, place: int, role: str, cells: Collection[str], options: ReadOptions
) -> dict[str, Any]:
    """Each cell's value, or None. Lists are tuples here, so that they can be counted."""
    if role == "price":
        parse = number_parser(table, cells, options)
        prices = {cell: parse(cell) for cell in cells}
        return {cell: None if p is None or math.isnan(p) else p for cell, p in prices.items()}
    texts = {cell: " ".join(clean_text(cell).split()) for cell in cells}
    column = table.header[place]
    return {cell: _value(text, role, column) for cell, text in texts.items()}


def as_json(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def _value(text: str, role: str, column: str) -> Any:
    if not text or role in ("title", "link"):
        return text or None
    if role in ("available", "is_product"):
        unpublished = text[0] == "-" or (text == "2" and plain(column) in _PUBLISHED)
        return not (unpublished or _UNAVAILABLE.fullmatch(plain(text)))
    if role == "categories":
        if column.casefold() in ("product_type", "product type"):  # Commas part several paths.
            text = re.sub(r",(?! )|$", "|", text)
        elif column.casefold() in ("google_product_category", "google product category"):
            text += "|"  # Its names hold commas.
        return _categories(text, spaced=column.lower().endswith("token_seq")) or None
    if role == "image":
        return _first_image(text)
    listed = _listed(text)
    return text if listed is None else tuple(listed) or None


def _categories(text: str, *, spaced: bool) -> tuple[str, ...]:
    """A list, or names between bars, semicolons or `>`, or else between commas."""
    if (parts := _listed(text)) is None:
        parts = re.split(" " if spaced else "[|;>]" if re.search("[|;>]", text) else ",", text)
    found = (part.strip()[:MAX_ID_LENGTH] for part in parts)
    return tuple(dict.fromkeys(part for part in found if part not in ("", "(no genres listed)")))


def _first_image(text: str) -> str | None:
    if text[0] in "[{":
        return next(iter(re.findall(r"""https?://[^"']+""", text)), None)
    return re.split(r" ?[,|;] ?(?=https?://)", text)[0] if "://" in text[8:] else text


def _listed(text: str) -> list[str] | None:
    """The entries of a JSON or Python list."""
    if text.startswith("["):
        for parse in (json.loads, literal_eval):
            with suppress(ValueError, SyntaxError, TypeError):
                return [str(part) for part in parse(text) if part is not None]
    return None
