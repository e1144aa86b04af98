"""An item's fields, and its facets: the index keys that filters and search find it by."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

type Item = Mapping[str, Any]
"""`title` (text), `categories` (a list of text), `available` and `is_product` (bool), `price` (a
number), `image` and `link` (URLs) and any other attributes, each a JSON scalar or a list of them.
All are optional. `available` is set only where the shop's own catalogue has the item."""

ADDED, REMOVED = ":added", ":removed"
"""Fields of our own, which are not shown: when the item was first added, and that it is deleted."""
DEFAULTS: Item = {"title": None, "categories": [], "available": True}
UNFILTERED = frozenset({*DEFAULTS, "image", "link", "is_product", ADDED, REMOVED})
GROUP_FIELDS = ("item_group_id", "group_id", "parent_id", "parent_sku", "parent")
"""What the id that a product's variants share may be called."""
DATE_FIELDS = ("date_added", "added_at", "published_at", "created_at", "release_date")

_WORD = re.compile(r"\w+")
_SEPARATOR = re.compile("[|;>]")
_DIVIDED = re.compile("[|;>,]")
_COMMA = re.compile(r"(?<!\d),|,(?!\d)")


class ItemChange(NamedTuple):
    """All that the shop has changed of one item over the API."""

    fields: Item
    """A value of None removes the field."""
    replace: bool = False
    """Whether the fields that the feed or the bundle has are dropped."""

    def applied(self, item: Item) -> Item:
        if self.replace:
            item = {"available": True, ADDED: item.get(ADDED)}
        return {name: value for name, value in {**item, **self.fields}.items() if value is not None}


REMOVAL = ItemChange({"available": False, REMOVED: True}, replace=True)


def group_of(item: Item) -> str | None:
    """The id that an item shares with its other sizes or colours."""
    for name in GROUP_FIELDS:
        if (group := item.get(name)) and group != "0":
            return str(group)
    return None


def first_offered(item: Item) -> float:
    """When an item was first on offer, in seconds since 1970, or NaN."""
    for name in DATE_FIELDS:
        if name in item:
            with suppress(ValueError):
                date = datetime.fromisoformat(str(item[name]))
                return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    return float(item.get(ADDED, math.nan))


def words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def parts(text: str) -> list[str]:
    """The values between bars, semicolons or `>`, or else between commas outside numbers."""
    separator = _SEPARATOR if _SEPARATOR.search(text) else _COMMA
    return list(dict.fromkeys(filter(None, map(str.strip, separator.split(text)))))


def category_facet(category: str) -> str:
    return f"c:{category}"


def attribute_facet(pair: str) -> str:
    """The facet of a `name:value` pair."""
    return f"a:{pair}"


def word_facet(word: str) -> str:
    return f"w:{word}"


def facet_parts(facet: str) -> list[str]:
    """The facets of the `parts` of a category or of an attribute's value."""
    *prefix, text = facet.split(":", 2 if facet.startswith("a:") else 1)
    return [":".join([*prefix, part]) for part in parts(text)]


def facets(item: Item) -> set[str]:
    found = set(text_facets(item, item.get("title") or ""))
    for name in item.keys() - UNFILTERED:
        start, value = attribute_facet(f"{name}:"), item[name]
        if isinstance(value, str):
            found.add(start + value)
            if _DIVIDED.search(value) or value != value.strip():
                found.update(start + part for part in parts(value))
        elif isinstance(value, list):
            found.update(start + _text(each) for each in value)
        else:
            found.add(start + _text(value))
    return found


def text_facets(item: Item, title: str) -> list[str]:
    """The facets of an item's variant group, of its categories, and of the words of `title`."""
    group = [f"g:{name}"] if (name := group_of(item)) else []
    categories = map(category_facet, item.get("categories") or ())
    return list(dict.fromkeys([*group, *categories, *map(word_facet, words(title))]))


def _text(value: object) -> str:
    return value if isinstance(value, str) else str(value).lower()
