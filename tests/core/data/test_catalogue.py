"""The catalogue on its own, with no bundle."""

import gc
import tracemalloc

import pytest

from nextpick.data.catalogue import Catalogue
from nextpick.data.items import ItemChange
from nextpick.errors import UnknownAttributeError
from nextpick.options import ListOptions
from nextpick.ranking import rules
from nextpick.ranking.rules import Filters

ITEMS = {
    "rug": {"title": "Wool rug", "categories": ["Home", "Warm"], "market": "uk|de", "size": "1,5"},
    "fan": {"title": "Desk fan", "categories": ["Home", "Cool"], "market": "fr, de", "size": "5"},
    "hat": {"title": "Wool hat", "categories": ["Warm", "Hats, caps"], "kind": "Wear > Head"},
}


def puts(items):
    return {item: ItemChange(fields, replace=True) for item, fields in items.items()}


@pytest.fixture(params=["packed", "added"])
def catalogue(request):
    if request.param == "packed":
        return Catalogue.of(ITEMS)
    catalogue = Catalogue.of({})
    catalogue.update(puts(ITEMS))
    return catalogue


def eligible(catalogue, **options):
    mask = Filters(catalogue).eligible(ListOptions(**options)).mask
    return " ".join(catalogue.id(row) for row in mask.nonzero()[0])


def test_an_empty_catalogue_answers():
    empty = Catalogue.of({})
    assert (len(empty), empty.row("rug"), empty.attributes) == (0, -1, set())
    assert [empty.search(text)[1] for text in ("", "rug")] == [0, 0]
    options = ListOptions(category="a > b", min_price=1, boost_category="a:2", exclude="rug")
    found = Filters(empty).eligible(options)
    assert len(found.offsets) == len(found.outside_regions) == len(found.regions) == 0


def test_search_and_descriptions(catalogue):
    rows, total = catalogue.search("woo")
    assert ([catalogue.id(row) for row in rows], total) == (["rug", "hat"], 2)
    assert catalogue.describe(rows[0]) == {"item": "rug", "available": True, **ITEMS["rug"]}


@pytest.mark.parametrize(
    ("option", "value", "expected"),
    [
        ("attribute", "market:de", "rug fan"),
        ("attribute", "market:uk|de", "rug"),
        ("attribute", "market:fr, de", "fan"),
        ("attribute", "kind:Head", "hat"),
        ("attribute", "kind:Wear > Head", "hat"),
        ("attribute", "size:5", "fan"),
        ("attribute", "size:1,5", "rug"),
        ("attribute", "market:|", ""),
        ("category", "Home > Warm", "rug"),
        ("category", "Home|Cool", "fan"),
        ("category", "Warm > Hats, caps", "hat"),
        ("category", "Hats", ""),
        ("category", "Home > Garden", ""),
    ],
)
def test_a_filter_matches_a_feeds_text_and_its_parts(catalogue, option, value, expected):
    assert eligible(catalogue, **{option: value}) == expected


def test_a_changed_item_leaves_its_old_filters(catalogue):
    catalogue.update(puts({"rug": {"categories": ["Home"], "market": "uk"}}))
    assert eligible(catalogue, category="Home > Warm") == ""
    assert eligible(catalogue, attribute="market:de") == "fan"


def test_an_unknown_attribute_is_refused_until_an_item_has_it(catalogue):
    with pytest.raises(UnknownAttributeError, match=r"'colour'.*: kind, market, size\.$"):
        eligible(catalogue, attribute=["market:de", "colour:Red"])
    catalogue.update(puts({"cap": {"colour": "Red"}}))
    assert eligible(catalogue, attribute="colour:Red") == "cap"


def test_an_added_item_borrows_from_the_one_with_its_rarest_terms():
    catalogue = Catalogue.of(ITEMS)
    catalogue.update(puts({"a": {"title": "Wool fan"}, "b": {"title": "Kettle"}}))
    assert catalogue.proxies.tolist() == [catalogue.row("fan"), -1]


def bytes_kept(work):
    tracemalloc.start()
    try:
        work()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_changes_leave_nothing_behind(catalogue):
    def change():
        for k in range(2000):
            catalogue.update({"rug": ItemChange({"title": f"Rug {k}", "price": k / 7})})

    assert bytes_kept(change) < 100_000


def test_the_cache_of_filters_shrinks_as_the_catalogue_grows(catalogue, monkeypatch):
    monkeypatch.setattr(rules, "CACHED_ROWS", 200_000)
    filters = Filters(catalogue)
    catalogue.update(puts({f"new{k}": {"price": k} for k in range(5000)}))

    def filter_by_many_prices():
        for k in range(300):
            assert filters.eligible(ListOptions(max_price=k)).offsets[3] > -1e9

    assert bytes_kept(filter_by_many_prices) < 6 * rules.CACHED_ROWS
