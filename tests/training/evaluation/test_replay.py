"""The replay: what each step may know, its live baselines, and the figures made of it."""

from dataclasses import replace

import numpy as np
import pytest

import nextpick
from benchmarks.replay import following
from nextpick.crowd.window import CrowdEvent
from nextpick.data.events import Event
from nextpick.options import RecommendOptions
from nextpick.queries import Personal
from nextpick.ranking.stages import Stages
from nextpick.scorers.simple import Fixed
from nextpick_training import pipeline, recipe
from nextpick_training.data.replay import Replay
from nextpick_training.data.split import DAY, by_date, hold_out
from nextpick_training.evaluation import compare
from nextpick_training.evaluation.baselines.live import LiveRules, usual_settings
from nextpick_training.evaluation.questions import Questions
from nextpick_training.evaluation.replay import ask, live_baselines
from nextpick_training.ingest import read_log
from nextpick_training.settings import Settings
from tests.support.news import HOUR, news_log, save_clicks
from tests.support.planted import dated

QUICK = Settings(epochs=2, dim=16, device="cpu")
NEWS = news_log(visits=1500, stories=120)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A published model of the news site's past, and the split in that model's numbering."""
    folder, split = tmp_path_factory.mktemp("news"), hold_out(NEWS)
    data = pipeline.TrainingData(*read_log([save_clicks(split.past, folder / "past.csv")]))
    pipeline.train(lambda: data, folder / "models", QUICK)
    return folder / "models", following(data.log, split)


def hourly(split, trained=None):
    replay = Replay(split, trained)
    return Questions(replay, replay.every(HOUR), 10_000)


def test_no_step_sees_past_its_own_moment(trained):
    model, split = nextpick.load(trained[0]), trained[1]
    future, moment = split.future, split.cut + 7 * HOUR

    def lists(items):
        """Of the questions before the moment, and of each user's first in the step after it."""
        questions = hourly(replace(split, future=replace(future, item=items)), model.card.items)
        live, events = LiveRules(questions), questions.events
        found = [*questions.served([model._stages], 10), live.popularity(10, 1)]
        found.append(live.rules(10, hours=1, pair_hours=5, prior=10, power=0.5))
        return dict(zip(events.tolist(), np.stack(found, axis=1).tolist(), strict=True))

    later = future.time >= moment
    shuffled = np.random.default_rng(0).integers(future.n_items, size=len(future), dtype=np.int32)
    first, second = lists(future.item), lists(np.where(later, shuffled, future.item))
    follows_a_change = np.roll(later, 1) & (np.roll(future.user, 1) == future.user)
    blind = (future.time < moment + HOUR) & ~follows_a_change
    same = {event: first[event] == second[event] for event in first.keys() & second.keys()}
    assert sum(later[event] and blind[event] for event in same) > 5
    assert all(same[event] for event in same if blind[event])
    assert not any(same[event] for event in same if future.time[event] > moment + 2 * HOUR)


def test_a_replay_lists_what_a_recommender_does_when_told_the_same_events(trained):
    model, split = nextpick.load(trained[0]), trained[1]
    questions, future = hourly(split, model.card.items), split.future
    rows = zip(future.user.tolist(), future.item.tolist(), future.time.tolist(), strict=True)
    events = [CrowdEvent(future.user_ids[u], future.item_ids[i], time, 1) for u, i, time in rows]
    expected = []
    for start, asked in questions.steps:
        model.observe(event for event in events if event.time < start)
        for row in asked:
            own = [event for event in events[:row] if event.user == events[row].user]
            stored = [Event(event.item, event.time) for event in own if event.time < start]
            session = [event.item for event in own if event.time >= start]
            query = Personal(RecommendOptions(), events[row].user, stored, session)
            [ranking] = model.answer([query])
            expected.append([pick["item"] for pick in ranking.items])
    [lists] = questions.served([model._stages], 10)
    assert (lists >= model.card.items).mean() > 0.1, "items that training never saw are listed"
    assert [[future.item_ids[item] for item in items] for items in lists] == expected


