"""Which items have stopped selling, by the log's own pace and clock."""

from dataclasses import replace

import numpy as np
import pytest

from nextpick_training.data.dormancy import FEWEST_LEFT, dormant
from tests.support.planted import dated

STOPPED, SLOW, NEW = range(5), 60, 61


def shop(days, later=0):
    """60 items sell steadily, but five stop at 60% of the span. `later` clicks come 15 years on."""
    random = np.random.default_rng(0)
    times, items = random.uniform(0, days, 6000), random.integers(60, size=6000)
    items[(times > 0.6 * days) & (items < 5)] += 5
    times[:9], items[:9] = np.linspace(0.1, 0.9, 9) * days, SLOW
    times[-later or 6000 :], items[-later or 6000 :] = 5500 + np.arange(later) / 300, 7
    events = list(zip(np.arange(6000) // 10, items, strict=True))
    return dated(events, times, items=62)


def rows(log):
    return np.flatnonzero(dormant(log)).tolist()


@pytest.mark.parametrize("days", [2, 30, 365, 3000])
def test_items_fade_at_any_pace(days):
    assert rows(shop(days)) == [*STOPPED]


@pytest.mark.parametrize(("days", "later"), [(365, 10), (365, 300), (30, 300)])
def test_clicks_years_after_the_log_fade_nothing_more(days, later):
    assert rows(shop(days, later)) == [*STOPPED]


def test_nothing_fades_without_dates():
    assert rows(replace(shop(365), clock="sequence")) == []


def test_an_item_on_offer_does_not_fade():
    log = shop(365)
    assert rows(replace(log, catalogue=[{"available": True}, *log.catalogue[1:]])) == [1, 2, 3, 4]


def test_a_shop_that_sells_one_item_now_keeps_enough_for_a_list():
    log = shop(365)
    log.item[log.time > np.median(log.time)] = 9
    assert len(rows(log)) == 61 - FEWEST_LEFT


@pytest.mark.parametrize("bare", [{"price": 4}, {"title": "Found in back"}])
def test_a_code_without_a_title_or_a_price_waits_for_shoppers(bare):
    log = shop(365)
    log.item[log.time.argmax()] = NEW
    titled = [bare if row in (8, NEW) else {"title": "Mug", "price": 4} for row in range(62)]
    assert rows(log) == [*STOPPED]
    assert rows(replace(log, catalogue=titled)) == [*STOPPED, NEW]
