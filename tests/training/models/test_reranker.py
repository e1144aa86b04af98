"""The reranker: learned where it gains, blind to the future, and served as it was trained."""

from dataclasses import replace
from math import log1p

import numpy as np
import pytest

from nextpick.arrays import NO_ROWS
from nextpick.crowd.counts import Counts
from nextpick.crowd.picks import NO_PICKS
from nextpick.data.history import History
from nextpick.data.items import ItemChange
from nextpick.options import RecommendOptions
from nextpick.queries import Personal
from nextpick.ranking import explain, rescoring
from nextpick.ranking.candidates import Candidates
from nextpick.ranking.features import REPEAT_FEATURES, Inputs
from nextpick.recommender import load
from nextpick.retrieval.eligibility import EligibleSet
from nextpick.retrieval.scan import Request, ScoreMatrix
from nextpick.scorers import default
from nextpick.scorers.simple import Fixed
from nextpick_training import pipeline, recipe
from nextpick_training.data.replay import Replay
from nextpick_training.data.split import DAY, by_date, hold_out, last_visit
from nextpick_training.evaluation.questions import Questions
from nextpick_training.evaluation.replay import served
from nextpick_training.ingest import read_log
from nextpick_training.models.reranker import examples
from nextpick_training.models.reranker.statistics import features_of, text_vectors
from nextpick_training.models.reranker.training import Reranking
from nextpick_training.settings import Settings
from tests.support.news import HOUR, START, news_log, save_clicks
from tests.support.planted import dated, log_of, planted_events

QUICK = Settings(dim=16, epochs=2, device="cpu")


@pytest.fixture(scope="module")
def news():
    """Three days of a news site, and the fourth."""
    return by_date(news_log(visits=5000, stories=500, hours=96), START + 72 * HOUR)


@pytest.fixture(scope="module")
def model(news, tmp_path_factory):
    """Published and loaded, and told of six more hours."""
    folder = tmp_path_factory.mktemp("news")
    data = pipeline.TrainingData(*read_log([save_clicks(news.past, folder / "clicks.csv")]))
    pipeline.train(lambda: data, folder / "models", QUICK)
    assert list(folder.glob("models/*/reranker.out.npy"))
    model, later = load(folder / "models"), news.future.where(news.future.time < START + 78 * HOUR)
    rows = zip(later.user.tolist(), later.item.tolist(), later.time.tolist(), strict=True)
    model.observe((f"u{user}", f"i{item}", time, 1.0, None) for user, item, time in rows)
    return model


def popularity(log):
    scorer = Fixed.of(log.popularity.trending())
    return {"personal": scorer, "trending": scorer}


def test_it_gains_on_a_day_that_it_never_saw(news):
    trained, replay = recipe.fit(QUICK, news.past), Replay(news)
    models = {"with": trained.stages(), "without": trained._replace(reranker=None).stages()}
    found = served(models, Questions(replay, replay.sample(40), 1500))
    ndcg = {entry.model: entry.per_query.ndcg(10).mean() for entry in found}
    assert ndcg["with"] > 1.05 * ndcg["without"]


def test_a_model_does_without_where_there_is_little_data_or_nothing_to_gain():
    assert recipe.fit(QUICK, log_of(planted_events())).reranker is None
    random = np.random.default_rng(0)
    noise = [(user, item) for user in range(3000) for item in random.choice(40, 4, replace=False)]
    split = last_visit(log_of(noise))
    assert Reranking(QUICK).fit(split, popularity(split.past)) is None


def test_numpy_gives_the_scores_that_torch_learned(news):
    split, reranking = hold_out(news.past), Reranking(QUICK)
    reranker = reranking.fit(split, popularity(split.past))
    assert len(reranking._networks) == 2
    for network in reranking._networks.values():
        batch = network.examples.at(network.examples.origins != examples.EARLIER)
        items, repeats = np.split(batch.items.float().numpy(), [-REPEAT_FEATURES], axis=2)
        scores, _, context, in_visit, *_ = (column.numpy() for column in batch)
        inputs = Inputs(scores, items, context, in_visit, repeats)
        real, learned = batch.plain.isfinite().numpy(), network.scores(batch).detach().numpy()
        np.testing.assert_allclose(reranker.forward(inputs)[real], learned[real], atol=2e-3)
        assert learned[real].std() > 0.5


def features_by_moment(log, cut):
    """The features of every item, for one history, at each moment that training asks at."""
    split = by_date(log, cut)
    text, history = text_vectors(split.past), History.of(np.arange(3, dtype=np.int32), START)
    moments = [(split.past, asked.counts) for asked, _ in examples._replayed(split)][::8]
    for earlier in examples._earlier_splits(split):
        moments.append((earlier.past, Counts(earlier.past.window, NO_PICKS)))
    for past, counts in moments:
        request = Request(history, EligibleSet(np.ones(log.n_items, bool)), 1, NO_ROWS, True)
        matrix = ScoreMatrix(popularity(past)["personal"], [request])
        items = Candidates(matrix, np.arange(log.n_items, dtype="i4")[None], counts)
        yield counts.now, features_of(past, text, dated=True).of(items, counts)


