"""Popularity counts users, wherever it is used."""

from dataclasses import replace

import numpy as np
import pytest

from nextpick_training.data.split import DAY, hold_out
from nextpick_training.models.default.hyperparameters import cart_hparams, personal_hparams
from nextpick_training.models.default.time_features import past_trends, trends
from tests.support.planted import dated

USERS, ITEMS = 150, 30
TODAY = 9000


def shop(extra=()):
    """A year of orders by USERS users, and then one more user's (item, day) orders."""
    random = np.random.default_rng(0)
    days = np.sort(random.uniform(0, 365, (USERS, 20))).ravel()
    events = [(k // 20, random.integers(ITEMS), 1, k) for k in range(len(days))]
    events += [(USERS, item, 1, len(days) + k) for k, (item, _) in enumerate(extra)]
    return dated(events, [*days, *(day for _, day in extra)])


def test_a_count_halves_with_age_and_is_finite_without_events():
    events = [(0, 0), (1, 0, 3, -1), (2, 1), (3, 1), (4, 1), (4, 2, 0, -1)]
    log = dated(events, [0, 0, 9, 9, 9, 9])
    assert log.popularity.users(3 * DAY).tolist() == [0.25, 3, 0]
    assert np.exp(log.popularity.trending(3 * DAY)) == pytest.approx([0.25, 3, 0.01], abs=0.021)
    assert replace(log, clock="sequence").popularity.users(3 * DAY).tolist() == [2, 3, 0]


@pytest.mark.parametrize("seed", range(5))
def test_each_user_and_guest_order_counts_by_its_latest_liking(seed):
    random = np.random.default_rng(seed)
    user, days = np.sort(random.integers(-1, 8, 200)), np.sort(random.uniform(0, 30, 200))
    order = np.where(user < 0, np.arange(200) // 4, 1000 - np.arange(200))
    events = list(zip(user, *random.integers([[5], [3]], size=(2, 200)), order, strict=True))
    log = dated(events, days)
    latest = {
        (user if user >= 0 else -1 - order, item): 0.5 ** max((log.popularity.end - time) / DAY, 0)
        for (user, item, weight, order), time in zip(events, log.time, strict=True)
        if weight
    }
    expected = np.bincount([item for _, item in latest], list(latest.values()))
    for view in (log, log.by_visitor(), log.by_order()):
        assert view.popularity.users(DAY) == pytest.approx(expected)


@pytest.mark.parametrize("count", [50, 3000])
@pytest.mark.parametrize("day", [200, 364, TODAY])
def test_many_events_of_one_user_count_as_one(count, day):
    def everything(log):
        popularity, carts = log.popularity, (log.by_order(), cart_hparams(log.weight, trend=True))
        personal = log.by_visitor(), personal_hparams(log, trend=True)
        yield from (popularity.users(), popularity.trending(), popularity.half_life, popularity.end)
        for model in (personal, carts):
            yield from (trends(*model), past_trends(*model)[1])

    once = shop([(ITEMS, day)])
    often = shop([(ITEMS, day - k / 1e5) for k in reversed(range(count))])
    for ours, expected in zip(everything(often), everything(once), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_a_user_who_never_stops_is_still_one():
    log = shop([(ITEMS, day) for day in np.linspace(0, TODAY, 5000)])
    assert log.popularity.users(DAY)[ITEMS] == pytest.approx(1)
    assert log.popularity.by_period(5, np.ones(len(log)))[1][1:, ITEMS] == pytest.approx(1)


@pytest.mark.parametrize("day", [-9000, TODAY])
def test_one_user_far_outside_the_log_does_not_move_its_period(day):
    plain, log = shop(), shop([(ITEMS + k, day) for k in range(3000)])
    assert log.popularity.span == pytest.approx(plain.popularity.span, rel=0.01)
    assert log.popularity.half_life == pytest.approx(plain.popularity.half_life, rel=0.01)
    assert log.popularity.trending()[:ITEMS].min() > log.popularity.trending()[ITEMS:].max()
    assert hold_out(log).cut == hold_out(plain).cut
