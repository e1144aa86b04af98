"""What the crowd does reaches every kind of list, counted by users and on the events' own times."""

import gc
import random
import tracemalloc

import numpy as np
import pytest

from nextpick.crowd import picks
from nextpick.crowd.counts import Counts
from nextpick.crowd.window import CrowdEvent
from nextpick.data import catalogue, layers
from nextpick.data.events import REJECTION, Event
from nextpick.data.items import ItemChange
from nextpick.data.owners import Merge
from nextpick.options import RecommendOptions
from nextpick.queries import Personal
from nextpick.recommender import Recommender
from tests.support.bundles import LOG_END, planted_bundle

TODAY = 1_800_000_000.0


@pytest.fixture
def model():
    return Recommender(planted_bundle(items=200))


def visits(count, *items, at=TODAY, name="v", weight=1.0, ordered=False):
    return [
        CrowdEvent(
            f"{name}{k}", item, at + k / 10 + place / 100, weight, (ordered and f"o{k}") or None
        )
        for k in range(count)
        for place, item in enumerate(items)
    ]


def ids(ranking):
    return [pick["item"] for pick in ranking.items]


def every_list(model):
    return [
        model.recommend(),
        model.recommend("u1"),
        model.recommend(history=["i7"], n=60),
        model.similar("i7"),
        model.bought_together("i7"),
    ]


def test_a_thousand_visitors_lift_an_item_for_everybody(model):
    assert "i198" not in ids(model.recommend()) + ids(model.recommend("u1"))
    model.observe(visits(1000, "i198"))
    assert ids(model.recommend())[0] == ids(model.recommend("u1"))[0] == "i198"
    assert "i198" not in ids(model.similar("i7"))


def test_what_follows_an_item_reaches_those_who_picked_it(model):
    model.observe(visits(30, "i7", "i198") + visits(300, "i3", name="w"))
    assert ids(model.recommend(history=["i7"]))[0] == ids(model.similar("i7"))[0] == "i198"
    assert "i198" not in ids(model.similar("i12"))


def test_what_follows_an_item_matters_little_after_the_visit(model):
    model.observe(visits(30, "i7", "i198") + visits(300, "i3", name="w"))
    during, after = (
        model.answer([Personal(RecommendOptions(), events=[Event("i7", TODAY - pause)])])[0]
        for pause in (60, 86400)
    )
    assert (ids(during)[0], ids(after)[0]) == ("i198", "i3")


def test_what_is_bought_with_an_item_reaches_its_carts(model):
    model.observe(
        visits(30, "i198", "i7", weight=3.0, ordered=True) + visits(30, "i7", at=TODAY + 9)
    )
    assert ids(model.bought_together(["i12", "i7"]))[0] == "i198"


@pytest.mark.parametrize("user", ["", "v{}"])
def test_separate_orders_are_not_bought_together(model, user):
    orders = [(user.format(k), ["i7", "i198"][k % 2], TODAY + k, 3.0, f"o{k}") for k in range(60)]
    model.observe(orders)
    assert "i198" not in ids(model.bought_together("i7"))


def test_one_id_moves_nothing(model):
    before = every_list(model)
    model.observe(CrowdEvent("bot", f"i{k % 200}", TODAY + k, 1.0) for k in range(3000))
    assert every_list(model) == before


def test_an_old_surge_gives_way_to_a_smaller_new_one(model):
    model.observe(visits(1000, "i198", at=TODAY - 3 * 86400) + visits(300, "i199", name="w"))
    assert ids(model.recommend())[0] == "i199"


def test_the_bundle_s_own_events_are_not_counted_again():
    events = visits(50, "i7", "i198", at=LOG_END)
    rows = [(picks.key(e.user), int(e.item[1:]), e.time, 0, True) for e in events]
    trained = picks.Picks.of(rows)._replace(live=np.zeros(len(rows), bool))
    model = Recommender(planted_bundle(items=200, window=trained))
    before = every_list(model)
    model.observe(events)
    assert every_list(model) == before
    model.observe(visits(12, "i199", name="w"))
    assert "i199" in ids(model.recommend())


@pytest.mark.parametrize("seed", range(5))
def test_order_of_arrival_and_repeats_change_nothing(seed):
    draw = random.Random(seed)
    events = [
        CrowdEvent(
            f"v{draw.randrange(80)}",
            f"i{int(draw.paretovariate(0.7)) % 200}",
            TODAY + 7 * k,
            draw.choice([1.0, 1.0, 3.0, 0.0, REJECTION]),
        )
        for k in range(1500)
    ]
    at_once, in_parts = (Recommender(planted_bundle(items=200)) for _ in range(2))
    untouched = every_list(at_once)
    at_once.observe(events)
    shuffled = draw.sample(events * 2, 2 * len(events))
    for start in range(0, len(shuffled), 700):
        in_parts.observe(shuffled[start : start + 700])
    assert every_list(in_parts) == every_list(at_once) != untouched


