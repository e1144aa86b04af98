"""The model of a shop with no log: TF-IDF on its items, and then the crowd."""

import numpy as np
import pytest

from nextpick.bundle.first_day import first_day_bundle
from nextpick.data.content import idf, terms
from nextpick.options import ListOptions
from nextpick.queries import Query
from nextpick.ranking.kinds import KINDS
from nextpick.recommender import Recommender

ITEMS = {
    "pot": {"title": "Red enamel teapot", "categories": ["Kitchen"]},
    "pot-2": {"title": "Blue enamel teapot", "categories": ["Kitchen"]},
    "pan": {"title": "Frying pan", "categories": ["Kitchen"]},
    "hose": {"title": "Garden hose", "categories": ["Outdoors"]},
    "rake": {"title": "Garden rake", "categories": ["Outdoors"]},
    "odd": {"title": "Xylophone"},
}


def ids(ranking):
    return [pick["item"] for pick in ranking.items]


@pytest.mark.parametrize("seed", range(5))
def test_a_similar_items_score_is_the_cosine_of_the_tf_idf_vectors(seed):
    random = np.random.default_rng(seed)
    words = [f"word{letter}" for letter in "abcdefghijklmnopqrst"]
    titles = (" ".join(random.choice(words, random.integers(1, 6))) for _ in range(40))
    items = {f"i{k}": {"title": title} for k, title in enumerate(titles)}
    has = np.array([[f"w:{word}" in terms(item) for word in words] for item in items.values()])
    vectors = has * idf(has.sum(axis=0), len(items))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    picks = Recommender(first_day_bundle(items)).similar("i0", n=100).items
    expected = {f"i{k}": vectors[0] @ vectors[k] for k in range(1, 40)}
    assert {pick["item"]: pick["score"] for pick in picks} == pytest.approx(expected, abs=1e-4)


def test_a_personal_list_follows_the_latest_click_most():
    model = Recommender(first_day_bundle(ITEMS))
    assert ids(model.recommend(history=["pot"], n=2)) == ["pot-2", "pan"]
    [pick] = model.recommend(history=["pot", "hose"], n=1, reasons=True).items
    assert (pick["item"], pick["reasons"][0]["item"]) == ("rake", "hose")
    assert model.recommend(history=["odd"]).source == "trending"


def test_the_crowd_overtakes_the_titles():
    model = Recommender(first_day_bundle(ITEMS))
    model.observe(
        (f"u{user}", item, 1.8e9 + 60 * user + step, 1.0, f"order{user}")
        for user in range(60)
        for step, item in enumerate(["pan", "odd"])
    )
    assert ids(model.bought_together("pan", n=1)) == ["odd"]
    assert ids(model.recommend(history=["pan"], n=1)) == ["odd"]
    assert set(ids(model.recommend(n=2))) == {"pan", "odd"}


@pytest.mark.parametrize("items", [ITEMS, {"pot": {}}], ids=["described", "bare"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_list_is_answered(items, kind):
    model = Recommender(first_day_bundle(items))
    query = Query(ListOptions(), session=["pot"], kind=kind, item="pot")
    [ranking] = model.answer([query])
    assert set(ids(ranking)) <= items.keys()
