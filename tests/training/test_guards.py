"""The reasons for which nothing is published."""

from types import SimpleNamespace

import numpy as np
import pytest

from nextpick.bundle.repository import ModelRepository
from nextpick.data.owners import Merge, Owners
from nextpick.errors import NextpickError
from nextpick.scorers.simple import Fixed
from nextpick_training import guards, memory
from nextpick_training.settings import Settings
from tests.support.bundles import LOG_END, planted_bundle, publish_planted
from tests.support.planted import log_of, planted_events

NOBODY = Owners({})


def replace_with(root, events, owners=NOBODY, skipped=0, worse=False):
    """Ask whether a log of that many events may replace the current model."""
    reading = SimpleNamespace(events=events, skipped={"some reason": skipped})
    guards.check_replacement(ModelRepository(root), reading, owners, worse)


def test_a_model_worse_than_trending_replaces_only_a_broken_one(tmp_path):
    version = publish_planted(tmp_path)
    with pytest.raises(NextpickError, match=r"worse than a list of what is popular.*--force"):
        replace_with(tmp_path, 100, worse=True)
    (tmp_path / version / "personal.items.npy").unlink()
    replace_with(tmp_path, 100, worse=True)


def test_erased_users_are_no_loss_to_the_log(tmp_path):
    publish_planted(tmp_path, users=20, clicks=5)
    erasures = {f"u{k}": [LOG_END + 9] for k in range(15)} | {"u19": [LOG_END - 30 * 86400]}
    owners = Owners(erasures, [Merge("u0", "u15", LOG_END + 1), Merge("u17", "u16", LOG_END + 1)])
    replace_with(tmp_path, 10, owners)
    with pytest.raises(NextpickError, match="shrunk from 20 events to 9"):
        replace_with(tmp_path, 9, owners)
    with pytest.raises(NextpickError, match="shrunk from 100 events to 10"):
        replace_with(tmp_path, 10)


def test_rows_set_aside_are_a_loss_unless_an_older_release_read_them(tmp_path):
    bundle = planted_bundle(users=20, clicks=5)
    ModelRepository(tmp_path).publish(bundle)
    with pytest.raises(NextpickError, match="shrunk"):
        replace_with(tmp_path, 10, skipped=90)
    bundle.manifest.format = 1
    ModelRepository(tmp_path).publish(bundle)
    replace_with(tmp_path, 10, skipped=90)
    with pytest.raises(NextpickError, match="shrunk"):
        replace_with(tmp_path, 10, skipped=30)


@pytest.mark.parametrize("weight", [np.nan, np.inf, -np.inf])
def test_a_weight_that_is_not_finite_is_refused(weight):
    with pytest.raises(NextpickError, match="diverged"):
        guards.check_finite({"personal": Fixed.of(np.array([1, weight]))})


def test_too_large_a_log_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "limit", lambda: 1000)
    with pytest.raises(NextpickError, match="GB of memory"):
        guards.check_log(log_of(planted_events()), Settings())
