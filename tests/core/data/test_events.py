"""The rules that files and live events share."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.data.events import REJECTION, RETRACTION, NewEvent, Weights, undo

MEANINGS = {
    "nan": "impression, Shown, view_item_list, Product List Viewed, ad_impression, item_shown",
    "0": "skip, Skipped, partially_refunded, refund_declined, payment_failed, purchase_failed",
    "1": "view, click, view_item, select_item, impression_click, view_refund_policy, zapped",
    "2": "add_to_cart, Product Added, like, thumbs_up, upvote, AddToWishlist",
    "3": "purchase, Order Completed, buy, transaction",
    str(RETRACTION): "remove_from_cart, Product Removed, unlike, unfavourite",
    str(REJECTION): "not_interested, thumbs_down, downvote, hide, Disliked, Order Refunded, return",
}


@pytest.mark.parametrize(("weight", "types"), MEANINGS.items())
def test_types_go_by_their_words(weight, types):
    for kind in types.split(", "):
        assert Weights().of(kind) == pytest.approx(float(weight), nan_ok=True), kind


@pytest.mark.parametrize(
    ("event", "top", "weight"),
    [
        ((None, None), None, 1),
        ((None, None, True), None, 3),
        (("purchase", 10), None, 4),
        (("view", 0), None, 1),
        (("refund", 10), None, -4),
        (("purchase", -10), None, -4),
        (("rating", 2), None, REJECTION),
        (("rating", 2.5), None, 0.5),
        ((None, 4), 10, REJECTION),
        ((None, 9), 10, 1),
        ((None, 1e9), None, 2),
        ((None, -1), None, -1),
    ],
)
def test_values(event, top, weight):
    assert Weights(top).of(*event) == pytest.approx(weight)


def test_a_rating_must_be_on_the_scale():
    assert "0 to 5" in Weights().off_scale("rating", 9)
    assert "0 to 10" in Weights(10).off_scale(None, -1)
    assert not any([Weights(10).off_scale("rating", 9), Weights().off_scale(None, 9)])


@pytest.mark.parametrize(
    "time", [1710419400.5, 1710419400500, "1710419400500000", 17104194005 * 10**8]
)
def test_an_epoch_may_be_in_any_unit(time):
    assert NewEvent(user="u", item="i", time=time).time.timestamp() == 1710419400.5


WEIGHTS = st.sampled_from([1, 2, 3, 4, 0, -1, -3, RETRACTION, REJECTION, math.nan])


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(-1, 2), st.integers(0, 5), WEIGHTS), max_size=20))
def test_undoing_against_its_definition(events):
    def left(place, key, time, weight):
        later = [w for i, (k, t, w) in enumerate(events) if k == key and (t, i) >= (time, place)]
        return 0 if any(w < 0 and weight <= -w for w in later) else weight

    keys, times, weights = np.array(events, np.float32).reshape(-1, 3).T
    expected = [left(place, *event) for place, event in enumerate(events)]
    np.testing.assert_array_equal(undo(keys.astype(int), times, weights), expected)
