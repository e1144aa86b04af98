"""Evaluations from end to end: no leaks, the published check, and the default model's floors."""

import os
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import datasets
from nextpick.arrays import NO_ROWS
from nextpick.data.history import History
from nextpick.ranking.kinds import KINDS
from nextpick_training import pipeline, recipe
from nextpick_training.data.sample_shop import write_sample_shop
from nextpick_training.data.split import hold_out
from nextpick_training.evaluation import baselines, compare
from nextpick_training.evaluation.baselines import linear
from nextpick_training.evaluation.metrics import mean_ndcg, measure, ndcg
from nextpick_training.evaluation.sets import held_out_carts, held_out_users
from nextpick_training.ingest import ReadOptions, read_log
from nextpick_training.settings import Settings
from tests.support.planted import log_of

needs_data = pytest.mark.skipif(not os.environ.get("NEXTPICK_DATA"), reason="needs NEXTPICK_DATA")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    orders, items = write_sample_shop(tmp_path_factory.mktemp("shop"))
    return read_log([orders], ReadOptions(items=items))[0]


def evaluated_lists(log, monkeypatch):
    """How every model of an evaluation, ours and the baselines, ranks for one user."""
    past = hold_out(log).past
    found, history = [], past.histories[past.user[-1]]

    def recording(model, queries):
        asked = history if queries.kind is KINDS["personal"] else History.of(history.items)
        one = replace(queries, histories=[asked], excluded=[NO_ROWS])
        found.append(one.lists(model, log.n_items))
        return measure(model, queries)

    monkeypatch.setattr(recipe, "evaluate_beside_cheap_baselines", lambda *_: None)
    monkeypatch.setattr(compare, "measure", recording)
    models = [Settings(model=name, epochs=2, dim=8, device="cpu") for name in ("npe", "neumf")]
    pipeline.evaluate(log, models)
    return np.array(found)


def test_nothing_after_the_cut_reaches_a_model_a_trend_or_a_search(shop, monkeypatch):
    recent = shop.time > np.quantile(shop.time, 0.7)
    log = shop.where(recent & (shop.item < 200) & (shop.user % 2 == 1))  # Guests are -1.
    cut = hold_out(log).cut
    later, random = log.time > cut, np.random.default_rng(0)
    other = replace(
        log,
        item=np.where(later, random.integers(60, 240, len(log), np.int32), log.item),
        weight=np.where(later, 3 * log.weight, log.weight),
        catalogue=[*log.catalogue[:200], *log.catalogue[: log.n_items - 200]],
    )
    assert hold_out(other).cut == cut
    first, second = (evaluated_lists(version, monkeypatch) for version in (log, other))
    assert len(first) == 8 + 10 + 11 + 6
    np.testing.assert_array_equal(first, second)


def test_train_reports_on_events_that_chose_nothing(shop, monkeypatch):
    log = shop.where(shop.time > np.quantile(shop.time, 0.7))
    reported = (log.time > hold_out(log).cut) & (log.user >= 0) & (log.user % 2 == 1)
    other = replace(log, item=np.where(reported, (log.item + 7) % log.n_items, log.item))
    judged = []

    def note(name, model, split):
        first_half = held_out_users(split.halves()[0])
        judged.append((first_half.lists(model, 50), split.future.item[split.reported]))
        raise KeyboardInterrupt

    monkeypatch.setattr(recipe, "evaluate_beside_cheap_baselines", note)
    for version in (log, other):
        with pytest.raises(KeyboardInterrupt):
            settings = Settings(epochs=3, dim=8, device="cpu")
            recipe.fit(settings, version)
    np.testing.assert_array_equal(judged[0][0], judged[1][0])
    assert not np.array_equal(judged[0][1], judged[1][1])


def test_the_default_model_keeps_up_with_ease_in_a_shop(shop):
    split = hold_out(shop).sealed()
    ours, carts = recipe.fit(Settings(device="cpu"), split.past).scorers, held_out_carts(split, 5)
    ease = linear.ease(split.past, 200)
    assert ndcg(ours["personal"], split) > 3 * ndcg(baselines.trending(split.past), split)
    for repeats in (False, True):
        assert ndcg(ours["personal"], split, repeats=repeats) > ndcg(ease, split, repeats=repeats)
    pairs = linear.co_occurrence(split.past, half_life_days=60, damping=0)
    assert mean_ndcg(ours["together"], carts) > 0.95 * mean_ndcg(pairs, carts)


def test_the_default_model_learns_what_comes_next():
    """Users walk a ring of items, one or two steps at a time, and sometimes jump."""
    random = np.random.default_rng(0)
    steps = random.choice([1, 2, 37], (400, 12), p=[0.6, 0.3, 0.1])
    walks = (random.integers(100, size=(400, 1)) + steps.cumsum(axis=1)) % 100
    split = hold_out(log_of([(user, item) for user, walk in enumerate(walks) for item in walk]))
    ours = ndcg(recipe.fit(Settings(device="cpu"), split.past).scorers["personal"], split)
    assert ours > 0.7 > ndcg(linear.ease(split.past, 50), split)


@needs_data
def test_popularity_matches_the_known_figures_on_the_ncf_split():
    per_query = measure(
        baselines.popularity(datasets.movielens().past), datasets.movielens_sampled()
    )
    assert len(per_query.lists) == 6040
    assert per_query.hit_rate(10).mean() == pytest.approx(0.452, abs=5e-4)
    assert per_query.ndcg(10).mean() == pytest.approx(0.253, abs=5e-4)


@needs_data
def test_timed_ease_holds_its_figures_on_online_retail():
    split = datasets.retail_future(guests=False)
    scorer = linear.timed_ease(split.past, l2=200, half_life_days=150)
    assert ndcg(scorer, split) == pytest.approx(0.121, abs=2e-3)
    assert ndcg(scorer, split, repeats=True) == pytest.approx(0.363, abs=2e-3)


@needs_data
def test_the_protocols_keep_their_events_and_targets():
    retail = datasets.retail_future(guests=False)
    assert (len(retail.past), len(retail.future)) == (368_310, 27_971)
    assert [retail.targets(repeats).nnz for repeats in (False, True)] == [11_262, 22_354]
    assert datasets.movielens().past.liked.nnz == 994_169
