"""Shops' product exports, and which of their columns are public.

An export holds costs, notes and download links under any name, so only columns that are known to
be public become attributes. In a file written for nextpick, every column does.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from nextpick_training.ingest.items.fields import GROUPS, HANDLES, PARENTS, SKUS
from nextpick_training.ingest.names import plain

MAX_HANDMADE_COLUMNS = 30

_SHOWN_TO_SHOPPERS = f"""{SKUS} {HANDLES} {PARENTS} {GROUPS} id productid slug urlkey
    dateadded (added|published|created)at releasedate
    (variant)?barcodes? gtin gtinupceanorisbn ean(13)? upc isbn mpn
    (short)?description subtitle (product)?tags keywords collections? department subcategory
    producttype googleproductcategory brands? brandname manufacturer model series author artist
    publisher year genre language format platform colou?rs? sizes? materials? fabric pattern style
    fit shape finish flavou?r scent season occasion room theme gender age(group)? audience adult
    condition markets? country countries region origin currency(code)? rating (is)?featured
    (sale|special|(variant)?compareat)price
    (weight|length|width|height|depth|volume)(.?[glm]|lbs|oz|in)?
    farbe grösse marke schlagwörter couleur taille marque étiquettes talla marca etiquetas"""
_BACK_OFFICE = re.compile(
    """cost(?!um)|cogs|margin|markup|profit|wholesale|supplier|purchase|download|landed|licen[cs]ekey
    |(buy(ing)?|vendor|trade|dealer|distributor|factory)price
    |note(?!book)|memo(?!r)|comment|remark|internal|private|secret|^files?(url|path|link)?$|^meta(?!l)
    |additionalattributes|customfields|kosten|einkauf|^ek(preis|netto)?$|lieferant|notiz|bemerk
    |zumkauf|coût|achat|fournisseur|télécharg|custo(?!m)|^notas?|compra|proveedor|fornecedor|descarga
    |acquisto|fornitore|inkoop|leverancier|zakup|закуп|себестоим|原価|仕入|成本|备注""",
    re.VERBOSE,
)
"""One such column shows that a file was not written for the public, whatever its others are."""


class Export(NamedTuple):
    """A kind of product export."""

    maker: str
    signs: str
    """A file with two of these columns is of this kind."""
    public: str = ""
    """Patterns for the columns that are public here, besides those that any shop shows."""
    sells_by_name: bool = False
    """Whether its order export knows a product with no SKU by its name."""

    def is_public(self, column: str) -> bool:
        patterns = f"{_SHOWN_TO_SHOPPERS} {self.public}".split()
        return bool(re.fullmatch("|".join(patterns), plain(column)))


SHOPIFY = Export(
    "Shopify",
    f"""{HANDLES} variantsku variantprice bodyhtml imagesrc productimageurl option1name option1value
    costperitem publishedononlinestore""",
    """vendor type giftcard seotitle seodescription imagealttext variantgrams weightvaluegrams
    googleshopping(gender|agegroup|condition|googleproductcategory)
    .*productmetafieldsshopify(?!discovery).*""",
    sells_by_name=True,
)
WOOCOMMERCE = Export(
    "WooCommerce",
    f"""{PARENTS} isfeatured visibilityincatalog regularprice soldindividually backordersallowed
    purchasenote download1url attribute1name attribute1values sichtbarkeitimkatalog regulärerpreis
    visibilitédanslecatalogue tarifrégulier visibilidadenelcatálogo precionormal""",
    sells_by_name=True,
)
EXPORTS = (
    SHOPIFY,
    WOOCOMMERCE,
    Export("Magento", "attributesetcode storeviewcode productwebsites productonline urlkey"),
    Export("BigCommerce", "productcodesku binpickingnumber productvisible trackinventory"),
    Export("PrestaShop", "active01 pricetaxexcluded pricetaxincluded taxrulesid referenceno"),
    Export("Etsy", "currencycode image1 variation1type variation1values"),
    Export("Square", "token variationname reportingcategory squareonlineitemvisibility"),
    Export(
        "Google Merchant",
        """imagelink additionalimagelink googleproductcategory itemgroupid customlabel0 gtin
        identifierexists costofgoodssold autopricingminprice""",
        "availabilitydate salepriceeffectivedate multipack isbundle size(type|system)",
    ),
)
UNKNOWN = Export("back-office", "")


def recognise(header: Sequence[str]) -> Export | None:
    """The kind of export that has these columns, or None for a file written for nextpick."""
    names = set(map(plain, header))
    for export in EXPORTS:
        if len(names.intersection(export.signs.split())) >= 2:
            return export
    exported = len(header) > MAX_HANDMADE_COLUMNS or any(map(_BACK_OFFICE.search, names))
    return UNKNOWN if exported else None
