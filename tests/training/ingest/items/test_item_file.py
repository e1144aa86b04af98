"""Shops' product exports. The rows are made up; the columns are their makers'."""

import json

import pytest

from nextpick.data.items import group_of
from nextpick.errors import NextpickError
from nextpick_training.ingest.items import item_file
from tests.support.logs import catalogue, read, save

ON_OFFER = {"available": True}
SHOPIFY_HEADERS = {
    "old": "Handle,Title,Vendor,Published,Status,Option1 Name,Option1 Value,Option2 Name,"
    "Option2 Value,Variant SKU,Variant Price,Variant Barcode,Image Src,Variant Image,Cost per item,"
    "Source (product.metafields.custom.source)",
    "new": "URL handle,Title,Vendor,Published on online store,Status,Option1 name,Option1 value,"
    "Option2 name,Option2 value,SKU,Price,Barcode,Product image URL,Variant image URL,"
    "Cost per item,Source (product.metafields.custom.source)",
}
SHOPIFY_ROWS = """
scarf,Scarf,Loom,TRUE,active,Colour,Red,Size,Long,SC-R,30,501,https://s/1.jpg,https://s/r.jpg,7.77,SECRET
scarf,,,,,,Blue,,Long,,32,,,,7.77,
scarf,,,,,,Green,,Short,,28,,,,7.77,
scarf,,,,,,,,,,,,https://s/2.jpg,,,
candle,Candle,Wick,TRUE,active,Title,Default Title,,,,8,,,,7.77,
cap,Cap,Loom,FALSE,active,Size,S,,,CAP-S,9,,,,7.77,
cap,,,,,,M,,,CAP-M,9,,,,7.77,
vase,Vase,Kiln,TRUE,draft,Title,Default Title,,,VASE,9,,,,7.77,
bowl,Bowl,Kiln,TRUE,unlisted,Title,Default Title,,,BOWL,9,,,,7.77,
scarf-copy,Scarf (Copy),Loom,TRUE,draft,Colour,Red,,,SC-R,1,,,,7.77,
"""
WOO = """\
ID,Type,SKU,Name,Published,Visibility in catalog,In stock?,Purchase note,Regular price,Categories,\
Images,Parent,Download 1 URL,Attribute 1 name,Attribute 1 value(s),Attribute 1 visible,\
Attribute 2 name,Attribute 2 value(s),Attribute 2 visible,Meta: _paid
1,variable,COAT,Coat,1,visible,1,SECRET,,"Wear > Coats, Hats\\, caps",\
"https://w/w_9,h_9/1.jpg, https://w/2.jpg",,,Size,"S, M",1,Mill,SECRET,0,7.77
2,variation,COAT-S,Coat - S,1,visible,1,,90,,,COAT,,Size,S,,,,,7.77
3,variation,COAT-M,Coat - M,1,visible,0,,95,,https://w/m.jpg,id:1,,Size,M,,,,,7.77
4,variation,,Coat - L,1,visible,1,,95,,,COAT,,Size,L,,,,,7.77
5,variable,,Vest,'-1,visible,1,,,Wear,,,,,,,,,,
6,variation,VEST-S,Vest - S,1,visible,1,,20,,,id:5,,,,,,,,
7,"simple, downloadable",,Pattern,1,catalog,backorder,,4,,,,https://w/SECRET.pdf,,,,,,,
8,simple,PRIVATE,Belt,0,visible,1,,4,,,,,,,,,,,
9,simple,HIDDEN,Pin,1,hidden,1,,4,,,,,,,,,,,
10,simple,PENDING,Tie,2,visible,1,,4,,,,,,,,,,,
"""


def described(folder, items, logged, **options):
    rows = "".join(f"1,{item}\n" for item in logged)
    log, reading = read(folder, f"user,item\n{rows}", items=save(folder, items, "items"), **options)
    return catalogue(log), reading


def available(items):
    return {item for item, fields in items.items() if fields.get("available", True)}


def leaks(items, reading):
    shown = json.dumps([items, reading.public()])
    return [
        text for text in ("SECRET", "7.77", *reading.item_file.private_columns) if text in shown
    ]


@pytest.mark.parametrize("header", SHOPIFY_HEADERS.values(), ids=SHOPIFY_HEADERS)
def test_shopify(tmp_path, header):
    logged = ["SC-R", "Scarf - Blue / Long", "Candle", "CAP-M", "VASE", "BOWL"]
    items, reading = described(tmp_path, header + SHOPIFY_ROWS, logged)
    assert items.keys() - logged == {"Scarf - Green / Short", "CAP-S"}
    assert available(items) == {"SC-R", "Scarf - Blue / Long", "Scarf - Green / Short", "Candle"}
    blue, red = items["Scarf - Blue / Long"], items["SC-R"]
    shared = {"title": "Scarf", "vendor": "Loom", "size": "Long"}
    assert blue.items() >= (shared | {"price": 32, "image": "https://s/1.jpg"}).items()
    assert red.items() >= (shared | {"price": 30, "image": "https://s/r.jpg"}).items()
    assert (red["colour"], blue["colour"]) == ("Red", "Blue")
    assert "501" in red.values()
    assert "501" not in blue.values()
    assert (reading.unlisted_items, leaks(items, reading)) == (0, [])


def test_shopify_beside_a_log_of_names_or_of_handles(tmp_path):
    export = SHOPIFY_HEADERS["new"] + SHOPIFY_ROWS
    items, reading = described(tmp_path, export, ["Scarf - Red / Long", "Cap - M"])
    assert (items["Cap - M"]["title"], reading.unlisted_items) == ("Cap", 0)
    scarf = described(tmp_path, export, ["scarf"])[0]["scarf"]
    assert (scarf["colour"], scarf["price"]) == ("Blue|Green|Red", 30)


