"""A small real-looking log, and the root of the checkout."""

import random
from pathlib import Path

ROOT = Path(__file__).parents[2]


def order_lines(users=60):
    """A header and ten lines a user. Even users buy `tea-*`, and odd ones `mug-*`."""
    pick = random.Random(0)
    return [["user", "item", "time"]] + [
        [f"u{user}", f"{['tea', 'mug'][user % 2]}-{item}", f"2024-03-{pick.randint(1, 28):02}"]
        for user in range(users)
        for item in pick.sample(range(15), 10)
    ]


def write_orders(path, users=60):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(",".join(line) + "\n" for line in order_lines(users)))
    return path
