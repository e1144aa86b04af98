"""An item file's cells, and how its rows belong together: variants, and their products."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np

from nextpick.arrays import Ints
from nextpick.options import MAX_ID_LENGTH
from nextpick_training.ingest.arrange import inherit
from nextpick_training.ingest.cells import clean_ids, clean_text
from nextpick_training.ingest.files.table import Coded, Table
from nextpick_training.ingest.items.exports import SHOPIFY, recognise
from nextpick_training.ingest.items.fields import GROUPS, HANDLES, ITEM_FILE, PARENTS, SKUS
from nextpick_training.ingest.names import plain, untyped

OPTION = re.compile(r"((?:option|attribute)\d+)(name|values?|visible)")
"""The columns in which Shopify and WooCommerce give a row's options, such as Size and M."""
_NOT_INHERITED = re.compile(
    r"id|.*sku|.*barcodes?|gtin.*|variantimage.*|.*(sale|compareat)price|option\dvalue|attribute\d.*"
)


class Sheet:
    """A loaded item file. A variant's gaps are filled from its product."""

    def __init__(self, table: Table, rows: int) -> None:
        self.table, self.rows = table, rows
        self.names = [plain(name) if table.named else "" for name in table.header]
        self.export = recognise(table.header) if table.named else None
        self.by_handle = bool(self.find(HANDLES))
        self.products: Ints = self._product_rows()
        """For each row, the row of its product: itself, unless it is a variant."""

    @classmethod
    def load(cls, table: Table) -> Self:
        table.header = [name.removeprefix("g:") for name in table.header]
        columns = [f"c{place}" for place in range(len(table.header))]
        return cls(table, table.load(dict(zip(columns, columns, strict=True)), {}))

    def part(self, rows: Ints) -> Sheet:
        """A sheet of some rows, which must ascend. It lasts until the next is made."""
        if len(rows) == self.rows:
            return self
        self.table.file.db.execute(
            f"""CREATE OR REPLACE TABLE part AS FROM {self.table.loaded} AS cells
            WHERE cells.rowid BETWEEN {rows[0]} AND {rows[-1]}
            AND cells.rowid IN (SELECT unnest(string_split(?, ' '))::BIGINT)
            ORDER BY cells.rowid""",
            [" ".join(map(str, rows.tolist()))],
        )
        return Sheet(replace(self.table, loaded="part"), len(rows))

    def own(self, place: int) -> Coded:
        """A column as the file has it. It is not kept: a large file's would not all fit."""
        return self.table.coded(f"c{place}")

    def is_short_text(self, place: int) -> bool:
        cell = f"c{place}"
        odd = f"length({cell}) > {MAX_ID_LENGTH} OR {cell} ^@ '{{' OR {cell} ^@ '[{{'"
        return not self.table.select("1", f"WHERE {odd} LIMIT 1").fetchall()

    def find(self, wanted: str) -> list[int]:
        """The columns that have exactly one of the `wanted` names, best first."""
        ranked = dict.fromkeys(wanted.split())
        return [place for name in ranked for place, has in enumerate(self.names) if has == name]

    def column(self, place: int) -> Coded:
        """A column with its gaps filled."""
        codes, labels = own = self.own(place)
        alone = (self.products == np.arange(self.rows)).all()
        if alone or _NOT_INHERITED.fullmatch(self.names[place]):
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

    def groups(self) -> list[str]:
        """Each row's variant group, which a product shares with its variants. It may be empty."""
        if keys := self._ids(GROUPS):
            return keys
        keys, products = self._ids(HANDLES) or self._ids(PARENTS), self.products.tolist()
        if not keys:
            return [""] * self.rows
        named = {product: keys[row] for row, product in enumerate(products) if product != row}
        alone = [""] * self.rows if self.by_handle else keys
        return [named.get(product, key) for product, key in zip(products, alone, strict=True)]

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
        """Shopify's variants share a handle. WooCommerce's name a parent, by id or as `id:7`."""
        products: dict[str, int] = {}
        if keys := self._ids(HANDLES):
            products = {handle: row for row, handle in reversed(list(enumerate(keys)))}
        elif keys := self._ids(PARENTS):
            numbers = list(enumerate(self._ids("id")))
            products = {f"{prefix}{n}": row for prefix in ("", "id:") for row, n in numbers}
            own = self._ids(f"{SKUS} {ITEM_FILE['item']}")
            products |= {item: row for row, item in enumerate(own)}
        products.pop("", None)
        rows = [products.get(key, row) for row, key in enumerate(keys)]
        return np.array(rows or range(self.rows), np.int64)

    def _ids(self, wanted: str) -> list[str]:
        for place in self.find(wanted):
            codes, labels = self.own(place)
            return by_row(codes, clean_ids(labels))
        return []


def attribute_name(column: str) -> str:
    """`Pack Size` is `pack_size`."""
    return "_".join(re.findall(r"\w+", untyped(column).casefold()))


def by_row[T](codes: Ints, values: list[T]) -> list[T]:
    return [values[code] for code in codes.tolist()]
