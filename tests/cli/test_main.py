"""What the command line says when it cannot do what it is asked."""

import sys
from pathlib import Path

import pytest

from nextpick_cli.main import COMMANDS, main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NEXTPICK_STORE", raising=False)
    Path("log.csv").write_text("user,item\nann,mug\n")


def test_with_no_command_all_are_listed(capsys):
    with pytest.raises(SystemExit, match="0"):
        main([])
    assert set(COMMANDS) <= set(capsys.readouterr().out.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert capsys.readouterr().out.startswith(f"usage: nextpick {command}")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("inspect log.csv --encoding morse", "--encoding: no such encoding"),
        ("inspect log.csv --items empty.csv", "empty.csv is empty"),
        ("inspect log.csv --layout users --user-col who", "no column 'who'"),
        ("train", "There is no log to read"),
        ("backup", "There is no store at nextpick.db"),
        ("backup --store redis://127.0.0.1", "redis-cli --rdb"),
        ("backup log.csv/copy.db --store empty.csv", "log.csv: File exists"),
        ("events --models damaged", "sources.json is damaged"),
    ],
)
def test_an_error_is_one_line_that_names_its_cause(words, message, capsys):
    Path("empty.csv").touch()
    Path("damaged").mkdir()
    Path("damaged/sources.json").write_text("{")
    assert main(words.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_missing_extra_is_named(monkeypatch, capsys):
    Path("book.xlsx").write_bytes(b"PK\x03\x04")
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    assert main(["inspect", "book.xlsx"]) == 1
    assert 'pip install ".[train]"' in capsys.readouterr().err


def test_inspect_shows_what_it_left_out(capsys):
    Path("items.csv").write_text("item,title,cost\nmug,Mug,2\n")
    assert main(["inspect", "log.csv", "--items", "items.csv"]) == 0
    assert "not public cost" in " ".join(capsys.readouterr().out.split())
