"""Seeded simulations of experiments that are looked at daily. `pytest -s` prints the rates."""

from collections import Counter

import numpy as np
import pytest

from nextpick_service.shop.ledger.sheets import UNIT
from nextpick_service.shop.ledger.statistics import histogram, judge

RUNS = 200


def looks(seed, days, daily, arms):
    """A verdict a day. An arm is its share, conversion, and a factor on heavy-tailed spending."""
    random, shares = np.random.default_rng(seed), [arm[0] for arm in arms]
    users, spreads = np.zeros(len(arms), int), [Counter() for _ in arms]
    for _ in range(days):
        users += (new := random.multinomial(daily, shares))
        for spread, count, (_, conversion, factor) in zip(spreads, new, arms, strict=True):
            spent = np.ones(random.binomial(count, conversion))
            if factor:
                spent = factor * UNIT * random.lognormal(3, 1.5, len(spent))
            spread.update(histogram(map(int, spent)))
        yield judge(shares, users.tolist(), spreads)


def rate(name, hits):
    hits = list(hits)
    print(f"{name}: {sum(hits)} of {len(hits)}")
    return sum(hits) / len(hits)


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.95, 0.05), (0.4, 0.3, 0.3)])
def test_arms_that_are_alike_seldom_have_a_winner(shares):
    arms = [(share, 0.05, 1) for share in shares]
    ever = (any(any(v.beaten) for v in looks(seed, 14, 400, arms)) for seed in range(RUNS))
    assert rate("told apart", ever) <= 0.05


def test_intervals_cover_a_planted_lift_on_every_day():
    def covers(lift):
        return lift["low"] <= 0.3 <= (np.inf if lift["high"] is None else lift["high"])

    runs = [list(looks(seed, 15, 1000, [(0.5, 0.1, 1), (0.5, 0.1, 1.3)])) for seed in range(100)]
    assert rate("covered", (all(covers(v.lifts[1]) for v in run) for run in runs)) >= 0.95
    assert np.median([run[-1].lifts[1]["mean"] for run in runs]) == pytest.approx(0.3, abs=0.06)


@pytest.mark.parametrize(("factor", "power"), [(None, 0.99), (1, 0.6)])
def test_6_against_14_percent_is_found_with_4000_users(factor, power):
    arms = [(0.5, 0.06, factor), (0.5, 0.14, factor)]
    found = (any(v.winner == 1 for v in looks(seed, 10, 400, arms)) for seed in range(RUNS))
    assert rate("found", found) >= power


def test_a_winner_is_named_just_when_its_interval_leaves_out_zero():
    verdicts = [
        v for seed in range(20) for v in looks(seed, 20, 200, [(0.5, 0.1, 1), (0.5, 0.04, 1)])
    ]
    assert {v.winner for v in verdicts} == {None, 0}
    for verdict in verdicts:
        high = verdict.lifts[1]["high"]
        assert (1 in verdict.beaten[0]) == (high is not None and high < 0)


def test_one_huge_order_hides_no_winner():
    verdict = judge([0.5, 0.5], [500, 500], [histogram([50] * 9 + [10**9]), histogram([50] * 80)])
    assert verdict.winner == 1
    assert 50 <= verdict.cap < 60


def test_a_skewed_split_is_flagged_and_has_no_winner():
    spreads = [histogram([1] * 10), histogram([1] * 300)]
    assert judge([0.5, 0.5], [1050, 950], spreads).winner == 1
    skewed = judge([0.5, 0.5], [1080, 920], spreads)
    assert (skewed.skewed, skewed.winner) == (True, None)
    assert not judge([0.5, 0.5], [0, 0], [Counter(), Counter()]).skewed
