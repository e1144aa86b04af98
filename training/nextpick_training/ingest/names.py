"""What columns are called in the exports that people have. Names are written as `plain` gives."""

import re
from typing import NamedTuple

Names = dict[str, str]
"""For each role, its names from best to worst. A user or item name is no better than the others
between the same two bars: a file that has two of those gets a question."""

ITEM_IDS = """item itemid itemno itemnumber itemcode productid productcode sku variantsku stockcode
    articleid asin isbn movieid bookid songid trackid artistid videoid venueid businessid gameid"""
TITLES = "title itemtitle producttitle movietitle booktitle itemname productname"
DESCRIPTIONS = {
    "categories": "categories category genres genre productcategory itemcategory categorycode "
    "categoryl1 categoryid maincategory class",
    "price": "price unitprice itemprice productprice itemcost regularprice variantprice",
}
RATINGS = "rating ratings overall stars starrating bookrating"
QUANTITIES = "quantityrefund quantity qty itemquantity productqty lineitemquantity units"

LOG: Names = {
    "user": """user userid uid customer customerid customerno customernumber client clientid visitor
        visitorid member memberid buyer buyerid shopperid accountid reviewerid profileid
        customeruniqueid userpseudoid
        | username email customeremail useremail | sessionid session""",
    "item": f"{ITEM_IDS} | product article movie book song track artist | {TITLES}",
    "time": """timestamp datetime time eventtime eventtimestamp unixreviewtime invoicedate orderdate
        ordertime purchasedate transactiondate eventdate date createdat datecreated ts sequence""",
    "order": """order orderid ordernumber orderno invoice invoiceno invoiceid invoicenumber basket
        basketid transactionid transaction receiptid cartid""",
    "type": "eventtype event eventname action interactiontype behaviortype type",
    "value": f"{RATINGS} {QUANTITIES} value eventvalue playcount plays count weight label",
    "status": "orderstatus financialstatus status",
    "cancelled": "cancelledat canceledat",
    "title": f"{TITLES} description product",
    **DESCRIPTIONS,
}
USER_LIKE = re.compile("(customer|user|client|buyer|member|visitor)(key|name|code|ref|hash|.*id)")
TIME_LIKE = re.compile("time|date|when|(^ts|ts$|edat$|edon$)")
OTHER_DATES = re.compile("birth|^dob|signup|signedup|regist|joined|since|release|publish|expir")


class Export(NamedTuple):
    """A maker's format in which some of the usual names would mislead."""

    maker: str
    signs: str
    """A file is of this format if it has a column from each side of the bar."""
    names: Names
    """Tried before the usual names, best first. A role with no names is left unfilled."""
    shop: bool = False
    """Whether a product without an id goes by its title, and customer 0 is a guest."""


EXPORTS = (
    Export(
        "Shopify",
        "lineitemname lineitemsku | name",
        {
            "order": "name",
            "item": "lineitemsku lineitemname",
            "title": "lineitemname",
            "price": "lineitemprice",
        },
        shop=True,
    ),
    Export(
        "WooCommerce",
        "emailbilling billingemail quantityrefund customeruser itemproductid | ordernumber orderid",
        {
            "user": "customerid customeruserid customeruser emailbilling billingemail",
            "item": "itemsku sku itemproductid productid itemname",
        },
        shop=True,
    ),
    Export("Amazon reviews", "parentasin | rating", {"item": "parentasin", "title": ""}),
)


def untyped(name: str) -> str:
    """A column's name without RecBole's type."""
    return re.sub(r":(token|float)(_seq)?$", "", name.strip(), flags=re.IGNORECASE)


def plain(name: str) -> str:
    return "".join(filter(str.isalnum, untyped(name).casefold().replace("#", "no")))


def vocabulary(*tables: Names) -> frozenset[str]:
    """Every name, for telling a header from other rows."""
    words = (word for names in tables for text in names.values() for word in text.split())
    return frozenset(map(plain, words)) - {""}
