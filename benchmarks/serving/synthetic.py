"""Publish a trained default model's likeness, with a synthetic catalogue of any size.

    python -m benchmarks.serving.synthetic TRAINED_MODELS OUT --items 100000 --users 100000

The widths, gates, blends and the sizes of vectors and links are the trained model's. Vectors
cluster by topic and have a decaying spectrum. Links stay inside a topic, and trend is long-tailed.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np

from benchmarks.synthetic import TOPIC_SIZE, write_log
from nextpick.arrays import Arrays, Floats, Ints, offsets
from nextpick.bundle.format import Bundle
from nextpick.bundle.manifest import ModelCard
from nextpick.bundle.repository import ModelRepository
from nextpick.data.history import Histories
from nextpick.data.items import Item
from nextpick.scorers.base import Scorer
from nextpick.scorers.default import DefaultScorer
from nextpick.scorers.simple import Cosine, Fixed

EVENTS_PER_USER = 25
SPREAD = 0.8
"""How far items lie from their topic's centre, beside how far the centres lie from the origin."""
DEPARTMENTS = 20
COLOURS = ("Red", "Blue", "Green", "White", "Black", "Pink", "Grey")
THINGS = ("clock", "teapot", "lamp", "bag", "candle", "tent", "scarf", "mirror", "kite")


def publish_synthetic(trained: Path, out: Path, items: int, users: int) -> None:
    """Item `k` is of topic `k % topics`, as in the generated log."""
    random, template = (
        np.random.default_rng(0),
        Bundle.open(ModelRepository(trained).current_folder()),
    )
    topics, histories = items // TOPIC_SIZE, _histories(items, users)
    popularity = np.bincount(histories.items, minlength=items) * random.lognormal(0, 1, items)
    scorers: dict[str, Scorer] = {
        name: DefaultScorer(_enlarged(template.scorer(name).arrays, topics, popularity, random))
        for name in ("personal", "together")
        if name in template.manifest.scorers
    }
    dim = scorers["personal"].arrays["context"].shape[1]
    scorers["similar"] = Cosine.of(scorers["personal"].items[:, :dim])
    scorers["trending"] = Fixed.of(np.log1p(popularity))
    card = ModelCard(
        created=template.manifest.card.created,
        model="npe",
        users=users,
        items=items,
        events=len(histories.items),
        dated=True,
        synthetic=True,
    )
    ids = [f"user-{k}" for k in range(users)], [f"item-{k}" for k in range(items)]
    catalogue = [_item(k, k % topics) for k in range(items)]
    ModelRepository(out).publish(
        Bundle.build(card, scorers, histories, *ids, catalogue, popularity)
    )


def _histories(items: int, users: int) -> Histories:
    with TemporaryDirectory() as folder, duckdb.connect() as db:
        path = write_log(Path(folder, "log.parquet"), EVENTS_PER_USER * users, users, items)
        log = db.read_parquet(str(path)).order('"user", time, item').fetchnumpy()
    return Histories(
        {
            "starts": offsets(np.bincount(log["user"], minlength=users)),
            "items": np.asarray(log["item"], np.int32),
            "times": np.asarray(log["time"], np.float64),
            "weights": np.ones(len(log["item"]), np.float32),
        }
    )


def _enlarged(real: Arrays, topics: int, popularity: Floats, random: np.random.Generator) -> Arrays:
    """A `DefaultScorer`'s arrays, with new ones for all those that have a row for each item."""
    size, dim = len(popularity), real["context"].shape[1]
    topic, like = np.arange(size) % topics, random.integers(len(real["items"]), size=size)
    centres = random.standard_normal((topics, dim), np.float32)

    def clustered(trained: Floats) -> Floats:
        vectors = centres[topic] + SPREAD * random.standard_normal((size, dim), np.float32)
        vectors /= np.sqrt(np.arange(1, dim + 1, dtype=np.float32))
        vectors *= (np.linalg.norm(trained, axis=1)[like] / np.linalg.norm(vectors, axis=1))[
            :, None
        ]
        return vectors

    w, biases, real_trends = np.split(real["items"], [dim, dim + 1], axis=1)
    trends = np.log1p(popularity[:, None] * random.lognormal(0, 0.3, (size, real_trends.shape[1])))
    items = np.hstack([clustered(w), biases[like], trends - trends.mean(axis=0)], dtype=np.float32)
    return {
        **real,
        "items": items,
        "context": clustered(real["context"]),
        "neighbours": _links(topic, topics, real["neighbours"].shape[1], random),
        "neighbour_weights": real["neighbour_weights"][like],
    }


def _links(topic: Ints, topics: int, count: int, random: np.random.Generator) -> Ints:
    """[items, count] distinct items of each item's own topic."""
    choices = np.array([random.permutation(TOPIC_SIZE)[:count] for _ in range(1000)], np.int32)
    ranks = choices[random.integers(len(choices), size=len(topic))]
    return np.asarray(ranks * topics + topic[:, None], np.int32)


def _item(row: int, topic: int) -> Item:
    colour = COLOURS[row // 3 % len(COLOURS)]
    return {
        "title": f"{colour} {THINGS[topic % len(THINGS)]} of series {topic}",
        "categories": [f"Department {topic % DEPARTMENTS}", f"Series {topic}"],
        "price": 1.0 + row * 37 % 199,
        "colour": colour,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.serving.synthetic", description=__doc__)
    parser.add_argument("trained", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--users", type=int, default=100_000)
    publish_synthetic(**vars(parser.parse_args()))
