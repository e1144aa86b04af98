"""Metrics and evaluation sets, against values worked out by hand."""

from math import log2

import numpy as np
import pytest
from scipy import sparse

from nextpick.ranking.stages import Stages
from nextpick.scorers.simple import Fixed
from nextpick_training.data.split import Split
from nextpick_training.evaluation.compare import evaluate_beside_cheap_baselines
from nextpick_training.evaluation.metrics import QueryMetrics, ndcg
from nextpick_training.evaluation.sets import held_out_carts, held_out_users
from nextpick_training.evaluation.summary import activity_groups, estimate
from tests.support.planted import log_of


def split_of(past, future, users, items):
    return Split(log_of(past, users, items), log_of(future, users, items), "last")


def in_row_order(items):
    return Fixed.of(-np.arange(items, dtype=float))


def test_each_metric_by_hand():
    targets = sparse.csr_array([[0, 1, 0, 1, 1, 1], [1, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1]]) > 0
    per_query = QueryMetrics.of(np.array([[1, 0, 3], [2, 0, 4], [0, -1, -1]]), targets)
    second = 1 / log2(3)
    assert per_query.recall(3) == pytest.approx([2 / 4, 1, 0])
    assert per_query.recall(1) == pytest.approx([1 / 4, 0, 0])
    assert per_query.hit_rate(1).tolist() == [1, 0, 0]
    assert per_query.hit_rate(3).tolist() == [1, 1, 0]
    assert per_query.ndcg(1) == pytest.approx([1, 0, 0])
    assert per_query.ndcg(3) == pytest.approx([1.5 / (1.5 + second), second, 0])


def test_padding_never_hits_the_last_item_of_the_list_before():
    targets = sparse.csr_array([[0, 1], [1, 0]]) > 0
    assert not QueryMetrics.of(np.array([[0, -1], [1, -1]]), targets).hits.any()


@pytest.mark.parametrize("seed", range(5))
def test_metrics_agree_with_plain_sets(seed):
    random = np.random.default_rng(seed)
    wanted = [set(random.choice(30, random.integers(1, 15)).tolist()) for _ in range(20)]
    lists = np.array([random.permutation(30)[:10] for _ in wanted])
    per_query = QueryMetrics.of(
        lists, sparse.csr_array([[i in row for i in range(30)] for row in wanted])
    )
    for row, targets in enumerate(wanted):
        ranks = [rank for rank, item in enumerate(lists[row, :5], 1) if item in targets]
        ideal = sum(1 / log2(rank + 2) for rank in range(min(5, len(targets))))
        assert per_query.recall(5)[row] == pytest.approx(len(ranks) / len(targets))
        assert per_query.ndcg(5)[row] == pytest.approx(sum(1 / log2(r + 1) for r in ranks) / ideal)


def test_an_interval_by_hand():
    found = estimate(np.array([0.4, 0.5, 0.6]))
    reach = 4.3027 * 0.1 / 3**0.5
    assert (found.low, found.mean, found.high) == pytest.approx(
        (0.5 - reach, 0.5, 0.5 + reach), 1e-4
    )
    assert estimate(np.zeros(100)).high == 0.03
    alone = estimate(np.array([0.3]))
    assert (alone.low, alone.high) == (0, 1)


def test_lists_of_one_user_count_as_one_in_an_interval():
    values = np.array([0.4, 0.5, 0.6])
    assert estimate(values.repeat(50), users=np.arange(3).repeat(50)) == estimate(values)


def quick_evaluation(scorer, split):
    """What `train` measures, had every user been in the second half."""
    vars(split)["reported"] = np.ones(len(split.future), np.bool_)
    return evaluate_beside_cheap_baselines("ours", Stages({"trending": scorer}), split)


def test_seen_items_are_hidden_and_discounted_unless_repeats_count():
    split = split_of([(0, 0), (1, 1), (1, 2)], [(0, 0), (0, 2)], 2, 3)
    assert ndcg(in_row_order(3), split) == pytest.approx(1 / log2(3))
    assert ndcg(in_row_order(3), split, repeats=True) == pytest.approx(1.5 / (1 + 1 / log2(3)))


def test_an_item_absent_from_the_past_is_a_miss_whatever_its_score():
    split = split_of([(0, 1), (1, 2)], [(0, 0), (0, 2)], 2, 3)
    assert held_out_users(split).lists(in_row_order(3), 3).tolist() == [[2, -1, -1]]
    assert ndcg(in_row_order(3), split) == pytest.approx(1 / (1 + 1 / log2(3)))


def test_users_without_a_past_and_unliked_targets_are_not_measured():
    split = split_of([(0, 0), (1, 1)], [(0, 1, 0, -1), (2, 1)], 3, 2)
    assert ndcg(in_row_order(2), split) == 0
    assert quick_evaluation(in_row_order(2), split) is None


def test_the_sample_of_users_is_always_the_same():
    split = split_of([(u, u % 7) for u in range(50)], [(u, 7) for u in range(50)], 50, 8)
    first, second = (
        [h.user for h in held_out_users(split, max_users=9).histories] for _ in range(2)
    )
    assert first == second
    assert len(set(first)) == 9


@pytest.mark.parametrize(("size", "given"), [(1, [1, 1]), (5, [1, 4])])
def test_a_cart_is_at_most_half_of_an_orders_known_items(size, given):
    orders = [[0, 9], [1, 2, 2, 9], list(range(9))]
    future = [(0, item, 1, order) for order, items in enumerate(orders) for item in items]
    carts = held_out_carts(split_of([(1, item) for item in range(9)], future, 2, 10), size)
    assert [len(cart.items) for cart in carts.histories] == given
    for cart, rest, order in zip(carts.histories, carts.targets.toarray(), orders[1:], strict=True):
        assert sorted([*cart.items, *np.flatnonzero(rest)]) == sorted(set(order) - {9})


def test_activity_groups_count_distinct_items():
    sizes = [9, 10, 20, 21]
    past = [(user, item) for user, size in enumerate(sizes) for item in [0, *range(size)]]
    groups = activity_groups(held_out_users(split_of(past, [(u, 25) for u in range(4)], 4, 26)))
    members = {name: np.flatnonzero(mask).tolist() for name, mask in groups.items()}
    assert members == {"1-9": [0], "10-20": [1, 2], "21+": [3]}


def test_coverage_and_popularity_bias_by_hand():
    past = [(0, 0), (0, 1), (1, 1), *((2, item) for item in range(20))]
    split = split_of(past, [(0, 5), (1, 0)], 3, 20)
    [task] = quick_evaluation(in_row_order(20), split).tasks
    assert task.result("ours").coverage == 11 / 20
    assert task.result("ours").popularity_bias == 1 / 20
    assert task.popularity_bias == 1 / 2


@pytest.mark.parametrize(("users", "backwards", "worse"), [(60, 1, 1), (60, 0, 0), (8, 1, 0)])
def test_worse_than_trending_takes_a_clear_gap_and_enough_users(users, backwards, worse):
    past = [(user, 39) for user in range(users)]
    past += [(users, item) for item in range(39)]
    past += [(users + 1, 0)]
    split = split_of(past, [(user, 0) for user in range(users)], users + 2, 40)
    scorer = Fixed.of(np.arange(40.0)) if backwards else in_row_order(40)
    evaluation = quick_evaluation(scorer, split)
    assert evaluation.clearly_worse_than_trending("ours") == bool(worse)
