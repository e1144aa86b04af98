"""Bundles with a planted answer, made without training."""

from datetime import UTC, datetime

import numpy as np

from nextpick.arrays import offsets
from nextpick.bundle.format import Bundle
from nextpick.bundle.manifest import ModelCard
from nextpick.bundle.repository import ModelRepository
from nextpick.crowd.picks import NO_PICKS
from nextpick.data.history import Histories
from nextpick.scorers.simple import Cosine, Fixed

TOPICS = ["clock", "teacup", "lamp", "bag", "candle"]
LOG_END = 1_323_000_000.0


def planted_bundle(
    items=100, users=20, seed=0, clicks=5, item_ids=None, user_ids=None, window=NO_PICKS
):
    """Item `i{k}` is of topic k % 5, costs k, and is the less popular the larger k is.

    User `u{k}` clicked `clicks` items of topic k % 5 in 2011. Lists follow the last click.
    """
    random = np.random.default_rng(seed)
    topic = np.arange(items) % len(TOPICS)
    vectors = 3 * np.eye(16)[topic] + 0.3 * random.normal(size=(items, 16))
    catalogue = [
        {
            "title": f"{TOPICS[t].title()} model {k}",
            "categories": [TOPICS[t]],
            "price": float(k),
            "colour": ["red", "blue"][k % 2],
        }
        for k, t in enumerate(topic)
    ]
    picks = [random.choice(np.flatnonzero(topic == k % 5), clicks, False) for k in range(users)]
    histories = {
        "starts": offsets(np.full(users, clicks)),
        "items": np.concatenate(picks).astype(np.int32),
        "times": np.tile(LOG_END - 86400.0 * np.arange(clicks)[::-1], users),
        "weights": np.ones(users * clicks, np.float32),
    }
    popularity = 1000 / (1.0 + np.arange(items))
    scorers = {
        "personal": Cosine.of(vectors),
        "similar": Cosine.of(vectors),
        "trending": Fixed.of(np.log(popularity)),
    }
    card = ModelCard(
        created=datetime.now(UTC),
        model="npe",
        users=users,
        items=items,
        events=users * clicks,
        dated=True,
    )
    item_ids = item_ids or [f"i{k}" for k in range(items)]
    user_ids = user_ids or [f"u{k}" for k in range(users)]
    return Bundle.build(
        card, scorers, Histories(histories), user_ids, item_ids, catalogue, popularity, window
    )


def publish_planted(root, **options):
    """Publish a planted bundle under `root`, and return its version."""
    return ModelRepository(root).publish(planted_bundle(**options))
