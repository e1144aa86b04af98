"""What the columns of an item file are called. Names are written as `plain` gives them."""

from nextpick_training.ingest.names import DESCRIPTIONS, ITEM_IDS, TITLES, Names

SKUS = "sku variantsku artikelnummer ugs"
HANDLES = "handle urlhandle"
PARENTS = "parent superior übergeordnetesprodukt parentsku parentid"
GROUPS = "itemgroupid groupid variantgroupid"
TAXONOMIES = "producttype googleproductcategory"
"""What Merchant feeds have for categories. They are attributes too."""

ITEM_FILE: Names = {
    "item": f"parentasin {ITEM_IDS} id product {HANDLES}",
    "title": f"{TITLES} name product description",
    **DESCRIPTIONS,
    "available": "available availability instock published status",
    "image": """variantimage variantimageurl image imageurl imagesrc productimageurl imagelink
        images""",
    "link": "link producturl productlink permalink url",
    "is_product": "isproduct",
}
EXPORT_NAMES: Names = {
    "item": f"{SKUS} productcodesku reference referenceno",
    "title": "nom nombre",
    "categories": "kategorien catégories categorías categoriesxyz",
    "price": "regulärerpreis tarifrégulier precionormal pricetaxincluded pricetaxincl",
    "available": """publishedononlinestore visibilityincatalog productonline isinstock active
        active01 isvisible productvisible squareonlineitemvisibility veröffentlicht vorrätig
        sichtbarkeitimkatalog publié enstock visibilitédanslecatalogue publicado eninventario
        visibilidadenelcatálogo""",
    "image": "baseimage image1 imageurlsxyz bilder imágenes",
}
"""Further names, which only a shop's export is searched for."""

MOVIELENS_GENRES = """unknown Action Adventure Animation Children's Comedy Crime Documentary Drama
    Fantasy Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"""
"""The flags that end each line of MovieLens 100K's u.item, which has no header."""
