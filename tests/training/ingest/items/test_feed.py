"""Google Merchant feeds, and feeds that are not whole. The rows are made up."""

import gzip

import pytest

from nextpick.errors import NextpickError
from nextpick_training.ingest import ReadOptions
from nextpick_training.ingest.items.feed import FeedFile
from tests.support.logs import save

TSV = """\
id|title|link|image link|availability|price|product_type|google_product_category|item_group_id\
|color|custom_label_0|cost_of_goods_sold
007|12" pan & lid|https://s/7?a=1,2|https://s/7.jpg|preorder|1,299.50 USD|Home > Pans,Sale||P\
|Red|high margin|7.77 USD
8|Théière|||out_of_stock|5.00 USD||Food, Drink|||low margin|
""".replace("|", "\t")
FIRST = """<g:id>007</g:id><title><![CDATA[12" pan & lid]]></title>
<g:image_link>https://s/7.jpg</g:image_link><g:availability>in stock</g:availability>
<g:shipping><g:country>US</g:country><g:price>9.00 USD</g:price></g:shipping>
<g:price>1,299.50 USD</g:price><g:product_type>Home &gt; Pans</g:product_type>
<g:product_type>Sale</g:product_type><g:item_group_id>P</g:item_group_id><g:color>Red</g:color>
<g:custom_label_0>high margin</g:custom_label_0>
<g:cost_of_goods_sold>7.77 USD</g:cost_of_goods_sold>"""
SECOND = """<g:id>8</g:id><g:title>Théière</g:title><g:availability>out of stock</g:availability>
<g:price>5.00 USD</g:price><g:google_product_category>Food, Drink</g:google_product_category>"""
GOOGLE = 'xmlns:g="http://base.google.com/ns/1.0"'
RSS = f"""<?xml version="1.0" encoding="ISO-8859-1"?><rss version="2.0" {GOOGLE}><channel>
<title>Shop</title><item>{FIRST}<link>https://s/7?a=1,2</link></item><item>{SECOND}</item>
</channel></rss>""".encode("latin-1")
ATOM = f"""<feed xmlns="http://www.w3.org/2005/Atom" {GOOGLE}><title>Shop</title>
<entry><id>tag:1</id><link rel="edit" href="no"/><link href="https://s/7?a=1,2"/>{FIRST}</entry>
<entry>{SECOND}</entry></feed>"""


def read(folder, content):
    [items] = FeedFile(save(folder, content, "feed"), ReadOptions()).parts(())
    return items


@pytest.mark.parametrize(
    "content", [TSV, RSS, ATOM, gzip.compress(RSS, mtime=0)], ids=["tsv", "rss", "atom", "gzip"]
)
def test_a_merchant_feed(tmp_path, content):
    items = read(tmp_path, content)
    assert items["007"].pop("product_type").startswith("Home > Pans")
    assert items == {
        "007": {
            "title": '12" pan & lid',
            "link": "https://s/7?a=1,2",
            "image": "https://s/7.jpg",
            "available": True,
            "price": 1299.5,
            "categories": ["Home", "Pans", "Sale"],
            "item_group_id": "P",
            "color": "Red",
        },
        "8": {
            "title": "Théière",
            "available": False,
            "price": 5,
            "categories": ["Food, Drink"],
            "google_product_category": "Food, Drink",
        },
    }


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (RSS[:-40], "not whole"),
        (TSV[:-30], "half written"),
        ('{"item": "a", "title": "A"}\n{"item": "b", "ti', "half written"),
        (gzip.compress(RSS, mtime=0)[:-20], "Cannot read"),
        ("", "empty"),
        ("<rss><channel/></rss>", "no RSS <item>"),
        (f'<!DOCTYPE r [<!ENTITY e0 "ha">{ENTITIES}]><rss>&e9;</rss>', "amplification"),
        ('<!DOCTYPE r [<!ENTITY e SYSTEM "feed">]><rss>&e;</rss>', "undefined entity"),
    ],
    ids=["xml", "tsv", "json", "gzip", "empty", "no items", "expansion", "external"],
)
def test_a_broken_feed_is_refused(tmp_path, content, problem):
    with pytest.raises(NextpickError, match=problem):
        read(tmp_path, content)
