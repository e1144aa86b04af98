"""The charts of a trained model: in the console, and in `nextpick evaluate --report`."""

import json

import pytest
from playwright.sync_api import expect

from nextpick_cli.main import main
from nextpick_training.ingest import ReadOptions, read_log
from nextpick_training.pipeline import TrainingData, train
from nextpick_training.settings import Settings
from tests.support.news import news_log, save_clicks
from tests.support.planted import planted_events

MARKUP = "</script><b>{column}</b>"
QUICK = ("--model", "gmf", "--epochs", "2", "--device", "cpu", "--no-search")


@pytest.fixture
def log(tmp_path):
    lines = (f"u{user},i{item},{n % 9},x" for n, (user, item) in enumerate(planted_events()))
    (tmp_path / "log.csv").write_text("\n".join([f"user,item,time,{MARKUP}", *lines]))
    return tmp_path / "log.csv"


@pytest.fixture
def evaluate(capsys):
    """Runs the command in this process, which has the training libraries loaded already."""

    def run(*words, status=0):
        assert main(["evaluate", *map(str, words)]) == status
        return capsys.readouterr()

    return run


def expect_bars(page, results, metric, length):
    """The first chart has each model's figure, best first, and bars in proportion."""
    means = sorted((result[metric][length]["mean"] for result in results), reverse=True)
    chart = page.locator("table.bars").first
    expect(chart.locator(".value")).to_have_count(len(means))
    assert list(map(float, chart.locator(".value").all_inner_texts())) == pytest.approx(
        means, abs=0.00051
    )
    widths = [bar.bounding_box()["width"] for bar in chart.locator(".length").all()]
    assert widths == pytest.approx([widths[0] * mean / means[0] for mean in means], abs=2)


def test_the_console_draws_the_model_card(page, serve, log, tmp_path):
    models = tmp_path / "models"
    settings = Settings(model="gmf", epochs=2, device="cpu")
    train(lambda: TrainingData(*read_log([log], ReadOptions()), synthetic=True), models, settings)
    service = serve("--models", models)
    card = service.get("/model")
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{service.url}/#/model")
    expect(page.locator(".intro")).to_contain_text(card["version"])
    expect(page.get_by_text("Synthetic data")).to_be_visible()
    expect_bars(page, card["evaluation"]["tasks"][0]["results"], "ndcg", "20")
    expect(page.get_by_text("by how many items a user had picked")).to_be_visible()
    expect(page.get_by_role("img", name="loss").first).to_be_visible()
    expect(page.get_by_text(f"Not used: {MARKUP}.")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_report_is_one_file_that_agrees_with_the_json(page, evaluate, log, tmp_path):
    report, asked = tmp_path / "report.html", []
    done = evaluate(log, *QUICK, "--json", "--report", report)
    results = json.loads(done.out)["tasks"][0]["results"]
    page.on("request", lambda request: asked.append(request.url))
    page.goto(report.as_uri())
    expect_bars(page, results, "ndcg", "20")
    page.get_by_label("nDCG", exact=True).press("ArrowRight")
    page.get_by_label("Top 5").check()
    expect_bars(page, results, "recall", "5")
    expect(page.get_by_text(f"Not used: {MARKUP}.")).to_be_visible()
    expect(page.get_by_role("row", name="hold the commonest item")).to_contain_text("%")
    assert asked == [report.as_uri()]

    again = evaluate(tmp_path / "missing.csv", "--report", report, status=1)
    assert "missing.csv" in again.err, "an earlier report may be replaced"


def test_a_dated_log_leads_with_its_replay_by_hours_since_training(
    page, evaluate, tmp_path, monkeypatch
):
    monkeypatch.setenv("COLUMNS", "300")
    log = save_clicks(news_log(visits=1000, stories=100), tmp_path / "news.csv")
    report, figures = tmp_path / "report.html", tmp_path / "figures.json"
    done = evaluate(log, *QUICK, "--json", figures, "--report", report)
    replay = json.loads(figures.read_text())["replay"]
    lines = done.out.splitlines()
    assert max(map(len, lines)) <= 100
    for period in replay["periods"]:
        row = next(line for line in lines if line.startswith(f"{period['first_hour']:g} to "))
        assert f"{period['ndcg']['gmf']['mean']:.3f}".removeprefix("0") in row
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(report.as_uri())
    expect_bars(page, replay["results"], "ndcg", "10")
    expect(page.locator("figure .key")).to_have_text(["gmf", "live popularity", "live rules"])
    expect(page.locator(".axis span")).to_have_count(len(replay["periods"]))
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_label("Items new to the user").check()
    expect(page.locator("figure")).to_have_count(0)


def test_a_log_taken_for_the_report_is_kept(evaluate, log):
    before = log.read_text()
    assert "would replace" in evaluate("--report", log, log, status=1).err
    assert log.read_text() == before
