"""The gate's comparison of a new model with the served one, on held-out events."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from nextpick.ranking.stages import Stages
from nextpick.scorers.simple import Cosine, Fixed
from nextpick_training import HeldBack, guards
from nextpick_training.data.split import by_date, last_visit
from nextpick_training.evaluation.compare import evaluate_beside_cheap_baselines
from nextpick_training.rival import Rival
from tests.support.bundles import LOG_END, TOPICS, planted_bundle
from tests.support.planted import dated

USERS, ITEMS = 300, 500
TOPIC = np.arange(ITEMS) % len(TOPICS)


def shop(titled=False, end=LOG_END + 10**6):
    """Each user clicks four items of one topic, a day apart. Titles may give the topic away."""
    random = np.random.default_rng(0)
    events = [
        (user, item)
        for user in range(USERS)
        for item in random.choice(np.flatnonzero(user % 5 == TOPIC)[:30], 4, replace=False)
    ]
    log = dated(events, np.zeros(len(events)), items=ITEMS)
    times = end - 86400 * (np.tile([3, 2, 1, 0], USERS) + random.random(len(events)))
    titles = [{"title": TOPICS[t] if titled else f"lot{k // 2}"} for k, t in enumerate(TOPIC)]
    return replace(log, time=times, catalogue=titles)


def judged(log, served=None, *, skilled, replayed=True):
    """The comparison for a model that knows each item's topic, or a wrong one."""
    topics = TOPIC if skilled else np.arange(ITEMS) // len(TOPICS) % len(TOPICS)
    scorers = {"personal": Cosine.of(np.eye(5)[topics]), "trending": Fixed.of(np.zeros(ITEMS))}
    split = by_date(log, log.time.max() - 86400) if replayed else last_visit(log)
    rival, model = Rival(served, log), Stages(scorers)
    rival.judge(model, split)
    evaluation = evaluate_beside_cheap_baselines("npe", model, split)
    return SimpleNamespace(comparison=rival.comparison, evaluation=evaluation, model="npe")


@pytest.mark.parametrize("replayed", [True, False])
def test_a_first_model_must_beat_titles_and_the_crowd(replayed):
    guards.check_first_model(**vars(judged(shop(), skilled=True, replayed=replayed)))
    with pytest.raises(HeldBack, match=r"first-day stays, because the new model is no better"):
        guards.check_first_model(
            **vars(judged(shop(titled=True), skilled=False, replayed=replayed))
        )


def test_too_few_lists_are_no_reason_to_leave_the_first_day():
    log = shop()
    with pytest.raises(HeldBack, match="too few users"):
        guards.check_first_model(**vars(judged(log.where(log.user < 20), skilled=True)))


def test_a_later_model_must_hold_up_beside_the_served_one():
    served = planted_bundle(items=150)
    guards.check_comparison(judged(shop(), served, skilled=True).comparison)
    with pytest.raises(HeldBack, match="is clearly worse"):
        guards.check_comparison(judged(shop(), served, skilled=False).comparison)


def test_events_that_the_served_model_has_learned_are_not_asked_about():
    assert judged(shop(end=LOG_END), planted_bundle(), skilled=False).comparison is None
