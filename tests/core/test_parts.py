"""The small pieces under the ranker, against their plain definitions."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.arrays import (
    best_first,
    descending_within,
    distinct,
    earlier_equals,
    stable_order,
    totals,
)
from nextpick.data.history import History
from nextpick.data.strings import Keys

seeded = settings(max_examples=60, derandomize=True, deadline=None)
numbers = st.lists(st.integers(0, 30), max_size=200)


@seeded
@given(st.lists(st.text(max_size=5), unique=True), st.text(max_size=5))
def test_keys_find_what_they_hold_and_nothing_else(strings, other):
    keys = Keys(Keys.pack(strings))
    assert list(keys) == strings
    assert [keys.find(string) for string in strings] == list(range(len(strings)))
    assert (keys.find(other) >= 0) == (other in strings)


@seeded
@given(numbers, st.integers(1, 20))
def test_array_helpers(values, count):
    rows = np.array(values, np.int32)
    expected = sorted(range(len(values)), key=lambda place: -values[place])[:count]
    assert best_first(rows.astype(float), count).tolist() == expected
    assert earlier_equals(rows).tolist() == [values[:i].count(v) for i, v in enumerate(values)]
    assert distinct(rows).tolist() == sorted(set(values))
    keys, counts = totals(rows, np.ones(len(rows)))
    assert list(zip(keys, counts, strict=True)) == sorted(Counter(values).items())


@pytest.mark.parametrize("size", [0, 50, 5000])
@pytest.mark.parametrize("scale", [1, 2**56])
def test_batch_helpers(size, scale):
    random = np.random.default_rng(size)
    keys = random.integers(-20, 20, size) * scale
    assert stable_order(keys).tolist() == keys.argsort(kind="stable").tolist()
    owners, scores = (
        random.integers(6, size=size),
        np.ceil(random.normal(size=size) * 9, dtype=np.float32),
    )
    expected = sorted(range(size), key=lambda place: (owners[place], -scores[place]))
    assert descending_within(owners, scores).tolist() == expected


def history(*events):
    items, times = zip(*events, strict=True)
    return History(np.array(items), np.array(times, float), np.ones(len(items), np.float32))


def test_a_live_event_that_the_bundle_holds_counts_once():
    trained = history((1, 10.001), (2, 20.002))
    joined = trained.joined(history((3, 5), (2, 20.002), (2, 30)))
    assert (joined.items.tolist(), joined.fresh) == ([3, 1, 2, 2], 2)
    assert trained.joined(trained).fresh == 0
