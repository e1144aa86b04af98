"""What each kind of list holds, and the promises that all of them keep."""

import shutil
import time
from pathlib import Path

import pytest

import nextpick
from nextpick.bundle.first_day import first_day_bundle
from nextpick.data.events import PURCHASE, REFUND, REJECTION, Event
from nextpick.data.items import ItemChange
from nextpick.errors import QueryError
from nextpick.options import ListOptions
from nextpick.queries import Query
from nextpick.ranking.kinds import KINDS
from nextpick.recommender import Recommender
from tests.support.bundles import LOG_END, planted_bundle
from tests.support.lists import call, ids

DAY = 86400.0
ITEMS = [f"i{k}" for k in range(100)]
ARCHIVES = sorted((Path(__file__).parents[2] / "formats").glob("*.tar.xz"))
every_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture
def model():
    return Recommender(planted_bundle())


def bought(item, *days_ago, weight=PURCHASE, now=LOG_END):
    return [Event(item, now - DAY * days, weight) for days in days_ago]


def query(kind, events=(), item="i3", **options):
    events = sorted(events, key=lambda event: event.time)
    items = ITEMS if kind == "rank" else ()
    return Query(KINDS[kind].options(**options), None, events, kind=kind, item=item, items=items)


def live(model, *args, **options):
    return ids(model.answer([query(*args, **options)])[0])


def shopper():
    return [event for k in range(0, 100, 2) for event in bought(f"i{k}", k, 2 * k + 5)]


@every_kind
@pytest.mark.parametrize("options", [{}, {"max_per_category": 7}, {"boost_category": "bag:3"}])
def test_pages_have_no_overlap_or_gap(model, kind, options):
    [whole] = model.answer([query(kind, shopper(), n=100, **options)])
    pages = model.answer(
        [query(kind, shopper(), n=7, offset=k, **options) for k in range(0, 105, 7)]
    )
    assert [pick for page in pages for pick in page.items] == whole.items
    assert len(set(ids(whole))) == len(whole.items) >= 35
    scores = [pick["score"] for pick in whole.items]
    assert scores == sorted(scores, reverse=True)


@every_kind
def test_every_option_applies(model, kind):
    options = {"category": "lamp", "attribute": "colour:red", "max_price": 60, "repeats": True}
    found = live(model, kind, shopper(), exclude="i12", boost_item="i52:1000", **options)
    assert (found[0], set(found)) == ("i52", {"i2", "i22", "i32", "i42", "i52"})
    [explained] = model.answer([query(kind, shopper(), reasons=True)])
    assert explained.source == kind
    assert all(isinstance(pick["reasons"], list) for pick in explained.items)


def test_no_list_depends_on_its_batch(model):
    queries = [query(kind, shopper()[:size]) for kind in KINDS for size in (0, 5, 40)]
    assert model.answer(queries) == [model.answer([one])[0] for one in queries]


@every_kind
def test_only_rank_keeps_a_withdrawn_item(model, kind):
    best = live(model, kind, shopper())[0]
    model.update_items({best: ItemChange({"available": False})})
    assert (best in live(model, kind, shopper())) == (kind == "rank")


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_every_model_of_every_format_gives_every_kind(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path, filter="data")
    for pointer in tmp_path.glob("*/current"):
        model = nextpick.load(pointer.parent)
        user, item = model.users[1], model.catalogue.id(3)
        picked = {event.item for event in model.histories.trained_events(user)}
        for kind in KINDS:
            assert call(model, kind, user, item, repeats=True, reasons=True).items or (
                kind == "buy-again" and not model.card.reading["orders"]
            )
        assert set(ids(model.recently_viewed(user, n=1000))) <= picked
        if model.card.reading["orders"]:
            assert set(ids(model.buy_again(user, n=1000))) == picked
            assert not picked & set(ids(model.similar(item, user)))


@pytest.mark.parametrize("size", [0, 3])
def test_a_first_days_model_gives_every_kind(size):
    lamps = {f"i{k}": {"title": f"Lamp {k}", "available": True} for k in range(100)}
    model = Recommender(first_day_bundle(dict(list(lamps.items())[:size])))
    for kind in KINDS.keys() - {"similar"}:
        found = live(model, kind, item=None)
        assert sorted(found) == sorted(ITEMS) if kind == "rank" else set(found) <= set(ITEMS[:size])
    model.update_items({item: ItemChange(lamps[item], True) for item in ITEMS[size:]})
    for kind in KINDS:
        assert len(live(model, kind, shopper(), n=10, reasons=True)) == 10


def test_a_query_that_lacks_something_is_refused(model):
    for kind, field in (("similar", "item"), ("cheapest", "kind")):
        with pytest.raises(QueryError) as caught:
            model.answer([Query(ListOptions(), kind=kind)])
        assert caught.value.field == field


