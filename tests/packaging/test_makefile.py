"""What each target of the Makefile would install and run."""

import shutil
import subprocess

import pytest

from tests.packaging.shop import ROOT
from tests.support.processes import require

FILES = [".python-version", "Makefile", "pyproject.toml", "constraints.txt"]
FILES += ["package.json", "package-lock.json"]


@pytest.fixture
def plan(tmp_path):
    """`plan("test", installed=["dev"], programs=["npm"], CI="true")` gives make's commands."""

    def dry_run(target, installed=(), programs=(), **variables):
        for name in FILES:
            shutil.copy(ROOT / name, tmp_path)
        (scripts := tmp_path / ".venv/bin").mkdir(parents=True)
        for program in ("pip3.14", *programs):
            (scripts / program).touch(0o755)
        for extra in installed:
            (tmp_path / f".venv/has-{extra}").touch()
        command, env = [require("make"), "--dry-run", target], {"PATH": str(scripts), **variables}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).splitlines()

    return dry_run


@pytest.mark.parametrize(
    ("installed", "target", "installs"),
    [
        ([], "demo", ["'.[train]'"]),
        (["train"], "demo", []),
        (["train"], "test", ["'.[dev]'"]),
        (["train", "dev"], "test", []),
    ],
)
def test_make_installs_only_what_is_missing(plan, installed, target, installs):
    commands = plan(target, installed)
    assert [line.split()[-1] for line in commands if "pip install" in line] == installs


@pytest.mark.parametrize(
    ("pythons", "chosen"),
    [
        ({"python3": "3.14.2"}, "python3"),
        ({"python3": "3.15.1", "python3.14": "3.14.2"}, "python3.14"),
        ({"python3": "3.11.7", "python3.14": "3.14.2"}, "python3.14"),
        ({"python3": "3.15.1"}, None),
        ({"python3": "3.11.7"}, None),
        ({}, None),
    ],
)
def test_make_finds_the_right_python_or_says_which_it_needs(tmp_path, pythons, chosen):
    for name in FILES:
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "grep").symlink_to(require("grep"))
    for name, version in pythons.items():
        (tmp_path / name).write_text(f"#!/bin/sh\necho Python {version}")
        (tmp_path / name).chmod(0o755)
    command, env = [require("make"), ".venv/bin/pip3.14"], {"PATH": str(tmp_path)}
    made = subprocess.run(command, cwd=tmp_path, env=env, text=True, capture_output=True)
    if chosen:
        assert made.stdout.startswith(f"{chosen} -m venv --clear")
    else:
        assert made.returncode and "needs Python 3.14" in made.stderr and not made.stdout


@pytest.mark.parametrize("target", ["test", "check"])
@pytest.mark.parametrize("machine", [{"programs": ["npm"]}, {"CI": "true"}], ids=["npm", "ci"])
def test_the_javascript_is_checked_with_npm_and_always_in_ci(plan, target, machine):
    assert {"npm ci", "npm run lint"} <= set(plan(target, **machine))


def test_without_npm_the_tests_say_what_they_skip_and_go_on(plan):
    commands = plan("test")
    [said] = [line for line in commands if "npm" in line]
    assert said.startswith('echo "Skipped')
    assert "pytest" in commands[-1]


def test_the_demo_needs_no_node(plan):
    assert not [line for line in plan("demo", programs=["npm"], CI="true") if "npm" in line]
