"""The default model's formula: worked out by hand, and served as it was trained."""

from dataclasses import replace
from itertools import product
from math import e, log, sqrt

import numpy as np
import pytest
import torch

from nextpick.arrays import NO_ROWS
from nextpick.data.history import History
from nextpick.retrieval.eligibility import EligibleSet
from nextpick.retrieval.retriever import Retriever
from nextpick.retrieval.scan import Request
from nextpick.scorers import default
from nextpick.scorers.default import HOUR, Blend, DefaultScorer
from nextpick_training.data.split import hold_out
from nextpick_training.engine.trainer import Trainer
from nextpick_training.evaluation.sets import held_out_users
from nextpick_training.models.default import blend
from nextpick_training.models.default.ensemble import Ensemble
from nextpick_training.models.default.hyperparameters import CARTS, CLICKS, ORDERS, SETS
from nextpick_training.models.default.item_item import fit_item_item
from nextpick_training.settings import Settings
from tests.support.planted import (
    EVERY_MODEL,
    ITEMS,
    USERS,
    changed,
    clicks,
    log_of,
    planted_events,
    scores,
    train,
)

PRESETS = {"clicks": CLICKS, "orders": ORDERS, "sets": SETS, "carts": CARTS}
SPLIT = hold_out(log_of(planted_events()))


@pytest.fixture(params=[ITEMS, 0], ids=["dense", "sparse"])
def sparse_terms(request, monkeypatch):
    monkeypatch.setattr(default, "DENSE_UP_TO", request.param)


def tiny_scorer(unit=1):
    """Three items of one dimension, and one time scale. Item 2 is the neighbour of 0 and 1."""
    arrays = {
        "items": [[1, 0, 0], [2, 0.5, 0], [-1, 0, 4]],
        "context": [[3], [-1], [0]],
        "gates": [[2]],
        "neighbour_weights": [[1], [0.5], [0]],
        "half_lives": [1],
        "pause_age": [1],
        "order_age": [2],
        "visit_from": [1],
        "radius": [0],
        "unit": [unit],
        "blend.network": np.full((2, 2), 0.5),
        "blend.trend": np.full((2, 2, 1), 0.25),
        "blend.gains": [[[3, 0]] * 2, [[3, 5]] * 2],
        "blend.mixes": np.full((2, 2, 2, 1), [[2], [4]]),
    }
    floats = {name: np.array(values, np.float32) for name, values in arrays.items()}
    return DefaultScorer(floats | {"neighbours": np.full((3, 1), 2, np.int32)})


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize(("fresh", "faded"), [(1, 1), (0, 1 / 4)])
def test_the_formula(sparse_terms, repeats, fresh, faded):
    """A pause of e - 1 hours adds an age of two, and so does completing an order."""
    times, weights = np.array([0, (e - 1) * HOUR]), np.array([2, 1], np.float32)
    history = History(np.array([0, 1]), times, weights, fresh=fresh)
    a = faded * 2 / 4, faded
    n = [share / sqrt(sum(a) + 0.3) for share in a]
    q = 2 * (3 * n[0] - n[1])
    expected = [
        0.5 * q + repeats * 5 * log(1 + 4 * a[0]),
        0.5 * (2 * q + 0.5) + repeats * 5 * log(1 + 4 * a[1]),
        0.5 * -q + 0.25 * 4 + 3 * log(1 + 2 * (n[0] + 0.5 * n[1])),
    ]
    request = Request(history, EligibleSet(np.ones(3, np.bool_)), 3, NO_ROWS, repeats)
    assert Retriever(tiny_scorer()).score([request], np.arange(3))[0] == pytest.approx(
        expected, abs=1e-5
    )


def briefly_trained(hparams):
    hparams = replace(hparams, dim=8, epochs=2, pause_age=2.0)
    with Trainer(Settings(device="cpu")) as trainer:
        ensemble = Ensemble("NPE", SPLIT.past.catalogue, hparams, trainer)
        ensemble.fit(SPLIT.past, {(False, False): [held_out_users(SPLIT)], (False, True): []})
        return ensemble


@pytest.mark.parametrize("name", ["clicks", "orders"])
def test_the_served_query_is_the_networks(name):
    ensemble = briefly_trained(PRESETS[name])
    network, scorer = ensemble.network, ensemble.scorer()
    with network.learning_from(SPLIT.past):
        batch = network.draw(next(network.batches(torch.Generator().manual_seed(0))))
    v = torch.as_tensor(scorer.arrays["context"])[batch.items]
    trained = network.query(batch.context, v).detach().numpy()
    for window, items in enumerate(batch.items.numpy()):
        for position, shares in enumerate(batch.context[window, :, -1]):
            seen = np.count_nonzero(shares)
            history = clicks(*items[:seen])._replace(times=np.arange(seen, dtype=float))
            [served] = scorer.queries(scorer.decay([history]))
            np.testing.assert_allclose(served, trained[window, position], atol=1e-4)


