"""The variants of one product take one place in a list."""

import numpy as np
import pytest

from nextpick.data.events import PURCHASE, Event
from nextpick.data.items import ItemChange
from nextpick.options import ListOptions
from nextpick.queries import Query
from nextpick.ranking.kinds import KINDS
from nextpick.ranking.variants import Variants
from nextpick.recommender import Recommender
from tests.support.bundles import LOG_END, planted_bundle
from tests.support.lists import call, ids

SIZE, GROUPED = 400, 300


def product(item):
    """Each of the first items is one of twenty variants, which are all of its topic."""
    k = int(item[1:])
    return f"p{k % 15}" if k < GROUPED else item


def group(model):
    items = (f"i{k}" for k in range(GROUPED))
    model.update_items({item: ItemChange({"item_group_id": product(item)}) for item in items})
    return model


@pytest.fixture(scope="module")
def model():
    return group(Recommender(planted_bundle(items=SIZE)))


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"rank", "buy-again", "recently-viewed"}))
@pytest.mark.parametrize("user", [None, "u1"])
def test_pages_hold_each_product_once(model, kind, user):
    pages = [ids(call(model, kind, user, "i3", offset=k, repeats=True)) for k in range(0, 130, 10)]
    listed = [product(item) for page in pages for item in page]
    own = {"p3"} if KINDS[kind].is_for_an_item else set()
    assert sorted(listed) == sorted({product(f"i{k}") for k in range(SIZE)} - own)
    assert {len(page) for page in pages[:11]} == {10}


def test_a_product_stands_where_its_best_eligible_variant_would(model):
    plain = Recommender(planted_bundle(items=SIZE))
    options = {"attribute": "colour:blue", "repeats": True}
    best = {product(item): item for item in ids(plain.recommend("u1", n=SIZE, **options))[::-1]}
    expected = [i for i in ids(plain.recommend("u1", n=SIZE, **options)) if best[product(i)] == i]
    assert ids(model.recommend("u1", n=20, **options)) == expected[:20]
    assert ids(model.recently_viewed(None, ["i0", "i1", "i15"])) == ["i15", "i1"]
    assert len(model.rank(["i0", "i15", "i30"]).items) == 3


@pytest.mark.parametrize("kind", ["personal", "similar", "bought-together", "trending", "new"])
def test_buying_one_hides_the_rest(model, kind):
    for repeats in (False, True):
        options, events = ListOptions(n=SIZE, repeats=repeats), [Event("i16", LOG_END, PURCHASE)]
        [ranking] = model.answer([Query(options, None, events, kind=kind, item="i3")])
        assert ("p1" in map(product, ids(ranking))) == repeats


def test_a_change_of_groups_counts_at_once():
    model = Recommender(planted_bundle())
    for name, expected in (("shirt", ["i0", "i2"]), (None, ["i0", "i1"])):
        model.update_items(dict.fromkeys(["i0", "i1"], ItemChange({"item_group_id": name})))
        assert ids(model.trending(n=2)) == expected
    assert model.histories.variants is None


def test_siblings_of_random_groups():
    random = np.random.default_rng(0)
    for _ in range(50):
        groups, rows = random.integers(-1, 12, 30), random.integers(0, 30, 4)
        siblings = np.isin(groups, groups[rows]) & (groups >= 0)
        assert set(Variants(groups).with_siblings(rows)) == {*rows, *np.flatnonzero(siblings)}
    assert not Variants(np.arange(5))
