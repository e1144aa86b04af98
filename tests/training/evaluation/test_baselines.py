"""Each baseline finds a planted answer, follows its formula and keeps to its budget."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import ElasticNet

from nextpick_training.data.split import DAY, hold_out
from nextpick_training.evaluation import baselines
from nextpick_training.evaluation.baselines import Baseline, libraries, linear, matrices
from nextpick_training.evaluation.compare import evaluate, search
from nextpick_training.evaluation.sets import held_out_users
from tests.support.planted import clicks, dated, log_of, on_topic, planted_events, scores

PLANTED = log_of(planted_events())
LIKED = PLANTED.liked.toarray().astype(float)
PERSONAL = baselines.for_users("sequence")[2:]


@pytest.mark.parametrize("baseline", PERSONAL, ids=lambda baseline: baseline.name)
def test_a_searched_baseline_finds_the_planted_topics(baseline):
    inner = hold_out(PLANTED)
    chosen = search(baseline, inner.past, {"new": held_out_users(inner)})["new"]
    histories = [PLANTED.histories[user] for user in range(20)]
    assert on_topic(baseline.fit(PLANTED, **chosen), histories) > 0.9


def test_a_search_keeps_the_best_settings_wherever_they_stand():
    def fit(log, personal):
        return linear.ease(log, 10) if personal else baselines.popularity(log)

    inner = hold_out(PLANTED)
    baseline = Baseline("baseline", fit, [{"personal": 0}, {"personal": 1}, {"personal": 0}])
    assert search(baseline, inner.past, {"new": held_out_users(inner)}) == {"new": {"personal": 1}}


def test_a_column_of_ease_is_a_ridge_regression_on_the_other_items():
    others = LIKED[:, 1:]
    ridge = np.linalg.solve(others.T @ others + 5 * np.eye(59), others.T @ LIKED[:, 0])
    assert linear.ease(PLANTED, 5).matrix[:, 0] == pytest.approx([0, *ridge], abs=1e-5)


def test_a_column_of_slim_is_an_elastic_net_on_the_other_items():
    net = ElasticNet(6 / len(LIKED), l1_ratio=1 / 6, fit_intercept=False, positive=True, tol=1e-8)
    expected = [0, *net.fit(LIKED[:, 1:], LIKED[:, 0]).coef_]
    found = libraries.slim(PLANTED, l1=1, l2=5).matrix.toarray()[:, 0]
    assert found == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize("cells", [50, 1 << 22])
def test_neighbours_are_the_highest_shrunk_cosines_whatever_the_block(cells, monkeypatch):
    monkeypatch.setattr(matrices, "BLOCK_CELLS", cells)
    lengths = np.linalg.norm(LIKED, axis=0)
    cosines = LIKED.T @ LIKED / (np.outer(lengths, lengths) + 2)
    found = matrices.nearest(PLANTED.liked, 3, shrink=2).toarray()
    assert (np.count_nonzero(found, axis=1) == 3).all()
    assert np.sort(found)[:, -3:] == pytest.approx(np.sort(cosines)[:, -3:])
    assert found[found > 0] == pytest.approx(cosines[found > 0])


def test_timed_ease_weighs_a_pair_by_its_latest_event():
    log = dated([(0, 0), (0, 1), (0, 0), (1, 1), (2, 1)], [0, 0, 10, 20, 20])
    assert matrices.recent_likes(log, 10 * DAY).toarray().tolist() == [[0.5, 0.25], [0, 1], [0, 1]]


def test_timed_ease_without_dates_halves_a_history_by_events():
    timed = linear.timed_ease(PLANTED, l2=5, half_life_events=1)
    expected = timed.matrix[3] / 2 + timed.matrix[8]
    assert scores(timed, clicks(3, 8)) == pytest.approx(expected, abs=1e-5)


def test_co_occurrence_by_hand():
    orders = [(0, 0, 1, 0), (0, 1, 1, 0), (0, 0, 1, 1), (0, 2, 1, 1)]
    pairs = linear.co_occurrence(dated(orders, [0, 0, 10, 10]), half_life_days=10, damping=0)
    assert scores(pairs, clicks(0))[1:] == pytest.approx([0.2, 0.8], abs=1e-4)


def test_the_table_says_what_was_cut_or_left_out(monkeypatch):
    monkeypatch.setattr(matrices, "DENSE_ITEMS", 25)
    monkeypatch.setattr(baselines, "find_spec", lambda _: None)
    evaluation = evaluate({}, hold_out(replace(PLANTED, clock="none")), None)
    results = {result.model: result for result in evaluation.tasks[0].results}
    assert list(results) == ["popularity", "trending", "item kNN", "EASE"]
    assert results["EASE"].note == "cut to the 25 most popular of 60 items"
    assert "no times" in evaluation.notes[0]
    assert "ALS, BPR, SLIM" in evaluation.notes[1]


def test_pairs_stay_within_budget_and_leave_out_a_bot():
    log = log_of([*planted_events(), *((120, item) for item in range(60))])
    rows, note = matrices.within_pairs(log.liked, 5000)
    assert np.diff(rows.indptr).tolist() == [9] * 61
    assert "61 in 121" in note
