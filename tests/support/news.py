"""A planted news site: stories turn over within hours, and most readers never come back."""

import numpy as np

from nextpick_training.data.interactions import Interactions

START, HOUR = 1.6e9, 3600.0


def news_log(visits=3000, stories=240, hours=72, topics=4, returning=0.3, seed=0):
    """Visits of two to six clicks, on stories whose appeal halves every `hours / 24` hours.

    Story i is of topic i % topics. A reader prefers one topic, and often goes from a story to
    the one before it in that topic. `returning` is the share of visits by earlier readers.
    """
    random, span = np.random.default_rng(seed), hours * HOUR
    born, worth = np.linspace(-span / 12, span, stories), random.lognormal(0, 0.7, stories)
    topic, events, readers = np.arange(stories) % topics, [], 0
    for time in np.sort(random.uniform(0, span, visits)):
        user = random.integers(readers) if readers and random.random() < returning else readers
        readers = max(readers, user + 1)
        appeal = (born <= time) * worth * 2 ** (24 * (born - time).clip(max=0) / span)
        appeal *= np.where(topic == user % topics, 4, 1)
        story = -1
        for click in range(min(random.integers(2, 7), np.count_nonzero(appeal))):
            follows = story >= topics and appeal[story - topics] and random.random() < 0.4
            story = story - topics if follows else random.choice(stories, p=appeal / appeal.sum())
            appeal[story] = 0
            events.append((user, round(START + time + 30 * click), story))
    user, time, item = np.array(sorted(events)).T
    return Interactions(
        user=user.astype(np.int32),
        item=item.astype(np.int32),
        time=time.astype(float),
        order=np.full(len(user), -1, np.int32),
        weight=np.ones(len(user), np.float32),
        clock="dates",
        user_ids=[f"u{k}" for k in range(readers)],
        item_ids=[f"i{k}" for k in range(stories)],
        catalogue=[{} for _ in range(stories)],
    )


def save_clicks(log, path):
    """A log of clicks as a file that `train` reads."""
    rows = sorted(zip(log.time.tolist(), log.user.tolist(), log.item.tolist(), strict=True))
    lines = (f"{log.user_ids[user]},{log.item_ids[item]},{time:.0f}" for time, user, item in rows)
    path.write_text("\n".join(["user,item,time", *lines]))
    return path
