"""What columns are called in the exports that people have, and how a name is read by its words.

The last words of a name say what the column is, and those before them qualify it:
`click_article_id` is an article id, while `user_agent` is no user and `item_price` no item.
"""

import re
from typing import NamedTuple

from nextpick.data import events

type Names = dict[str, str]
"""For each role, its `plain` names from best to worst. A user or item name is no better than the
others between the same two bars: a file that has two of those gets a question."""


def _ids(nouns: str) -> str:
    ends = ("id", "uuid", "no", "nr", "num", "number", "code", "key")
    return " ".join(noun + end for noun in nouns.split() for end in ends)


ITEM_IDS = """item itemid itemno itemnumber itemcode productid productcode sku variantsku stockcode
    articleid asin isbn movieid bookid songid trackid artistid videoid venueid businessid gameid"""
TITLES = "title itemtitle producttitle movietitle booktitle itemname productname"
ITEM_NAMES = f"{TITLES} | itemdescription productdescription articlename songname trackname"
"""What stands for the item in a log with no item ids."""
DESCRIPTIONS = {
    "categories": "categories category genres genre productcategory itemcategory categorycode "
    "categoryl1 categoryid maincategory class",
    "price": "price unitprice itemprice productprice regularprice variantprice",
}
RATINGS = "rating ratings overall stars starrating bookrating"
QUANTITIES = "quantityrefund quantity qty itemquantity productqty units"
VAGUE_VALUES = "value eventvalue playcount listencount plays clicks count vote weight label"
CLICKED = "clicked click isclick isclicked wasclicked hasclicked clk"
LIKED = "liked like islike isliked label"
VOTES = f"{LIKED} feedback thumb thumbs score reaction sentiment preference response"

_MORE_ITEMS = """item product article listing content post news story recipe course album show film
    episode program app ad offer deal job hotel restaurant place document goods merchandise anime"""
LOG: Names = {
    "user": f"""user uid customer client member buyer shopper reviewerid accountid profileid
        {_ids("user customer cust client member buyer shopper")}
        | username email emailaddress customeremail useremail
        | {_ids("subscriber player listener reader viewer student learner person household")}""",
    "visitor": f"""visitor visitorid fullvisitorid anonymousid anonid userpseudoid distinctid
        cookieid clientid deviceid domainuserid {_ids("session visit")} session usersession""",
    "item": f"""{ITEM_IDS} listingid | product article movie book song track artist
        | {_ids(_MORE_ITEMS)} | variantid skuid barcode ean upc gtin""",
    "time": """timestamp datetime time eventtime eventtimestamp unixreviewtime invoicedate orderdate
        ordertime purchasedate transactiondate eventdate date createdat datecreated ts sequence""",
    "order": f"""order {_ids("order")} invoice {_ids("invoice")} basket basketid transactionid
        transaction {_ids("transaction receipt bill")} cartid""",
    "type": """eventtype event eventname action actiontype interactiontype behaviortype
        behaviourtype feedbacktype type""",
    "value": f"{RATINGS} {QUANTITIES} {VAGUE_VALUES}",
    "status": "orderstatus financialstatus status",
    "cancelled": "cancelledat canceledat",
    "title": f"{ITEM_NAMES.replace('|', '')} description product",
    **DESCRIPTIONS,
}
USER_LIKE = re.compile("(customer|user|client|buyer|member|visitor)(name|ref|hash|.*id)")
TYPE_LIKE = re.compile(
    "(type|kind|event|action|activity|behaviou?r|feedback|verb|vote|thumbs?)(name)?$"
)
TIME_LIKE = re.compile("time|date|when|(^ts|ts$|edat$|edon$)")
OTHER_DATES = re.compile("birth|^dob|signup|signedup|regist|joined|since|release|publish|expir")
EVENT_WORD = re.compile(
    "(click|view|visit|play|watch|listen|order|review|event|action|interaction|transaction)(ed)?"
    "|purchased?|rated|rating|sales?|sold|bought|given"
)
"""A word that ties a name to the row's own event."""

_NOISE = re.compile("unique|hashed|raw|ms|millis|micros|unix|epoch|utc|gmt|local")
_SPECIFIC = re.compile(".*id|sku|asin|isbn|email|rating|quantity|qty")
"""Single words that mean the same whatever qualifies them. `type`, `order` and `count` do not."""
_ELSEWHERE = re.compile(
    r"\b(seller|vendor|supplier|merchant|staff|employee|cashier|agent|admin|author|owner|creator"
    r"|host|store|shop|ship\w*|deliver\w*|parent|prev\w*|next|first|last|related|similar|refer\w*"
    r"|recommended|original|total|num|number|avg|average|mean|max|min|is|has|accepts|inventory"
    r"|available|pack|refund\w*|return\w*|cancel\w*)\b.* \w"
    r"|\b(order|line|cart) item( id| no| number| key)?$|\bstock q"
    r"|\b(product|item|movie|imdb|content|age) rating$|^(click|view|play) order$"
)
"""Names that are about someone or something other than the row's user, item or event."""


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
        {"order": "name", "item": "lineitemsku", "price": "lineitemprice"},
        shop=True,
    ),
    Export(
        "WooCommerce",
        "billingemail quantityrefund customeruser itemproductid | ordernumber orderid",
        {
            "user": "customerid customeruserid customeruser billingemail",
            "item": "itemsku sku itemproductid productid itemname",
            "price": "itemcost",  # What the customer paid. Anywhere else it is what the shop did.
        },
        shop=True,
    ),
    Export("Amazon reviews", "parentasin | rating", {"item": "parentasin", "title": ""}),
)


def untyped(name: str) -> str:
    """A column's name without RecBole's type."""
    return re.sub(r":(token|float)(_seq)?$", "", name.strip(), flags=re.IGNORECASE)


def plain(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return events.plain(untyped(name).replace("#", "no"))


def words(name: str) -> list[str]:
    """A name's words. Those of `Email (Billing)`, `Qty Ordered` and `id_order` are turned round."""
    name = re.sub(r"(.*)\((.*)\)$", r"\2 \1", untyped(name)).replace("#", " no ")
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\b[Ll]ine)(?=item)", " ", name)
    found = [w for w in re.findall(r"[^\W_]+", name.casefold()) if not _NOISE.fullmatch(w)]
    if found[:1] == ["id"]:
        return [*found[1:], "id"]
    if found[1:] and EVENT_WORD.fullmatch(found[-1]) and found[-1].endswith(("d", "ght", "ven")):
        return [found[-1], *found[:-1]]
    return found


def spellings(name: str) -> set[str]:
    """The `plain` forms of a whole name."""
    return {plain(name), "".join(words(name))}


def endings(name: str) -> set[str]:
    """What a name is without some of its qualifiers: `articleid` for `click_article_id`."""
    found = words(name)
    ends = {"".join(found[start:]) for start in range(1, len(found) - 1)}
    if found[1:] and (_SPECIFIC.fullmatch(found[-1]) or all(map(EVENT_WORD.fullmatch, found[:-1]))):
        ends.add(found[-1])
    return ends


def is_about_another(name: str) -> bool:
    """Whether a qualifier turns the name away from the event: `seller_user_id`, `avg_rating`."""
    return bool(_ELSEWHERE.search(" ".join(words(name))))


def vocabulary(*tables: Names) -> frozenset[str]:
    """Every name, for telling a header from other rows."""
    listed = (word for names in tables for text in names.values() for word in text.split())
    return frozenset(map(plain, listed)) - {""}
