"""An item's fields, and its facets: the index keys that filters and search find it by."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

type Item = Mapping[str, Any]
"""`title` (text), `categories` (a list of text), `available` (bool), `price` (a number), `image`
(a URL) and any other attributes, each a JSON scalar or a list of them. All are optional."""

DEFAULTS: Item = {"title": None, "categories": [], "available": True}
UNFILTERED = frozenset({"title", "categories", "available", "image"})

_SEPARATOR = re.compile("[|;>]")
_COMMA = re.compile(r"(?<!\d),|,(?!\d)")


class ItemChange(NamedTuple):
    """All that the shop has changed of one item."""

    fields: Item
    """A value of None removes the field."""
    replace: bool = False
    """Whether the bundle's own fields are dropped."""


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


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


def facets(item: Item) -> list[str]:
    """Every facet of an item, once."""
    return list(dict.fromkeys([*text_facets(item, item.get("title") or ""), *_attributes(item)]))


def text_facets(item: Item, title: str) -> list[str]:
    """The facets of an item's categories, and of the words of `title`."""
    categories = map(category_facet, item.get("categories") or ())
    return list(dict.fromkeys([*categories, *map(word_facet, words(title))]))


def _attributes(item: Item) -> Iterator[str]:
    for name, values in item.items():
        if name not in UNFILTERED:
            for value in values if isinstance(values, list) else [values]:
                text = str(value).lower() if isinstance(value, bool) else str(value)
                yield attribute_facet(f"{name}:{text}")
            if isinstance(values, str):
                yield from (attribute_facet(f"{name}:{part}") for part in parts(values))
