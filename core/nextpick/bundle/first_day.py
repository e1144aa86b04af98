"""The model of a shop that has not trained one: its items' content, and then only the crowd."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np

from nextpick.arrays import NO_ROWS
from nextpick.bundle.format import Bundle
from nextpick.bundle.manifest import ModelCard
from nextpick.data.feed import judged
from nextpick.data.history import Histories
from nextpick.data.items import Item
from nextpick.scorers.content import Content
from nextpick.scorers.simple import Fixed

FIRST_DAY = "first-day"
"""Its name, as a model and as a version."""
PLACEHOLDER = ""
"""The id of a row for a shop with no items, because a scorer needs one."""
LOGITS = 5.0
"""What a cosine of 1 is worth in a personal list, where scores are logits."""


def first_day_bundle(items: Mapping[str, Item], **weighing: Any) -> Bundle:
    """A bundle in memory, which is never published. `weighing` goes into its card."""
    card = ModelCard(
        version=FIRST_DAY,
        created=datetime.now(UTC),
        model=FIRST_DAY,
        users=0,
        items=len(items),
        events=0,
        dated=True,
        **weighing,
    )
    items = items or {PLACEHOLDER: {"available": False}}
    described = judged(items)
    popularity = np.zeros(len(items), np.float32)
    content = Content.of(described)
    scorers = {
        "personal": content.scaled(LOGITS),
        "similar": content,
        "trending": Fixed.of(popularity),
    }
    nothing = {"items": NO_ROWS, "times": np.zeros(0), "weights": np.zeros(0, np.float32)}
    histories = Histories({"starts": np.zeros(1, np.int64), **nothing})
    return Bundle.build(card, scorers, histories, [], list(items), described, popularity)