def test_rejections_and_erasures_take_picks_back(model):
    before = every_list(model)
    model.observe(visits(40, "i7", "i198"))
    assert every_list(model) != before
    erasures = [Merge("", f"v{k}", TODAY + 50) for k in range(20, 40)]
    model.observe(visits(20, "i7", "i198", at=TODAY + 60, weight=REJECTION), erasures)
    assert every_list(model) == before


def test_merged_visitors_count_as_one_user(model):
    before = every_list(model)
    model.observe(visits(200, "i198"))
    chain = [Merge(f"v{k + 1}", f"v{k}", TODAY + 50) for k in range(199)]
    model.observe(handovers=chain)
    assert every_list(model) == before


def test_an_unseen_item_climbs_once_a_few_users_pick_it(model):
    model.observe(visits(2, "i7", "launch"))
    assert model.catalogue.row("launch") < 0
    model.observe(visits(100, "i7", "launch", "sequel"))
    assert "launch" in ids(model.recommend())[:3]
    assert ids(model.recommend(history=["i7"]))[0] == "launch"
    following = model.recommend(history=["launch"])
    assert (following.source, ids(following)[0]) == ("personal", "sequel")
    assert set(ids(model.similar("launch"))[:2]) == {"i7", "sequel"}


def test_an_unseen_item_stays_withdrawn_and_a_closed_catalogue_stays_closed(model):
    model.update_items({"launch": ItemChange({"available": False})})
    model.observe(visits(100, "launch"))
    model.card.closed_catalogue = True
    model.update_items({"added": ItemChange({}, replace=True)})
    model.observe(visits(100, "junk", "added"))
    assert ids(model.recommend())[0] == "added"
    assert not {"launch", "junk"} & set(ids(model.recommend(n=1000)))


@pytest.mark.parametrize("options", [{}, {"category": "bag"}, {"boost_category": "lamp:5"}])
def test_pages_and_filters_hold_with_a_live_crowd(model, options):
    model.observe(
        [e for k in range(0, 200, 3) for e in visits(2 + k % 9, "i7", f"i{k}", name=f"{k}-")]
    )
    for ask in (model.recommend, lambda **more: model.recommend(history=["i7"], **more)):
        whole = ask(n=1000, **options).items
        pages = [p for start in range(0, 200, 7) for p in ask(n=7, offset=start, **options).items]
        assert pages == whole
        assert len({pick["item"] for pick in whole}) == len(whole)
        assert len(whole) in ((40,) if "category" in options else (199, 200))
        assert (np.diff([pick["score"] for pick in whole]) <= 0).all()


def test_reasons_name_the_crowd(model):
    model.observe(visits(30, "i7", "i198") + visits(900, "i199", name="w"))
    reasons = {p["item"]: p["reasons"] for p in model.recommend(history=["i7"], reasons=True).items}
    assert {"kind": "follows", "item": "i7"}.items() <= reasons["i198"][0].items()
    assert {"kind": "rising", "item": None}.items() <= reasons["i199"][0].items()
    others = {r["kind"] for item in reasons.keys() - {"i198", "i199"} for r in reasons[item]}
    assert others == {"history"}


def test_memory_is_bounded_whatever_is_sent(model, monkeypatch):
    monkeypatch.setattr(picks, "WINDOW", 2000)
    monkeypatch.setattr(layers, "MOST_ADMITTED", 300)
    monkeypatch.setattr(catalogue, "LABELS", 10)
    model, sizes = Recommender(planted_bundle()), []
    tracemalloc.start()
    for turn in range(12):
        names = range(3000 * turn, 3000 * turn + 3000)
        model.observe(CrowdEvent(f"v{k}", f"junk{k // 3}", TODAY + k, 1.0) for k in names)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] < 1.3 * sizes[3]


def test_outdated_counts_are_freed_without_the_collector(model):
    def held():
        return sum(type(thing) is Counts for thing in gc.get_objects())

    model.observe(visits(30, "i6", "i198"))
    gc.disable()
    try:
        before = held()
        for item in ("i7", "i8", "i9"):
            model.observe(visits(30, item, "i198"))
            every_list(model)
        assert held() == before
    finally:
        gc.enable()
