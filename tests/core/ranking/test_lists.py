"""The promises of every list, on a scanned catalogue and on indexed ones."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

import nextpick
from nextpick.data.events import Event
from nextpick.data.items import ItemChange
from nextpick.errors import UnknownAttributeError, UnknownItemError
from nextpick.options import ListOptions, RecommendOptions
from nextpick.queries import Personal, Similar, Together
from nextpick.ranking import histories
from nextpick.recommender import Recommender
from tests.support.bundles import LOG_END, TOPICS, planted_bundle, publish_planted

SIZES = {"scan": 100, "flat": 2500, "approximate": 12_500}


@pytest.fixture(scope="module", params=SIZES.values(), ids=SIZES)
def folder(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    publish_planted(root, items=request.param)
    return root


@pytest.fixture
def model(folder):
    return nextpick.load(folder)


def ids(ranking):
    return [pick["item"] for pick in ranking.items]


def topics(ranking):
    return {TOPICS[int(item[1:]) % 5] for item in ids(ranking)}


def live(model, events, user=None, **options):
    return model.answer([Personal(RecommendOptions(**options), user, events)])[0]


def test_each_list_names_its_source(model):
    assert (model.recommend("u1").source, topics(model.recommend("u1"))) == ("personal", {"teacup"})
    assert ids(model.recommend("stranger", n=3)) == ["i0", "i1", "i2"]
    assert model.recommend("stranger", ["no such item"]).source == "trending"
    assert topics(model.recommend("stranger", ["i2", "no such item"])) == {"lamp"}
    assert (model.similar("i3").source, topics(model.similar("i3"))) == ("similar", {"bag"})
    assert model.bought_together(["i4", "nothing"]).source == "bought-together"
    assert model.bought_together(["nothing"]).source == "trending"


def test_bad_questions_are_refused(model):
    for ask in (model.similar, model.bought_together):
        with pytest.raises(UnknownItemError, match="nothing"):
            ask("nothing")
    with pytest.raises(ValidationError, match="boost_item"):
        model.recommend("u1", boost_item="i1:lots")


@pytest.mark.parametrize("user", ["u1", "stranger"])
def test_paging_has_no_repeat_gap_or_early_end(model, user):
    size = model.card.items
    starts = [0, 7, 20, 33, 250, *range(1000, size + 1000, 1000)]
    pages = [
        model.recommend(user, offset=start, n=end - start).items
        for start, end in zip(starts, [*starts[1:], starts[-1] + 1], strict=True)
    ]
    picks = [pick for page in pages for pick in page]
    seen = {event.item for event in model.histories.trained_events(user)}
    assert sorted(pick["item"] for pick in picks) == sorted({f"i{k}" for k in range(size)} - seen)
    scores = [pick["score"] for pick in picks]
    assert scores == sorted(scores, reverse=True)


def test_filters_compose_and_give_exactly_what_is_eligible(folder):
    model = nextpick.load(folder)
    size = model.card.items

    @settings(max_examples=40, derandomize=True, deadline=None)
    @given(
        n=st.integers(1, 60),
        categories=st.lists(st.sampled_from([*TOPICS, "none"]), max_size=3),
        colour=st.sampled_from([None, "red", "blue"]),
        prices=st.tuples(st.integers(0, size), st.integers(0, size)).map(sorted),
        exclude=st.lists(st.integers(0, 99), max_size=20),
    )
    def check(n, categories, colour, prices, exclude):
        options = {"n": n, "category": categories, "exclude": [f"i{k}" for k in exclude]}
        options |= {"min_price": prices[0], "max_price": prices[1]}
        options |= {"attribute": f"colour:{colour}"} if colour else {}
        eligible = {
            f"i{k}"
            for k in range(prices[0], min(prices[1] + 1, size))
            if (not categories or TOPICS[k % 5] in categories)
            and colour in (None, ["red", "blue"][k % 2])
            and k not in (*exclude, 0)
        }
        for ranking in (model.similar("i0", **options), model.recommend(None, ["i0"], **options)):
            assert len(set(ids(ranking))) == len(ranking.items) == min(n, len(eligible))
            assert set(ids(ranking)) <= eligible

    check()


def test_a_list_does_not_depend_on_its_batch(model):
    queries = [Personal(RecommendOptions(n=30), f"u{k}") for k in range(20)]
    queries += [Similar(ListOptions(), "i1"), Together(ListOptions(category="bag"), ["i1", "i2"])]
    assert model.answer(queries) == [model.answer([query])[0] for query in queries]


def test_an_index_agrees_with_exact_search(model):
    exact = Recommender(planted_bundle(items=model.card.items))
    for options in ({}, {"attribute": "colour:red"}, {"boost_category": "bag:1.5"}):
        pairs = [[ids(m.similar(f"i{k}", **options)) for m in (model, exact)] for k in range(60)]
        assert np.mean([len(set(a) & set(b)) for a, b in pairs]) >= 9.7
    assert all(card.recall >= 0.97 for card in model.card.indexes.values())
    assert bool(model.card.indexes) == (model.card.items > SIZES["scan"])


def test_all_that_was_picked_stays_hidden(model):
    everything = [f"i{k}" for k in range(model.card.items)]
    assert ids(model.recommend(None, everything)) == []
    assert set(ids(model.recommend(None, everything[3:]))) == {"i0", "i1", "i2"}
    assert ids(model.recommend(None, ["i7"], repeats=True))[0] == "i7"


def test_a_disliked_item_is_hidden_from_the_fallback(model):
    ranking = live(model, [Event("i0", LOG_END, 0.0)])
    assert (ranking.source, ids(ranking)[0]) == ("trending", "i1")


def test_a_late_event_is_placed_by_its_time(model):
    assert topics(live(model, [Event("i2", LOG_END + 1)], "u1")) == {"lamp"}
    late = live(model, [Event("i2", LOG_END - 1)], "u1", n=1000)
    assert ids(late)[:5] == ids(model.recommend("u1", n=5))
    assert "i2" not in ids(late)


def test_a_withdrawn_item_leaves_every_list_until_it_is_restored(model):
    def lists():
        asked = model.recommend("u1"), model.recommend("nobody"), model.similar("i1")
        return [ids(ranking) for ranking in (*asked, model.bought_together("i1"))]

    before = lists()
    model.update_items({items[0]: ItemChange({"available": False}) for items in before})
    assert all(
        old[0] not in new and len(new) == 10 for old, new in zip(before, lists(), strict=True)
    )
    model.update_items({items[0]: ItemChange({"available": True}) for items in before})
    assert lists() == before


def test_an_added_item_has_neighbours_and_is_recommended(model):
    model.update_items(
        {"new": ItemChange({"title": "Brass lamp"}, True), "odd": ItemChange({}, True)}
    )
    assert topics(model.similar("new")) == topics(model.recommend(None, ["new"])) == {"lamp"}
    assert "new" in ids(model.recommend(None, ["i2"], n=300))
    assert model.similar("odd").source == "trending"
    assert ids(model.recommend("nobody", offset=model.card.items + 1)) == ["odd"]


def test_a_reason_names_the_added_item_and_not_its_twin(model):
    model.update_items({"new": ItemChange({"title": "Brass lamp"}, True)})
    [pick] = model.recommend(None, ["new"], n=1, reasons=True).items
    assert [(r["item"], r["title"]) for r in pick["reasons"]] == [("new", "Brass lamp")]


def test_costly_queries_are_heavy_and_a_bot_still_gets_its_list(monkeypatch):
    monkeypatch.setattr(histories, "LONG_HISTORY", 10)
    model = Recommender(planted_bundle(clicks=19))
    boosts = [f"{topic}:{k + 2}" for k, topic in enumerate(TOPICS)]
    costly = [{"boost_category": boosts}, {"exclude": ["i1," * 80] * 20}, {"offset": 200}]
    assert all(model.is_heavy(Similar(ListOptions(**options), "i1")) for options in costly)
    heavy = [model.is_heavy(Personal(RecommendOptions(), user)) for user in ("u1", "stranger")]
    assert heavy == [True, False]
    assert len(model.recommend("u1", n=100).items) == 100 - 19


def test_a_changed_category_counts_at_once(model):
    model.update_items({"i1": ItemChange({"categories": ["sale"]})})
    assert ids(model.recommend("nobody", category="sale")) == ["i1"]
    assert ids(model.recommend("nobody", category="teacup", n=1)) == ["i6"]


def test_boosts_and_caps(model):
    assert ids(model.recommend("u1", boost_item="i90:100"))[0] == "i90"
    assert topics(model.recommend("u1", boost_category="bag:100")) == {"bag"}
    assert "teacup" not in topics(model.recommend("u1", boost_category="teacup:0.01"))
    varied = ids(model.recommend("u1", n=12, max_per_category=2))
    assert Counter(int(item[1:]) % 5 for item in varied) == dict.fromkeys(range(5), 2)
    assert ids(model.recommend("u1", n=4, offset=3, max_per_category=2)) == varied[3:7]


def test_ids_are_opaque_text():
    names = ["007", "7", "a,b", "a", "b", "é / ü", *(f"x{k}" for k in range(44))]
    model = Recommender(planted_bundle(items=50, item_ids=names))
    assert ids(model.recommend(None, exclude=7, n=2)) == ["007", "a,b"]
    assert ids(model.recommend(None, exclude="a,b", n=4)) == ["007", "7", "a", "b"]
    assert ids(model.recommend(None, exclude="007,7", n=1)) == ["a,b"]
    assert "é / ü" not in ids(model.similar("é / ü", n=50))


def test_search_takes_word_prefixes_and_live_titles():
    model = Recommender(planted_bundle())
    model.update_items(
        {"i2": ItemChange({"title": "Lantern"}), "n": ItemChange({"title": "Lamb"}, True)}
    )

    def found(text):
        rows, total = model.catalogue.search(text, limit=2)
        return [model.catalogue.id(row) for row in rows], total

    assert found("LAM") == (["i7", "i12"], 20)
    assert found("lant") == (["i2"], 1)
    assert found("lamp 17") == (["i17"], 1)
    assert found("i33") == (["i33"], 1)
    assert found("%") == ([], 0)


def test_an_unknown_attribute_is_an_error():
    with pytest.raises(UnknownAttributeError, match="colour, price"):
        Recommender(planted_bundle()).recommend("u1", attribute="colur:red")
