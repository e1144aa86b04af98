"""One suite for every model that `--model` and `--preset` can name."""

from functools import cache
from itertools import product

import numpy as np
import pytest
import torch
from pydantic import ValidationError

from nextpick.errors import NextpickError
from nextpick.scorers import SCORERS
from nextpick_training.data.split import Split
from nextpick_training.engine.trainer import Trainer
from nextpick_training.models import create_model
from nextpick_training.settings import Settings
from tests.support.planted import (
    EVERY_MODEL,
    ITEMS,
    PAPER_MODELS,
    TOPICS,
    USERS,
    best,
    changed,
    clicks,
    log_of,
    on_topic,
    planted_events,
    same_arrays,
    scores,
    train,
)

LOG = log_of(planted_events())
every_model = pytest.mark.parametrize("name", EVERY_MODEL)
paper_models = pytest.mark.parametrize("name", PAPER_MODELS)


@cache
def trained(name):
    return train(EVERY_MODEL[name], LOG)


def briefly(name, log, **changes):
    return train(changed(EVERY_MODEL[name], epochs=1, **changes), log)[1]


@every_model
def test_users_get_their_topic(name):
    assert (
        on_topic(trained(name)[1]["personal"], map(LOG.histories.__getitem__, range(USERS))) > 0.9
    )


@every_model
def test_a_visitor_gets_the_topic_of_one_click(name):
    assert on_topic(trained(name)[1]["personal"], map(clicks, range(ITEMS))) > 0.9


@every_model
def test_similar_items_share_a_topic(name):
    assert on_topic(trained(name)[1]["similar"], map(clicks, range(ITEMS))) > 0.9


@every_model
def test_a_cart_gets_its_topic(name):
    scorers = trained(name)[1]
    carts = [clicks(item, item + TOPICS) for item in range(20)]
    assert on_topic(scorers.get("together", scorers["personal"]), carts) > 0.9


@every_model
def test_fresh_clicks_bring_their_topic_forward(name):
    scorer, shares = trained(name)[1]["personal"], []
    for user, topic in product(range(8), range(TOPICS)):
        if topic != user % TOPICS:
            after = LOG.histories[user].joined(clicks(topic, topic + TOPICS, topic + 2 * TOPICS))
            shares.append(np.mean(best(scorer, after, 15) % TOPICS == topic))
    assert np.mean(shares) > 0.5


@every_model
def test_the_item_of_a_weightless_event_changes_nothing(name):
    scorer = trained(name)[1]["personal"]
    refunds = [clicks(item)._replace(weights=np.zeros(1, np.float32)) for item in (1, 2)]
    for history in (LOG.histories[0], clicks(0, 4)):
        first, second = (scores(scorer, history.joined(refund)) for refund in refunds)
        np.testing.assert_allclose(first, second, atol=1e-5)


@every_model
def test_a_score_depends_on_neither_the_batch_nor_the_other_items(name):
    for route, scorer in trained(name)[1].items():
        first = LOG.histories[3] if route == "personal" else clicks(3)
        requests = [(first, False), (clicks(5, 6), False)]
        queries, rows = scorer.query_vectors(requests), np.arange(ITEMS)
        np.testing.assert_array_equal(queries[1], scorer.query_vectors(requests[1:])[0])
        together = scorer.match_pairs(queries, 0 * rows, rows)
        alone = [scorer.match_pairs(queries[:1], rows[:1], rows[k : k + 1])[0] for k in rows]
        np.testing.assert_array_equal(together, alone)
        np.testing.assert_allclose(together, scorer.match(queries, rows)[0], atol=1e-4)


@every_model
def test_a_scorer_is_rebuilt_from_its_arrays(name):
    for scorer in trained(name)[1].values():
        rebuilt = SCORERS[scorer.kind]({key: a.copy() for key, a in scorer.arrays.items()})
        np.testing.assert_allclose(scores(rebuilt, clicks(1, 2)), scores(scorer, clicks(1, 2)))


