import numpy as np
import pytest
import torch

from nextpick_training.models.papers.sampling import Pairs
from tests.support.planted import log_of, planted_events


def epoch(pairs, negatives, order="shuffled", steps=1, random=None):
    random = random or torch.Generator().manual_seed(0)
    return list(pairs.batches(getattr(pairs, order)(steps, random), negatives, random))


@pytest.mark.parametrize("seed", range(10))
def test_negatives_are_exactly_the_items_that_a_user_has_not_met(seed):
    random = np.random.default_rng(seed)
    seen = random.random((8, 9)) < random.random((8, 1))
    seen[0] = True
    events = [(user, item, random.integers(2), -1) for user, item in np.argwhere(seen)]
    [batch] = epoch(Pairs(log_of(events, 8, 9)), 300)
    liked = {(user, item) for user, item, weight, _ in events if weight}
    assert set(zip(batch.users.tolist(), batch.items[:, 0].tolist(), strict=True)) == liked
    for user, items, has_negatives in zip(
        batch.users, batch.items, batch.has_negatives, strict=True
    ):
        drawn = set(items[1:].tolist()) if has_negatives else set()
        assert drawn == set(np.flatnonzero(~seen[user]))


def test_negatives_are_uniform_and_fresh():
    pairs, random = Pairs(log_of([(0, 1), (0, 2)], items=6)), torch.Generator().manual_seed(0)
    first, second = (epoch(pairs, 5000, random=random)[0].items[:, 1:].flatten() for _ in "12")
    np.testing.assert_allclose(first.bincount() / 10_000, [0.25, 0, 0, 0.25, 0.25, 0.25], atol=0.02)
    assert not torch.equal(first.bincount(), second.bincount())


@pytest.mark.parametrize("steps", [1, 7, 120])
def test_a_user_is_never_split_over_batches(steps):
    batches = epoch(Pairs(log_of(planted_events(), users=130)), 1, "by_user", steps)
    runs = [batch.users.unique_consecutive(return_counts=True) for batch in batches]
    assert len(batches) == steps
    assert sorted(torch.cat([users for users, _ in runs]).tolist()) == list(range(120))
    assert all(counts.tolist() == [9] * max(len(counts), 1) for _, counts in runs)


def test_each_guest_order_is_a_user_and_repeats_count_once():
    pairs = Pairs(log_of([(-1, 0, 1, 7), (-1, 1, 1, 7), (-1, 1, 1, 9), (0, 2), (0, 2)]))
    assert (pairs.users.tolist(), pairs.items.tolist()) == ([0, 1, 1, 2], [2, 0, 1, 1])


def test_ratings_are_labels_only_when_asked():
    log = log_of([(0, 0, 0, -1), (0, 1), (0, 2)], ratings=[1, 4, np.nan])
    assert Pairs(log, ratings=True).targets.tolist() == pytest.approx([0.2, 0.8, 1])
    assert Pairs(log).items.tolist() == [1, 2]
