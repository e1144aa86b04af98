"""`nextpick evaluate`, as a user runs it."""

import subprocess
import sys

import pytest

from nextpick_training.evaluation.report import Evaluation
from tests.support.planted import planted_events
from tests.support.processes import nextpick

QUICK = ("--model", "gmf", "--epochs", "2", "--device", "cpu", "--no-search")


@pytest.fixture
def log(tmp_path):
    lines = (f"u{user},i{item},{time % 9}" for time, (user, item) in enumerate(planted_events()))
    (tmp_path / "log.csv").write_text("\n".join(["user,item,time", *lines]))
    return tmp_path / "log.csv"


def test_json_is_all_that_is_printed(log):
    done = nextpick("evaluate", log, *QUICK, "--model", "npe", "--json")
    [task] = Evaluation.model_validate_json(done.stdout).tasks
    assert [result.model for result in task.results if not result.baseline] == ["gmf", "npe"]
    assert task.lists == 120
    assert task.result("EASE").over_trending.low > 0


def test_the_table_fits_100_columns_and_agrees_with_the_file(log, tmp_path):
    done = nextpick("evaluate", log, *QUICK, "--json", tmp_path / "out.json", COLUMNS="300")
    lines = done.stdout.splitlines()
    assert max(map(len, lines)) <= 100
    [task] = Evaluation.model_validate_json((tmp_path / "out.json").read_text()).tasks
    assert len(task.results) == 9
    for result in task.results:
        row = next(line for line in lines if line.startswith(result.model))
        assert f"{result.ndcg[20].mean:.3f}".removeprefix("0") in row


def test_a_log_taken_for_the_json_file_is_kept(log):
    before = log.read_text()
    done = nextpick("evaluate", "--json", log, log)
    assert done.returncode == 1
    assert "would replace" in done.stderr
    assert log.read_text() == before


def test_baskets_without_users_are_evaluated_as_carts(log):
    baskets = [f"i{k % 10}a,i{k % 10}b,i{k % 10}c\n" for k in range(200)]
    log.write_text("".join(baskets))
    done = nextpick("evaluate", log, "--layout", "baskets", *QUICK, "--json")
    [task] = Evaluation.model_validate_json(done.stdout).tasks
    assert task.name == "carts"
    assert task.result("co-occurrence").ndcg[5].mean == 1 > task.result("popularity").ndcg[5].mean


def test_a_log_with_no_returning_user_is_explained(log):
    log.write_text("user,item,time\na,x,1\nb,y,1\n")
    done = nextpick("evaluate", log)
    assert done.returncode == 1
    assert "nothing to evaluate" in done.stderr


def test_the_command_loads_neither_torch_nor_faiss_until_it_runs():
    code = (
        "import sys, nextpick_cli.commands.evaluate; print({'torch', 'faiss'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("flags", "stages"),
    [
        (["--model", "neumf", "--pretrain"], ["gmf", "mlp", "neumf"]),
        (["--loss", "squared"], ["NPE", "neumf"]),
    ],
)
def test_a_setting_applies_to_the_models_that_it_fits(log, flags, stages):
    done = nextpick("evaluate", log, *QUICK[2:], *flags)
    assert done.returncode == 0, done.stderr
    assert all(f"\n{stage}: kept" in done.stderr for stage in stages)


def test_a_setting_that_fits_no_model_is_refused(log):
    done = nextpick("evaluate", log, *QUICK, "--model", "npe", "--pretrain")
    assert (done.returncode, done.stderr) == (1, "error: --pretrain needs --model neumf\n")