@every_model
def test_a_seed_reproduces_a_run(name):
    first = briefly(name, LOG, seed=1)
    assert same_arrays(first, briefly(name, LOG, seed=1))
    assert not same_arrays(first, briefly(name, LOG, seed=2))


AWKWARD_LOGS = {
    "a user has seen everything": log_of([(0, 0), (0, 1), (0, 2), (1, 0), (1, 2)]),
    "nothing to hold out": log_of([(0, 0), (1, 1), (2, 0)]),
    "only guests": log_of([(-1, item % 5, 1, item // 2) for item in range(12)]),
    "refunds and idle rows": log_of([(0, 0, 0, -1), (0, 1), (0, 2), (2, 1, 0, -1)], 4, 6),
}


@every_model
@pytest.mark.parametrize("case", AWKWARD_LOGS)
def test_awkward_logs_give_finite_scores(name, case):
    for scorer in briefly(name, AWKWARD_LOGS[case]).values():
        assert np.isfinite(scores(scorer, clicks(1))).all()


@paper_models
def test_served_scores_are_the_networks(name):
    model, scorers = trained(name)
    for user in (0, 77):
        history = LOG.histories[user]
        unseen = np.setdiff1d(np.arange(ITEMS), history.items)
        items = torch.tensor([[own, *unseen] for own in history.items])
        logits = model.network(torch.full((len(items),), user), items)[0, 1:].detach()
        np.testing.assert_allclose(scores(scorers["personal"], history)[unseen], logits, atol=1e-4)


@pytest.mark.parametrize("name", ["npe", "neumf"])
def test_guest_orders_teach_what_goes_together(name):
    log = log_of([(-1, item, 1, user) for user, item in planted_events()])
    scorers = train(changed(PAPER_MODELS[name], epochs=6), log)[1]
    assert on_topic(scorers.get("together", scorers["personal"]), map(clicks, range(ITEMS))) > 0.9


def test_squared_loss_learns_ratings():
    events = [(user, (user // 2 + k) % 8) for user in range(32) for k in range(8)]
    ratings = [5 if (user + item) % 2 else 2 for user, item in events]
    log = log_of(events, ratings=ratings)
    settings = changed(PAPER_MODELS["gmf"], loss="squared")
    scorer = create_model(settings, Trainer(settings)).fit(Split.of(log, log.item < 0, "last"))
    predicted = 5 * torch.tensor(scores(scorer, log.histories[0])).sigmoid()
    np.testing.assert_allclose(predicted, ratings[:8], atol=0.5)


@paper_models
def test_nothing_is_claimed_of_an_item_that_nobody_picked(name):
    scorers = briefly(name, log_of(planted_events(), items=ITEMS + 1))
    del scorers["trending"]  # It answers when the others do not.
    for scorer in scorers.values():
        assert scorer.knows(np.array([0]))
        assert not scorer.knows(np.array([ITEMS]))


def test_a_log_with_no_liking_is_refused():
    with pytest.raises(NextpickError, match="nothing to learn"):
        briefly("mf", log_of([(0, 0, 0, -1), (1, 1, 0, -1)]))


def test_only_the_paper_preset_pretrains_unless_asked():
    def stages(**changes):
        model, _ = train(changed(PAPER_MODELS["neumf"], epochs=1, **changes), LOG)
        return [point["stage"] for point in model.trainer.curve]

    pretrained, again = ["gmf", "mlp", "neumf"], "{}, whole log".format
    assert stages() == [*pretrained, *map(again, pretrained)]
    assert stages(preset="default", pretrain=True) == [*pretrained, again("neumf")]
    assert stages(preset="default") == stages(pretrain=False) == ["neumf", again("neumf")]


@pytest.mark.parametrize("setting", [{"activation": "tanh"}, {"loss": "squared"}, {"negatives": 2}])
def test_a_setting_that_the_model_would_ignore_is_refused(setting):
    with pytest.raises(ValidationError, match=f"--{next(iter(setting))} needs"):
        Settings(**setting)