def test_woocommerce(tmp_path):
    items, reading = described(tmp_path, WOO, ["COAT-S", "Pattern", "VEST-S"])
    assert available(items) == {"COAT", "COAT-S", "Pattern"}
    assert items.keys() - available(items) == {
        "COAT-M",
        "Vest",
        "VEST-S",
        "PRIVATE",
        "HIDDEN",
        "PENDING",
    }
    small, medium = items["COAT-S"], items["COAT-M"]
    assert small["categories"] == medium["categories"] == ["Wear", "Coats", "Hats, caps"]
    assert (small["image"], medium["image"]) == ("https://w/w_9,h_9/1.jpg", "https://w/m.jpg")
    assert (small["size"], items["COAT"]["size"], "price" in items["COAT"]) == ("S", "S, M", False)
    assert leaks(items, reading) == []
    assert reading.item_file.private_columns == [
        "Type",
        "Purchase note",
        "Download 1 URL",
        "Meta: _paid",
    ]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (SHOPIFY_HEADERS["old"] + SHOPIFY_ROWS, {"SC-R": "scarf", "CAP-M": "cap", "VASE": None}),
        (WOO, {"COAT": "COAT", "COAT-S": "COAT", "COAT-M": "COAT", "Pattern": None}),
        ("item,parent_id\n1,0\n2,1\n3,0\n4,9\n", {"1": "1", "2": "1", "3": None, "4": "9"}),
        ("item,Group ID\na,7\nb,7\nc,\n", {"a": "7", "b": "7", "c": None}),
    ],
    ids=["shopify", "woocommerce", "parents", "groups"],
)
def test_variants_share_a_group_however_the_file_is_cut_up(tmp_path, monkeypatch, rows, expected):
    items, _ = described(tmp_path, rows, expected)
    assert {item: group_of(items[item]) for item in expected} == expected
    monkeypatch.setattr(item_file, "PART_ROWS", 2)
    assert described(tmp_path, rows, expected)[0] == items


def test_a_sold_out_variant_leaves_the_others_available(tmp_path):
    rows = "handle,sku,title,in stock\nmug,S,Mug,no\nmug,L,,yes\n"
    assert available(described(tmp_path, rows, "SL")[0]) == {"L"}


@pytest.mark.parametrize(
    "header",
    [
        "sku,name,color,store_view_code,attribute_set_code,x1",
        "Product Code/SKU,Product Name,Color,Bin Picking Number,Track Inventory,Fixed Shipping",
        "Reference #,Name,Color,Active (0/1),Tax rules ID,Ecotax",
        "SKU,TITLE,COLOR,CURRENCY_CODE,IMAGE1,QUANTITY",
        "SKU,Item Name,Color,Token,Variation Name,Default Vendor Name",
        "id,title,color,gtin,custom_label_0,auto_pricing_min_price",
        "id,title,color,x1,x2,cost_of_goods_sold",
        "Artikelnummer,Name,Color,Hinweis zum Kauf,Lager,x1",
        "UGS,Nom,Color,Prix d'achat,Rayon,x1",
        "item,title,color,supplier,vendor,x1",
        "item,title,color,internalNotes,x1,x2",
        "item,title,color,x1,x2,Item Cost",
        "item,title,color,x1,x2,Trade price",
        "item,title,color," + "," * 30 + "x1,x2,x3",
    ],
)
def test_only_what_is_known_to_be_public_leaves_an_export(tmp_path, header):
    known = ("Active (0/1)", "CURRENCY_CODE", "IMAGE1", "gtin")
    rest = ["1" if name in known else "7.77" for name in header.split(",")[3:]]
    items, reading = described(tmp_path, f"{header}\nm,Mug,Red,{','.join(rest)}\n", "m")
    assert (items["m"]["title"], items["m"]["color"]) == ("Mug", "Red")
    assert leaks(items, reading) == []
    assert header.split(",")[-1] in reading.item_file.private_columns


def test_every_column_of_a_handmade_file_is_an_attribute(tmp_path):
    rows = "item,title,Costume,notebook size,metal,wattage\nm,Mug,a,b,c,d\n"
    found = {"title": "Mug", "costume": "a", "notebook_size": "b", "metal": "c", "wattage": "d"}
    assert described(tmp_path, rows, "m")[0] == {"m": found | ON_OFFER}


def test_a_flag_makes_columns_public(tmp_path):
    rows = "item,wattage,Tasting notes,cost\nm,40,Plum,7.77\n"
    items, reading = described(tmp_path, rows, "m", attributes=["wattage,tasting_notes"])
    assert items == {"m": {"wattage": "40", "tasting_notes": "Plum"} | ON_OFFER}
    assert reading.item_file.private_columns == ["cost"]
    with pytest.raises(NextpickError, match="no column 'watts' for --attributes"):
        described(tmp_path, rows, "m", attributes=["watts"])


def test_json_lists_are_values_and_nested_records_are_left_out(tmp_path):
    record = {"item": "m", "market": ["uk", "de"], "pricing": {"paid": 7.77}}
    items, _ = described(tmp_path, json.dumps(record), "m")
    assert items == {"m": {"market": ["uk", "de"]} | ON_OFFER}


def test_money_in_a_file_with_no_header_is_no_category(tmp_path):
    items, _ = described(tmp_path, "1,Mug,7.77\n2,Jug,3.50\n", "12")
    assert items == {"1": {"title": "Mug"} | ON_OFFER, "2": {"title": "Jug"} | ON_OFFER}
