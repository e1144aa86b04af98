"""What the columns of an item file are called."""

from nextpick_training.ingest.names import DESCRIPTIONS, ITEM_IDS, TITLES, Names

ITEM_FILE: Names = {
    "item": f"parentasin {ITEM_IDS} id product handle",
    "title": f"{TITLES} name product description",
    **DESCRIPTIONS,
    "available": "available availability instock published status",
    "image": "image imageurl imagesrc",
}
MOVIELENS_GENRES = """unknown Action Adventure Animation Children's Comedy Crime Documentary Drama
    Fantasy Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"""
"""The flags that end each line of MovieLens 100K's u.item, which has no header."""
