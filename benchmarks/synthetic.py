"""Write a seeded, long-tailed log with structure to learn, as Parquet.

    python -m benchmarks.synthetic log.parquet --events 10000000 --users 200000 --items 100000

Items belong to topics, within which popularity follows Zipf's law. Users' activity is log-normal.
Each user favours three topics, and each order stays within one topic.
"""

import argparse
from pathlib import Path

import duckdb
import numpy as np

from nextpick.arrays import earlier_equals

TOPIC_SIZE = 200
FAVOURITES = (0.55, 0.25, 0.1)
"""The chance of each of a user's topics. The remaining orders go to any topic."""
ORDER_SIZE = 4
START, SPAN = 1_735_689_600, 365 * 86_400


def write_log(path: Path, events: int, users: int, items: int, seed: int = 0) -> Path:
    """With a few times more events than users and items, nearly every one of them appears."""
    random = np.random.default_rng(seed)
    orders, topics = max(events // ORDER_SIZE, 1), max(items // TOPIC_SIZE, min(items, 10))
    activity = random.lognormal(0, 1.1, users)
    buyer = random.choice(users, orders, p=activity / activity.sum())
    buyer[:users] = np.arange(users)[:orders]
    place = np.searchsorted(np.cumsum(FAVOURITES), random.random(orders))
    favourites = random.integers(topics, size=(users, len(FAVOURITES) + 1))
    strays = random.integers(topics, size=orders)
    subject = np.where(place < len(FAVOURITES), favourites[buyer, place], strays)
    time = random.integers(START, START + SPAN, orders)

    order = random.integers(orders, size=events)
    order[:orders] = np.arange(orders)
    random.shuffle(order)
    topic = subject[order]
    size = (items - topic + topics - 1) // topics
    zipf = ((size + 1) ** random.random(events)).astype(np.int64) - 1
    turn = earlier_equals(topic)
    rank = np.where(turn < size, turn, zipf)

    with duckdb.connect() as db:
        db.execute("SET enable_progress_bar = false")
        columns = {"user": buyer[order], "item": rank * topics + topic, "time": time[order]}
        db.register("log", columns | {"order": order})
        db.sql('from log order by time, "order", item').write_parquet(str(path))
    return path


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.synthetic", description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--users", type=int, default=20_000)
    parser.add_argument("--items", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    write_log(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
