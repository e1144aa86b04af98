"""Warm starts: what they take over, what they report, and when they give way to a fresh one."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.retraining import bundle_of, until
from nextpick.data.owners import Merge, Owners
from nextpick_training import recipe, warm
from nextpick_training.evaluation.report import Evaluation
from nextpick_training.models.default import ensemble
from nextpick_training.settings import Settings
from nextpick_training.warm import ColdStart, WarmStart
from tests.support.planted import changed, clicks, dated, log_of, planted_events, scores

QUICK, NOBODY = Settings(dim=16, epochs=3, device="cpu"), Owners({})


def shop(orders):
    """Users keep coming, and from the 61st on they also pick 20 items whose rows come first."""
    lines = [
        (user, item + 20 if user < 60 or k % 2 else item % 20, 1, k // 3 if orders else -1)
        for k, (user, item) in enumerate(planted_events())
    ]
    log = dated(lines, [user + k % 9 // 3 / 10 for k, (user, *_) in enumerate(lines)])
    log = replace(log, catalogue=[{"title": f"Kind{i % 4} size{i // 10}"} for i in range(80)])
    return until(log, log.time[log.user < 60].max()), log


@pytest.fixture(scope="module", params=[False, True], ids=["clicks", "orders"])
def grown(request):
    """A bundle of a shop's early log, that log, and the later one."""
    early, later = shop(request.param)
    return bundle_of(recipe.fit(QUICK, early), early), early, later


def test_the_network_is_restored_exactly_under_new_rows_and_titles(grown, monkeypatch):
    served, early, later = grown
    later = replace(later, catalogue=[{"title": "Kind1 brand new"}] * 30 + later.catalogue[30:])
    monkeypatch.setattr(ensemble, "WARM_RATE", 0)
    trained = recipe.fit(QUICK, later, warm=served)
    rows = [later.item_ids.index(item) for item in early.item_ids]
    assert trained.lineage.rounds == 1
    assert trained.scorers.keys() == served.manifest.scorers.keys()
    for name in trained.scorers.keys() & {"personal", "together"}:
        before, after = served.scorer(name).arrays, trained.scorers[name].arrays
        learned, bias = before["training.lengths"] > 0, before["context"].shape[1]
        for found, expected in (
            (after["items"][rows, :16][learned], before["items"][learned, :16]),
            (after["items"][rows, bias][learned], before["items"][learned, bias]),
            (after["context"][rows, :16][learned], before["context"][learned, :16]),
            *((after[k], before[k]) for k in before if k.startswith(("mlp", "gates", "blend"))),
        ):
            np.testing.assert_allclose(found, expected, atol=1e-5)


def test_new_items_are_learned_and_few_new_events_keep_the_served_figures(grown):
    served, _, later = grown
    trained = recipe.fit(QUICK, later, warm=served)
    found = np.array([scores(trained.scorers["personal"], clicks(item))[:20] for item in range(20)])
    np.fill_diagonal(found, -np.inf)
    assert np.mean(found.argmax(axis=1) % 4 == np.arange(20) % 4) > 0.8
    assert trained.evaluation == Evaluation.model_validate(served.manifest.card.evaluation)


def test_the_figures_are_of_the_served_model_on_events_that_it_has_not_seen(grown, monkeypatch):
    served, early, later = grown
    measured = []
    monkeypatch.setattr(recipe, "FEWEST_NEW", 100)
    monkeypatch.setattr(recipe, "Stages", lambda scorers, reranker: scorers)
    monkeypatch.setattr(recipe, "evaluate_beside_cheap_baselines", lambda *a: measured.append(a))
    lineage = recipe.fit(QUICK, later, warm=served).lineage
    [(_, scorers, split)] = measured
    assert (lineage.rounds, lineage.end) == (1, later.time.max())
    assert len(split.past) == len(early)
    assert split.future.time.min() > early.time.max()
    rows = np.array([later.item_ids.index(item) for item in early.item_ids])
    found = scores(scorers["personal"], clicks(*rows[[1, 5]]))
    np.testing.assert_allclose(
        found[rows], scores(served.scorer("personal"), clicks(1, 5)), 0, 1e-5
    )


def test_what_rules_a_warm_start_out(grown, monkeypatch):
    served, _, later = grown

    def refusal(log=later, settings=QUICK, owners=NOBODY, bundle=served):
        with pytest.raises(ColdStart) as reason:
            WarmStart(bundle, log, settings, owners)
        return str(reason.value)

    renamed = replace(later, user_ids=["account", *later.user_ids[1:]])
    WarmStart(
        served, renamed, changed(QUICK, device="auto"), Owners({}, [Merge("account", "u0", 0)])
    )
    assert "lacks users" in refusal(renamed)
    assert "erased" in refusal(owners=Owners({"u0": [2e9]}))
    assert "settings" in refusal(settings=changed(QUICK, dim=8))
    assert "default model" in refusal(settings=changed(QUICK, model="gmf"))
    assert "dates" in refusal(log_of(planted_events()))
    assert "doubled" in refusal(later.where(np.arange(len(later)).repeat(2)))
    older = replace(served, manifest=served.manifest.model_copy(update={"format": 1}))
    assert "another release" in refusal(bundle=older)
    monkeypatch.setattr(warm, "MOST_ROUNDS", 0)
    assert "were warm" in refusal()


def test_a_refused_warm_start_trains_from_scratch_and_says_why(grown, capsys):
    served, early, _ = grown
    found = recipe.fit(QUICK, replace(early, weight=3 * early.weight), warm=served)
    assert "from scratch, because the log is of another kind" in capsys.readouterr().err
    assert found.lineage.rounds == 0