@pytest.mark.parametrize("hour", [45, 66])
def test_no_feature_sees_past_its_own_moment(hour):
    log, moment = news_log(visits=1200), START + hour * HOUR
    others = np.random.default_rng(0).integers(log.n_items // 2, size=len(log), dtype=np.int32)
    changed = replace(log, item=np.where(log.time > moment, others, log.item))
    runs = (features_by_moment(each, START + 60 * HOUR) for each in (log, changed))
    same = [
        (now, all(map(np.array_equal, a, b, strict=True)))
        for (now, a), (_, b) in zip(*runs, strict=True)
    ]
    assert {equal for now, equal in same if now < moment - HOUR} == {True}
    assert {equal for now, equal in same if now > moment + HOUR} == {False}


def test_repeat_cycles_by_hand():
    log = dated([(0, 0), (0, 1), (0, 0), (0, 2), (0, 0), (1, 1), (1, 3)], [0, 0, 7, 7, 14, 1, 1])
    history, everything = log.histories[0], EligibleSet(np.ones(4, bool))
    requests = [Request(history, everything, 1, NO_ROWS, repeats) for repeats in (True, False)]
    matrix = ScoreMatrix(popularity(log)["personal"], requests)
    counts = Counts(log.window, NO_PICKS)
    counts.now = history.times[-1] + 2 * DAY
    items = Candidates(matrix, np.array([[0, 3]] * 2, "i4"), counts)
    features = features_of(log, text_vectors(log), dated=True).of(items, counts).repeats
    weekly, never = features[0]
    in_days = [sum(0.5 ** (age / half_life) for age in (2, 9, 16)) for half_life in (20, 100)]
    expected = [1, 3, 1.75, 1 + 0.5**0.25 + 0.5**0.5, *in_days, 1, 1, 3, 0, 2, 7, 2 / 14, 16 / 3]
    assert weekly.tolist() == pytest.approx(list(map(log1p, expected)))
    assert not never.any()
    assert not features[1].any()


def test_a_reranked_list_does_not_depend_on_its_batch(model):
    queries = [
        Personal(
            RecommendOptions(repeats=k % 3 == 0), f"u{7 * k}", session=[f"i{380 + k}"][: k % 2]
        )
        for k in range(40)
    ]
    queries.append(Personal(RecommendOptions()))
    assert model.answer(queries) == [model.answer([query])[0] for query in queries]


@pytest.mark.parametrize("asked", [{"user": "u3"}, {"history": ["i390"]}, {}])
def test_pages_exclusions_and_boosts_hold(model, asked):
    whole = model.recommend(n=1000, **asked).items
    pages = [model.recommend(n=30, offset=start, **asked).items for start in range(0, 510, 30)]
    assert [pick for page in pages for pick in page] == whole
    awake = len(model.catalogue) - len(model._stages.dormant)
    assert len({pick["item"] for pick in whole}) == len(whole) > awake - 30 > 150
    assert (np.diff([pick["score"] for pick in whole]) <= 0).all()
    first, fifth, last = (whole[place]["item"] for place in (0, 4, -1))
    assert first not in {pick["item"] for pick in model.recommend(exclude=first, **asked).items}
    [boosted] = model.recommend(n=1, boost_item=f"{fifth}:1000", **asked).items
    assert boosted["score"] == pytest.approx(whole[4]["score"] + np.log(1000), abs=0.05)
    model.update_items({last: ItemChange({"categories": [last]})})
    assert [pick["item"] for pick in model.recommend(category=last, **asked).items] == [last]


def test_a_large_catalogue_answers_a_history_without_item_item_weights(model, monkeypatch):
    scorer = model._plan(Personal(RecommendOptions(), "u3"), model._counts).ranker.retriever.scorer
    monkeypatch.setattr(scorer, "neighbour_weights", 0 * scorer.neighbour_weights)
    dense = model.recommend("u3")
    monkeypatch.setattr(default, "DENSE_UP_TO", 0)
    assert model.recommend("u3") == dense


def test_a_surge_reaches_everybody_through_the_reranker(model):
    now = START + 78 * HOUR
    model.observe((f"fan{k}", "i5", now + k / 10, 1.0, None) for k in range(1000))
    for asked in ({"user": "u1500"}, {"history": ["i390"]}, {}):
        picks = {pick["item"]: pick for pick in model.recommend(n=3, reasons=True, **asked).items}
        assert picks["i5"]["reasons"][0]["kind"] == "rising"


def test_reasons_come_from_the_scores_that_are_listed(model):
    query = Personal(RecommendOptions(n=150), "u3", session=["i390"])
    plan, [ranking] = model._plan(query, model._counts), model.answer([query])
    rows = np.array([model.catalogue.row(pick["item"]) for pick in ranking.items])
    scores = rescoring.score(plan.ranker, plan.request, rows, model._counts)
    assert scores.tolist() == pytest.approx([pick["score"] for pick in ranking.items], abs=1e-3)


def test_reasons_do_not_depend_on_their_batch_and_the_shortlist_keeps_the_strongest(
    model, monkeypatch
):
    random, options = np.random.default_rng(0), RecommendOptions(n=3, reasons=True)
    sessions = [[f"i{k}" for k in random.choice(380, 30, False)] for _ in range(10)]
    queries = [Personal(options, session=session) for session in sessions]

    def strongest(rankings):
        return [pick["reasons"][:1] for ranking in rankings for pick in ranking.items]

    rankings = model.answer(queries)
    assert rankings == [model.answer([query])[0] for query in queries]
    monkeypatch.setattr(explain, "SPARE", 30)
    of_all = strongest(model.answer(queries))
    assert sum(a == b != [] for a, b in zip(strongest(rankings), of_all, strict=True)) >= 27