def test_the_live_baselines_by_hand():
    """User 3 is asked about on day 10, after picking item 1 and then item 0."""
    picks = [(0, 0), (0, 2), (0, 3), (1, 1), (1, 4), (2, 3), (3, 1), (3, 0), (3, 5), (4, 4)]
    log = dated(picks, [8, 8, 8, 9, 9, 7, 10, 10, 10, 10.5])
    replay = Replay(by_date(log, 1e9 + 8.5 * DAY))
    live = LiveRules(Questions(replay, replay.every(DAY), 1, replay.split.future.item == 5))
    # At a half-life of a day, items 2, 3 and 4 count 1/2, 3/4 and 1, of 15/4 in all.
    assert live.popularity(4, hours=24).tolist() == [[4, 3, 2, -1]]
    assert live.popularity(1, hours=24_000).tolist() == [[3]]

    def best(pair_hours=24_000, prior=0, power=0):
        return live.rules(3, 24, pair_hours, prior, power)[0].tolist()

    # Undecayed, 0 -> 2 gives 1, 0 -> 3 gives 1/2, and 1 -> 4 gives 1/2, for the last but one.
    assert best(pair_hours=48) == [2, 4, 3]  # .71, .35 and .5
    assert best(pair_hours=12) == [4, 2, 3]  # .25, .125 and .5
    assert [best(prior=prior)[0] for prior in (3.7, 3.8)] == [2, 4]  # 1 + 2p/15 = 1/2 + 4p/15
    assert [best(power=power)[0] for power in (0.99, 1.01)] == [2, 4]  # (2/15)^x = (4/15)^x / 2


def test_the_live_baselines_follow_the_pace_of_a_log_and_a_search_improves_them():
    slow = usual_settings(replace(NEWS, time=NEWS.time * 100))
    assert slow["pair_hours"] == pytest.approx(100 * usual_settings(NEWS)["pair_hours"], rel=0.1)
    questions = ask(hold_out(NEWS), 20, 500)
    usual, searched = (
        [entry.per_query.ndcg(10).mean() for entry in live_baselines(questions, trial)]
        for trial in (None, questions)
    )
    assert usual[0] <= searched[0] < usual[1] < searched[1]


@pytest.mark.parametrize("grain", [1, HOUR, DAY])
def test_sampled_steps_never_overlap_however_coarse_the_times(grain, monkeypatch):
    log = replace(NEWS, time=NEWS.time // grain * grain)
    replay = Replay(by_date(log, log.time.max() - 2 * DAY))

    def asked():
        steps = replay.events(replay.sample(), replay.likings)
        return np.concatenate([events for _, events in steps]).tolist()

    assert sorted(asked()) == list(range(len(replay.split.future)))
    monkeypatch.setattr("nextpick_training.data.replay.LONGEST_STEP", 5)
    assert len(asked()) == len(set(asked())) > 300


def test_train_asks_about_half_of_the_users_and_counts_the_new_ones(trained):
    figures = nextpick.load(trained[0]).card.evaluation["replay"]
    split = hold_out(read_log([trained[0].with_name("past.csv")])[0])
    asked = Replay(split).new & split.reported
    assert figures["lists"] == asked.sum() == sum(p["lists"] for p in figures["periods"])
    assert figures["unknown_users"] == 1 - np.isin(split.future.user[asked], split.past.user).mean()
    assert figures["unseen_items"] == 1 - np.isin(split.future.item[asked], split.past.item).mean()


def test_the_gate_holds_back_a_model_that_cannot_follow_the_crowd():
    split = hold_out(NEWS)
    live = Stages({"trending": Fixed.of(split.past.popularity.trending())})
    frozen = Fixed.of(split.past.popularity.trending())
    frozen.published = True
    for model, worse in ((live, False), (Stages({"trending": frozen}), True)):
        evaluation = compare.evaluate_beside_cheap_baselines("ours", model, split)
        assert evaluation.clearly_worse_than_trending("ours") == worse


@pytest.mark.parametrize("model", ["npe", "gmf"])
def test_a_quiet_site_to_which_nobody_returns_is_split_by_date_and_validated(model):
    log = news_log(visits=3000, stories=60, hours=30 * 24, returning=0)
    found = recipe.fit(Settings(model=model, epochs=3, dim=8, device="cpu"), log)
    assert found.evaluation.replay.lists > 300
    assert any(point["validation"] for point in found.model.trainer.curve)


def test_a_log_of_guest_orders_is_replayed_line_by_line():
    visits = news_log(visits=600, stories=30, returning=0)
    log = replace(visits, user=np.full_like(visits.user, -1), order=visits.user, user_ids=[])
    log = log.where(log.time.argsort(kind="stable"))
    questions = ask(hold_out(log), 20, 1000)
    future = questions.replay.split.future
    for event, history in zip(questions.events, questions.queries.histories, strict=True):
        lines = future.item[:event][future.order[:event] == future.order[event]]
        assert history.items.tolist() == lines.tolist()
    assert recipe.fit(QUICK, log).evaluation.replay.results[0].ndcg[10].low > 0.2
