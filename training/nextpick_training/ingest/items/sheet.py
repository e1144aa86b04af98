"""An item file's cells, and how its rows belong together: variants, and their products."""

import re
from collections.abc import Iterator

import numpy as np

from nextpick.arrays import Ints
from nextpick_training.ingest.arrange import inherit
from nextpick_training.ingest.cells import clean_ids, clean_text
from nextpick_training.ingest.files.table import Coded, Table
from nextpick_training.ingest.items.exports import SHOPIFY, recognise
from nextpick_training.ingest.items.fields import HANDLES, PARENTS, SKUS
from nextpick_training.ingest.names import plain, untyped

OPTION = re.compile(r"((?:option|attribute)\d+)(name|values?|visible)")
"""The columns in which Shopify and WooCommerce give a row's options, such as Size and M."""
_NOT_INHERITED = re.compile(
    r"id|.*sku|.*barcodes?|gtin.*|variantimage.*|.*(sale|compareat)price|option\dvalue|attribute\d.*"
)


class Sheet:
    """A loaded item file. A variant's gaps are filled from its product."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.names = [plain(name) if table.named else "" for name in table.header]
        self.export = recognise(table.header) if table.named else None
        self.rows = table.load({f"c{place}": f"c{place}" for place in range(len(self.names))}, {})
        self.own = [table.coded(f"c{place}") for place in range(len(self.names))]
        """Each column as the file has it."""
        self.by_handle = bool(self.find(HANDLES))
        self.products: Ints = self._product_rows()
        """For each row, the row of its product: itself, unless it is a variant."""

    def find(self, wanted: str) -> list[int]:
        """The columns that have exactly one of the `wanted` names, best first."""
        ranked = dict.fromkeys(wanted.split())
        return [place for name in ranked for place, has in enumerate(self.names) if has == name]

    def column(self, place: int) -> Coded:
        """A column with its gaps filled."""
        codes, labels = own = self.own[place]
        if _NOT_INHERITED.fullmatch(self.names[place]):
            return own
        codes, missing = codes.copy(), ~own.where(clean_text)
        if self.by_handle:
            inherit(codes, missing, self.products)
        else:
            codes[missing] = codes[self.products[missing]]
        return Coded(codes, labels)

    def texts(self, wanted: str) -> list[str]:
        """Each row's text in the best of the `wanted` columns. All are empty if there is none."""
        for place in self.find(wanted):
            codes, labels = self.column(place)
            return by_row(codes, [clean_text(label) for label in labels])
        return [""] * self.rows

    def options(self) -> list[dict[str, str]]:
        """Each row's public options, by attribute name."""
        found: list[dict[str, str]] = [{} for _ in range(self.rows)]
        for row, name, value, visible in self._options():
            chosen_by_shoppers = self.export is SHOPIFY or self.products[row] != row
            if visible == "1" or (not visible and (chosen_by_shoppers or SHOPIFY.is_public(name))):
                found[row][attribute_name(name)] = value.replace("\\,", ",")
        return [found[product] | own for product, own in zip(self.products, found, strict=True)]

    def order_names(self, titles: list[str]) -> list[str]:
        """What an order export calls each row. Shopify's "Tee - Red / M" has the options too."""
        if not self.by_handle:
            return titles
        values: list[list[str]] = [[] for _ in titles]
        for row, _, value, _ in self._options():
            values[row].append(value)
        return [
            f"{title} - {' / '.join(values[row])}" if values[row] else title * (product == row)
            for row, (title, product) in enumerate(zip(titles, self.products.tolist(), strict=True))
        ]

    def _options(self) -> Iterator[tuple[int, str, str, str]]:
        """The row, name, value and visibility of every option that is set."""
        for option in dict.fromkeys(
            found[1] for found in map(OPTION.fullmatch, self.names) if found
        ):
            wanted = f"{option}name", f"{option}value {option}values", f"{option}visible"
            for row, (name, value, visible) in enumerate(
                zip(*map(self.texts, wanted), strict=True)
            ):
                if value not in ("", "Default Title"):
                    yield row, name, value, visible

    def _product_rows(self) -> Ints:
        """Shopify's variants share a handle. WooCommerce's name a parent, by SKU or as `id:7`."""
        products: dict[str, int] = {}
        if keys := self._ids(HANDLES):
            products = {handle: row for row, handle in reversed(list(enumerate(keys)))}
        elif keys := self._ids(PARENTS):
            products = {sku: row for row, sku in enumerate(self._ids(SKUS))}
            products |= {f"id:{number}": row for row, number in enumerate(self._ids("id"))}
        products.pop("", None)
        rows = [products.get(key, row) for row, key in enumerate(keys)]
        return np.array(rows or range(self.rows), np.int64)

    def _ids(self, wanted: str) -> list[str]:
        for place in self.find(wanted):
            return by_row(self.own[place].codes, clean_ids(self.own[place].labels))
        return []


def attribute_name(column: str) -> str:
    """`Pack Size` is `pack_size`."""
    return "_".join(re.findall(r"\w+", untyped(column).casefold()))


def by_row[T](codes: Ints, values: list[T]) -> list[T]:
    return [values[code] for code in codes.tolist()]
