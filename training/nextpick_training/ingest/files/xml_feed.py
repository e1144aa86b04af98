"""A product feed in XML, as Google Merchant Center takes it: RSS or Atom."""

import re
from xml.etree.ElementTree import Element, ParseError, iterparse

import orjson

from nextpick.errors import NextpickError
from nextpick_training.ingest.files.table import File

XML_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|!--|!DOCTYPE|rss\b|feed\b|rdf:)")
GOOGLE = "{http://base.google.com/ns/1.0}"
ENTRIES = ("item", "entry")


def as_json_lines(file: File) -> File:
    """A copy with one line for each item."""
    copy = file.blank_copy()
    try:
        with file.path.open("rb") as source, copy.path.open("wb") as lines:
            for _, element in iterparse(source):
                if len(element) and element.tag.rpartition("}")[2] in ENTRIES:
                    lines.write(orjson.dumps(_fields(element)) + b"\n")
                    element.clear()
    except (ParseError, ValueError, LookupError) as error:
        raise NextpickError(
            f"{file.name} is not whole, well-formed XML: {error}. Export it again, in UTF-8."
        ) from None
    if not copy.path.stat().st_size:
        raise NextpickError(f"{file.name} has no RSS <item> or Atom <entry>. Export it again.")
    return copy


def _fields(entry: Element) -> dict[str, str]:
    """Google's elements win over the format's own. Nested ones, as for shipping, are left out."""
    own: dict[str, str] = {}
    google: dict[str, str] = {}
    for child in entry:
        space, mark, name = child.tag.rpartition("}")
        fields = google if space + mark == GOOGLE else own
        if len(child) or child.get("rel", "alternate") != "alternate":
            continue
        if name not in fields:
            fields[name] = child.text or child.get("href", "")
        elif child.text and name in ("product_type", "category"):
            fields[name] += f"|{child.text}"
    return own | google
