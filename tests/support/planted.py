"""Small logs with a planted answer, and short ways to train on them."""

from dataclasses import replace
from typing import get_args

import numpy as np

from nextpick.data.history import Batch, History
from nextpick_training import recipe
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import DAY
from nextpick_training.settings import Settings

TOPICS, ITEMS, USERS = 4, 60, 120
PAPER_MODELS = {
    model: Settings(model=model, preset="paper", dim=16, device="cpu")
    for model in get_args(Settings.model_fields["model"].annotation)
}
EVERY_MODEL = {"default": Settings(dim=16, device="cpu"), **PAPER_MODELS}


def log_of(events, users=None, items=None, ratings=None):
    """From (user, item) or (user, item, weight, order) rows, already in user order."""
    user, item, weight, order = np.array([(*event, 1, -1)[:4] for event in events]).T
    items = items or int(item.max()) + 1
    return Interactions(
        user=user.astype(np.int32),
        item=item.astype(np.int32),
        time=np.arange(len(user), dtype=np.float64) - user.searchsorted(user),
        order=order.astype(np.int32),
        weight=weight.astype(np.float32),
        clock="sequence",
        user_ids=[f"u{k}" for k in range(users or int(user.max()) + 1)],
        item_ids=[f"i{k}" for k in range(items)],
        catalogue=[{} for _ in range(items)],
        rating=None if ratings is None else np.array(ratings, np.float32),
        top_rating=None if ratings is None else 5.0,
    )


def dated(events, days, **sizes):
    """The same, with each event on a day from September 2001 on."""
    return replace(log_of(events, **sizes), clock="dates", time=1e9 + DAY * np.array(days, float))


def planted_events():
    """User u picks 9 of the 15 items i of their topic: those with i % 4 == u % 4."""
    random = np.random.default_rng(0)
    return [
        (user, item)
        for user in range(USERS)
        for item in random.choice(np.arange(user % TOPICS, ITEMS, TOPICS), 9, replace=False)
    ]


def train(settings, log, checkpoints=None):
    """The finished model and its scorers."""
    return recipe.fit(settings, log, checkpoints)[:2]


def changed(settings, **changes):
    return Settings(**settings.model_dump() | changes)


def clicks(*items):
    return History.of(np.array(items, np.int32), time=100.0)


def scores(scorer, history):
    queries, sparse_term = scorer.encode([(history, False)], Batch.of([history]))
    found = scorer.match(queries, slice(None))[0]
    if sparse_term:
        found[sparse_term.cells] += sparse_term.amounts
    return found


def best(scorer, history, count=5):
    order = np.argsort(-scores(scorer, history))
    return order[~np.isin(order, history.items)][:count]


def on_topic(scorer, histories):
    """The share of the top five that has the topic of the history's first item."""
    return np.mean([best(scorer, h) % TOPICS == h.items[0] % TOPICS for h in histories])


def same_arrays(first, second):
    pairs = [(scorer.arrays, second[name].arrays) for name, scorer in first.items()]
    return all(np.array_equal(ours[key], theirs[key]) for ours, theirs in pairs for key in ours)
