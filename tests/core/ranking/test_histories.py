"""Live events beside a bundle's: what they undo, and what stays out of a list."""

import pytest

from nextpick import Recommender
from nextpick.data.events import REJECTION, Event
from nextpick.data.items import ItemChange
from nextpick.options import RecommendOptions
from nextpick.queries import Personal
from tests.support.bundles import LOG_END, planted_bundle


@pytest.fixture
def model():
    return Recommender(planted_bundle(clicks=1))


def listed(model, events, user=None):
    [ranking] = model.answer([Personal(RecommendOptions(n=200, repeats=True), user, events)])
    return ranking.source, {pick["item"] for pick in ranking.items}


def test_a_rejection_undoes_a_liking_that_the_model_was_trained_on(model):
    [click] = model.histories.trained_events("u1")
    dislike, again = Event(click.item, LOG_END + 1, REJECTION), Event(click.item, LOG_END + 2)
    source, items = listed(model, [dislike], "u1")
    assert (source, click.item in items, len(items)) == ("trending", False, 99)
    source, items = listed(model, [dislike, again], "u1")
    assert (source, click.item in items) == ("personal", True)
    shown = model.histories.events("u1", [dislike, again])
    assert [(event.weight, live) for event, live in shown] == [(0, False), (0, True), (1, True)]


def test_rejecting_an_added_item_leaves_its_proxy_liked(model):
    model.update_items({"new": ItemChange({"title": "Lamp model 7"}, replace=True)})
    source, items = listed(model, [Event("i7", 1), Event("new", 2, REJECTION)])
    assert (source, "i7" in items, "new" in items) == ("personal", True, False)
