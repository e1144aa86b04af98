"""The catalogue on its own, with no bundle."""

import gc
import tracemalloc

import pytest

from nextpick.data.catalogue import Catalogue
from nextpick.data.feed import Feed, FeedPage, pack_page
from nextpick.data.items import REMOVAL, ItemChange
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


def feed(*pages, closed=False):
    packed = (FeedPage(pack_page(items, number)) for number, items in enumerate(pages, 1))
    return Feed(tuple(packed), closed)


@pytest.fixture(params=["packed", "added", "fed"])
def make(request):
    def make(items):
        catalogue = Catalogue.of(items if request.param == "packed" else {})
        if request.param == "added":
            catalogue.update(puts(items))
        elif request.param == "fed":
            stale = dict.fromkeys(items, ITEMS["rug"])
            catalogue.update({}, feed(stale, items))
        return catalogue

    return make


@pytest.fixture
def catalogue(make):
    return make(ITEMS)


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


TITLES = {
    "85123A": "Alarm CLOCK",
    "b": "Théière en grès",
    "c": "北欧の掛け時計ホワイト",
    "d": "Berry boxes, Straße",
    "e": "Clockwork platinum",
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("clocks", "85123A"),
        ("clock", "85123A e"),
        ("85123", "85123A"),
        ("85123a", "85123A"),
        ("theiere GRES", "b"),
        ("théi", "b"),
        ("時計", "c"),
        ("berries strasse", "d"),
        ("plates", ""),
        ("lock", ""),
        (".*", ""),
    ],
)
def test_search_finds_what_people_type(make, text, expected):
    catalogue = make({item: {"title": title} for item, title in TITLES.items()})
    assert " ".join(map(catalogue.id, catalogue.search(text)[0])) == expected


def test_groups_dates_and_fees(make):
    catalogue = make(
        {
            "s": {"item_group_id": "7", "published_at": "2024-01-01", "available": True},
            "m": {"parent_id": 7, "item": "other", "id": "other"},
            "post": {"title": "Postage"},
            "kept": {"title": "Postage", "is_product": True},
        }
    )
    assert catalogue.groups[0] == catalogue.groups[1] != catalogue.groups[2] == -1
    assert (catalogue.has_groups, catalogue.offered[0]) == (True, True)
    assert catalogue.first_offered[0] == 1_704_067_200
    assert list(map(catalogue.product_row, ["m", "post", "kept"])) == [1, -1, 3]
    assert catalogue.describe(1)["item"] == "m"


def test_a_deleted_item_is_unknown_until_it_is_put(catalogue):
    catalogue.update({"rug": REMOVAL})
    catalogue.admit(["rug"])
    assert (catalogue.row("rug"), list(catalogue.ids())) == (-1, ["fan", "hat"])
    assert (catalogue.search("")[1], eligible(catalogue)) == (2, "fan hat")
    catalogue.update(puts({"rug": {}}))
    assert eligible(catalogue) == "rug fan hat"


def test_the_api_lies_over_the_feed_and_a_closed_feed_hides_the_rest():
    catalogue = Catalogue.of(ITEMS)
    catalogue.update({"new": ItemChange({"price": 2}), "hat": ItemChange({"price": 3})})
    page = {"rug": {"title": "Red rug"}, "new": {"title": "Wool fan", "price": 1}}
    catalogue.update({}, feed(page, closed=True))
    catalogue.admit(["stray"])
    assert eligible(catalogue) == "rug new"
    assert eligible(catalogue, min_price=2) == "new"
    assert (catalogue.title(0), catalogue.proxies.tolist()) == ("Red rug", [catalogue.row("fan")])
    catalogue.update({}, feed(page))
    assert eligible(catalogue) == "rug fan hat new"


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