@pytest.mark.parametrize("kind", ["similar", "bought-together", "trending", "new"])
def test_a_user_is_not_shown_what_they_bought(model, kind):
    owned, disliked, viewed = live(model, kind, n=3)
    events = bought(owned, 3) + bought(disliked, 2, weight=REJECTION) + bought(viewed, 1, weight=1)
    assert {owned, disliked, viewed} & set(live(model, kind, events, n=30)) == {viewed}
    assert {owned, disliked} & set(live(model, kind, events, n=30, repeats=True)) == {owned}
    assert len(live(model, kind, events)) == 10


@pytest.mark.parametrize("kind", ["similar", "bought-together"])
def test_an_items_list_leans_to_its_user(model, kind):
    options = {"category": ["lamp", "teacup"], "max_price": 60, "n": 24}
    lamps = [
        [int(item[1:]) % 5 == 2 for item in ids(call(model, kind, user, "i3", **options))]
        for user in ("u2", None, "u1")
    ]
    for_lamp_lover, for_nobody, for_tea_lover = (sum(marks[:12]) for marks in lamps)
    assert for_lamp_lover > for_nobody > for_tea_lover
    assert call(model, kind, "stranger", "i3") == call(model, kind, None, "i3")
    assert {int(item[1:]) % 5 for item in ids(call(model, kind, "u2", "i3"))} == {3}


def test_trending_is_by_popularity_and_follows_the_crowd(model):
    assert ids(model.trending(n=3)) == ["i0", "i1", "i2"]
    model.observe([(f"v{k}", "i77", LOG_END + k, 1.0, None) for k in range(300)])
    assert ids(model.trending(n=1)) == ["i77"]


def test_new_goes_by_the_catalogues_date_or_else_the_first_event(model):
    firsts = {}
    for event in (e for user in model.users for e in model.histories.trained_events(user)):
        firsts[event.item] = min(event.time, firsts.get(event.item, event.time))
    found = ids(model.new(n=100))
    assert [firsts[item] for item in found[: len(firsts)]] == sorted(firsts.values(), reverse=True)
    dates = {"i1": "2020-01-01", "fresh": "2021-01-01", found[0]: "2001-01-01"}
    model.update_items({i: ItemChange({"created_at": day}, True) for i, day in dates.items()})
    assert ids(model.new(n=2)) == ["fresh", "i1"]
    assert ids(model.new(n=200)).index(found[0]) >= len(firsts)


@pytest.mark.parametrize("now", [LOG_END, time.time()], ids=["an old log", "today"])
@pytest.mark.parametrize(
    ("due", "other"),
    [
        ((29, 59, 89), (2, 32, 62)),
        ((30, 60, 90, 120), range(1, 70, 7)),
        ((7, 14, 21, 28), range(300, 370, 7)),
        ((10, 20, 31, 40), (10,)),
    ],
    ids=["just bought", "more often, but just bought", "given up", "bought once"],
)
def test_buy_again_puts_what_is_due_first(model, now, due, other):
    model.histories.now = LOG_END
    for first, second in (("i1", "i2"), ("i2", "i1")):
        events = bought(first, *due, now=now) + bought(second, *other, now=now)
        assert live(model, "buy-again", events) == [first, second]


def test_buy_again_holds_only_purchases_that_were_kept(model):
    events = bought("i1", 9) + bought("i2", 9) + bought("i2", 8, weight=REFUND)
    events += bought("i4", 1, weight=1) + bought("i5", 1, weight=2)
    assert live(model, "buy-again", events) == ["i1"]
    assert model.buy_again("u1").items == model.buy_again("stranger").items == []


def test_recently_viewed_is_distinct_and_newest_first(model):
    earlier = [event.item for event in model.histories.trained_events("u1")][::-1]
    found = ids(model.recently_viewed("u1", ["i0", "i5", "gone", "i0"]))
    assert found == ["i0", "i5", *earlier]
    assert model.recently_viewed("stranger").items == []


def test_rank_lists_all_of_the_given_items_and_no_others(model):
    seen = model.histories.trained_events("u1")[-1].item
    given = ["zz", "i0", seen, "aa", "i2", "i0", "zz", "mm"]
    found = ids(model.rank(given, "u1"))
    assert (found[0], set(found[1:3]), found[3:]) == (seen, {"i0", "i2"}, ["zz", "aa", "mm"])
    assert [ids(model.rank(given, "u1", n=2, offset=k)) for k in (2, 4)] == [found[2:4], found[4:]]
    assert ids(model.rank(given, exclude="aa,i0"))[-2:] == ["zz", "mm"]
    assert ids(model.rank(given, category="lamp")) == ["i2"]
    assert (ids(model.rank(["b", "a"])), ids(model.rank([]))) == (["b", "a"], [])
    assert ids(model.rank(ITEMS, history=["i2"])) == ids(
        model.recommend(None, "i2", n=100, repeats=True)
    )
    assert ids(model.rank(ITEMS[::-1])) == ITEMS
