"""The replay through HTTP, on a planted news site."""

import pytest

from benchmarks import replay
from benchmarks.datasets import Schedule
from tests.support.news import news_log, save_clicks


def test_train_prints_what_the_running_service_goes_on_to_give(tmp_path):
    schedule = Schedule(days=0.2, step_seconds=600)
    split = schedule.split(news_log(visits=4000))
    past = save_clicks(split.past, tmp_path / "past.csv")
    found = replay.figures(past, split, schedule, ["--epochs=2", "--dim=16", "--device=cpu"])
    assert found["HTTP"].low > 0.25
    assert found["In process"].mean == pytest.approx(found["HTTP"].mean, rel=0.005)
    assert found["Printed"].mean == pytest.approx(found["HTTP"].mean, rel=0.1)
