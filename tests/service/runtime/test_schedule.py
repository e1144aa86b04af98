"""When the loop trains, on a clock of the test's own."""

from datetime import UTC, datetime
from random import Random

import pytest

from nextpick_service.runtime.loop_state import Inputs, LoopState, Round
from nextpick_service.runtime.schedule import Schedule

HOUR, DAY, START = 3600, 86400, 1.8e9


class Shop:
    """A loop whose rounds take no time, and end as `outcome` says."""

    def __init__(self, every=DAY, trained=True, has_logs=False):
        self.state, self.changed = LoopState(every=every), START if trained else None
        self.now = self.started = START
        self.events, self.settings, self.outcome = 0, "usual", "published"
        self.has_logs, self.rolled_back = has_logs, False

    def after(self, seconds, events=0):
        """The cause of the round that then runs, if one does."""
        self.now, self.events = self.now + seconds, self.events + events
        inputs = Inputs(events=self.events, data=str(self.events), settings=self.settings)
        cause = Schedule(self.state, self.changed, self.rolled_back).cause(
            inputs, self.now, has_logs=self.has_logs, filling=10**6, started=self.started
        )
        if cause:
            times = dict.fromkeys(["started", "ended"], datetime.fromtimestamp(self.now, UTC))
            ended = Round(cause=cause, inputs=inputs, outcome=self.outcome, **times)
            self.state.rounds, self.state.requested = [ended, *self.state.rounds], False
            if self.outcome == "published":
                self.changed, self.rolled_back = self.now, False
        return cause


@pytest.mark.parametrize("seed", range(3))
def test_a_week_has_seven_rounds_however_often_it_restarts(seed):
    shop, random = Shop(), Random(seed)
    for _ in range(7 * 24):
        if random.random() < 0.2:
            shop.started = shop.now
        shop.after(HOUR, events=random.randint(1, 50))
    assert [past.cause for past in shop.state.rounds] == ["schedule"] * 7


def test_nothing_new_is_not_trained_on():
    shop = Shop()
    assert [shop.after(DAY, events) for events in (5, 0, 0)] == ["schedule", None, None]
    assert shop.after(1, events=1) == "schedule"


def test_a_first_model_is_tried_as_the_events_grow():
    shop = Shop(trained=False)
    shop.outcome = "refused"
    assert shop.after(9 * DAY, 199) is None
    assert [shop.after(1, events) for events in (1, 39, 1)] == ["first", None, "first"]
    assert shop.after(DAY, 1) == "schedule"
    assert Shop(trained=False, has_logs=True).after(0) == "first"


def test_a_filling_log_brings_a_round_forward():
    shop = Shop()
    assert [shop.after(1, 600_000) for _ in range(4)] == [None, "full-log", None, "full-log"]


@pytest.mark.parametrize("outcome", ["failed", "killed"])
def test_a_round_that_breaks_is_tried_again_ever_later(outcome):
    shop = Shop(every=600)
    shop.outcome = outcome
    assert shop.after(600) == "schedule"
    for wait in (15, 60, 240, 600, 600):
        assert (shop.after(wait - 1), shop.after(1)) == (None, "retry")


def test_a_rollback_holds_against_all_but_a_request():
    shop = Shop(every=5)
    shop.rolled_back = True
    assert shop.after(HOUR - 1, 10**7) is None
    assert shop.after(1)
    shop.rolled_back = shop.state.requested = True
    assert shop.after(1) == "request"


def test_other_flags_cause_one_round_for_each_start():
    shop = Shop()
    shop.after(DAY, 1)
    shop.settings, shop.started = "other", shop.now + 1
    assert shop.after(2) == "settings"
    shop.settings = "usual"
    assert shop.after(2) is None