@pytest.mark.parametrize("name", PRESETS)
def test_a_batch_gives_each_request_its_exact_best(name, sparse_terms):
    ensemble, random = briefly_trained(PRESETS[name]), np.random.default_rng(0)
    retriever, requests = Retriever(ensemble.scorer()), []
    filtered = EligibleSet(random.random(ITEMS + 2) < 0.7, proxies=np.array([3, -1], np.int32))
    eligible_sets = EligibleSet(np.ones(ITEMS, np.bool_)), filtered
    for user in range(USERS):
        history = SPLIT.past.histories[user].joined(clicks(*range(user % 3)))
        eligible, repeats = eligible_sets[user % 2], user % 5 == 0
        requests.append(
            Request(history, eligible, 1 + user, NO_ROWS if repeats else history.items, repeats)
        )
    for request, (rows, listed) in zip(requests, retriever.rank(requests), strict=True):
        allowed = np.setdiff1d(request.eligible.mask.nonzero(), request.excluded)
        [exact] = retriever.score([request], allowed)
        best = (-exact).argsort(kind="stable")[: request.k]
        assert rows.tolist() == allowed[best].tolist()
        assert listed.tolist() == exact[best].astype(float).round(5).tolist()


def test_cart_neighbours_fade_with_the_distance_between_lines():
    orders = log_of([(0, 0), (0, 1), (0, 2), (1, 3), (1, 4)])
    found = fit_item_item(orders, replace(CARTS, neighbours=3))
    assert found["neighbours"][0].tolist() == [1, 2, 0]
    assert found["neighbour_weights"][0] == pytest.approx([1, 0.5, 0])
    assert found["neighbours"][2, found["neighbour_weights"][2] > 0].tolist() == [1, 0]


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("name", PRESETS)
def test_the_blend_is_fitted_to_the_scores_that_are_served(name, repeats, sparse_terms):
    """Random weights give every term a part, and differ from one kind of request to the next."""
    ensemble, random = briefly_trained(PRESETS[name]), np.random.default_rng(0)
    for kind in product([False, True], repeat=2):
        parts = (random.uniform(0.5, 2, part.shape) for part in ensemble.usual[0])
        ensemble.blends[kind] = Blend(*(np.array(part, np.float32) for part in parts))
    scorer, queries = ensemble.scorer(), held_out_users(hold_out(SPLIT.past), repeats)
    for in_session in (False, True):
        histories = [h.joined(clicks(*[7, 7][: 2 * in_session])) for h in queries.histories]
        queries = replace(queries, histories=histories)
        *signals, _ = blend._signals(scorer, queries)
        weights = [torch.tensor(part) for part in ensemble.blends[repeats, in_session]]
        fitted = blend._scores(signals, weights).numpy()
        lists = np.sort(queries.lists(scorer, blend.CANDIDATES), axis=1)
        assert len(fitted) == len(lists)
        for history, rows, found in zip(histories, lists, fitted, strict=True):
            request = Request(history, queries.eligible, 1, NO_ROWS, repeats)
            [served] = Retriever(scorer).score([request], rows[rows >= 0])
            np.testing.assert_allclose(found[rows >= 0], served, atol=1e-3)


@pytest.mark.parametrize(
    ("weights", "relative"),
    [([1], [1]), ([0.5, 0], [0.5, 0]), ([2, 1], [1, 0.5]), ([3, 1], [1, 1 / 3]), ([6, 3], [2, 1])],
)
def test_weights_are_relative_to_the_largest_up_to_a_purchase(weights, relative):
    def weighing(values):
        return clicks(*range(len(values)))._replace(weights=np.array(values, np.float32))

    found = tiny_scorer(unit=3).decay([weighing([9]), weighing(weights)]).raw[1:]
    np.testing.assert_allclose(found, tiny_scorer().decay([weighing(relative)]).raw, rtol=1e-6)


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_a_log_of_purchases_trains_and_serves_as_one_of_clicks(name):
    lines = [(user, item, 1 + item % 2, k // 3) for k, (user, item) in enumerate(planted_events())]
    clicked = log_of(lines)
    bought = replace(clicked, weight=3 * clicked.weight)
    settings = changed(EVERY_MODEL[name], epochs=2)
    (_, expected), (_, found) = train(settings, clicked), train(settings, bought)
    for kind, scorer in found.items():
        for history in (clicks(1), clicks(2, 6, 10)):
            np.testing.assert_allclose(
                scores(scorer, history), scores(expected[kind], history), atol=1e-3
            )
    customer = scores(found["personal"], bought.histories[0])
    np.testing.assert_allclose(
        customer, scores(expected["personal"], clicked.histories[0]), atol=1e-3
    )
