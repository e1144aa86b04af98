"""The crowd's compiled loops, against their definitions in plain Python."""

import random
from collections import Counter, defaultdict

import numpy as np
import pytest

from nextpick.crowd import picks
from nextpick.crowd.counts import FEWEST, HALF_LIVES, Counts
from nextpick.crowd.pairs import DOUBT, NEIGHBOURS
from nextpick.crowd.picks import NO_PICKS, Picks, key

pytestmark = pytest.mark.parametrize("seed", range(3))


def random_rows(seed, count, users, items):
    """(user, item, time, order, liked), in no order and with equal times."""
    draw = random.Random(seed)
    return [
        (
            key(f"u{draw.randrange(users)}"),
            int(items * draw.random() ** 2),
            float(draw.randrange(count)),
            draw.choice([0, 0, key(f"o{k}")]),
            draw.random() < 0.8,
        )
        for k in range(count)
    ]


def as_rows(window):
    return list(zip(*(column.tolist() for column in window), strict=True))


def window_and_weights(seed):
    """A window whose later half is live, and each pick with its weight at every half-life.

    Every pick has a second of its own, and the last ten are simultaneous and of distinct users.
    """
    draw = random.Random(seed)
    pairs = list({row[:2]: None for row in random_rows(seed, 1500, 60, 70)})
    draw.shuffle(pairs)
    now = len(pairs)
    rows = [(user, item, time, 0, True) for time, (user, item) in enumerate(pairs)]
    rows += [(key(f"late{k}"), 0, now, 0, True) for k in range(10)]
    window = Picks.of(rows)._replace(live=np.arange(len(rows)) >= now // 2)
    counts = Counts(window, NO_PICKS)
    assert (counts.now, counts.pace) == (now, pytest.approx(1, abs=0.02))
    return counts, [
        (user, item, live, 0.5 ** ((now - time) / counts.pace / HALF_LIVES.astype(float)))
        for user, item, time, _, _, live in as_rows(window)
    ]


@pytest.mark.parametrize("count", [0, 1, 900])
def test_the_window_has_each_user_s_last_word_on_their_latest_items(seed, count, monkeypatch):
    monkeypatch.setattr(picks, "WINDOW", 150)
    monkeypatch.setattr(picks, "MOST_OF_A_USER", 6)
    rows, last = random_rows(seed, count, 30, 15), {}
    for user, item, time, order, liked in sorted(rows, key=lambda row: row[2]):
        earlier = last.pop((user, item), [0] * 4)
        last[user, item] = user, item, time, (order or earlier[3]) * liked, liked, True
    kept, of_user = [], Counter()
    for row in reversed(last.values()):
        of_user[row[0]] += 1
        if of_user[row[0]] <= 6:
            kept.append(row)
    assert as_rows(Picks.of(rows).latest()) == kept[:150][::-1]


def test_an_item_s_counts_halve_with_age(seed):
    counts, weighed = window_and_weights(seed)
    expected = np.zeros((100, len(HALF_LIVES)))
    for _, item, _, weights in weighed:
        expected[item] += weights
    found = counts.items[:, counts.lines(np.arange(100))].T
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-9)


def test_an_item_keeps_the_strongest_of_the_items_picked_near_it(seed):
    counts, weighed = window_and_weights(seed)
    totals, sums = defaultdict(lambda: np.zeros(3)), defaultdict(lambda: np.zeros((2, 3)))
    meetings, earlier = Counter(), defaultdict(list)
    for user, item, live, (*_, recent, slow) in weighed:
        totals[item] += recent, recent, slow
        for distance, other in enumerate(earlier[user][::-1][:3], 1):
            for side, pair in enumerate([(other, item), (item, other)]):
                sums[pair][side] += np.array([recent * live, recent, slow]) / distance
                meetings[pair] += 1
        earlier[user].append(item)
    expected = defaultdict(dict)
    for (source, target), count in meetings.items():
        if count >= FEWEST and sum(item == source for _, item, *_ in weighed) >= FEWEST:
            expected[source][target] = (sums[source, target] / (totals[source] + DOUBT)).ravel()
    assert max(map(len, expected.values())) > NEIGHBOURS

    follows, halving = counts.follows, 0.5 ** np.arange(6)
    for source, line in enumerate(follows.lines(np.arange(100, dtype=np.int32)[None])[0]):
        shares, real = expected[source], follows.targets[line] >= 0
        targets, values = follows.targets[line, real].tolist(), follows.values[line, real]
        strongest = sorted((own @ halving for own in shares.values()), reverse=True)[:NEIGHBOURS]
        assert len(set(targets)) == len(targets)
        np.testing.assert_allclose(values @ halving, strongest, rtol=1e-4)
        np.testing.assert_allclose(values, np.reshape([*map(shares.get, targets)], (-1, 6)), 1e-4)
