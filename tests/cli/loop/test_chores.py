"""When a changed item file is synced, and how it is dated."""

import os
from unittest.mock import AsyncMock

from nextpick_cli.loop import chores
from nextpick_cli.loop.options import RunOptions
from nextpick_service.runtime.mirror import Mirror
from tests.support.stores import opened


def test_a_file_must_hold_still_and_for_longer_if_it_has_shrunk(tmp_path, monkeypatch):
    (feed := tmp_path / "feed.csv").write_text("item\n" + "pot\n" * 10)
    options, commands = RunOptions(items=feed, models=tmp_path / "models"), AsyncMock()
    monkeypatch.setattr(chores, "STILL", 3600)
    with opened(tmp_path / "store.db") as (run, store):
        follower = chores.Chores(options, store, Mirror(store), commands)

        def look(rows=None, later=1):
            """For each sync that a look starts, whether it goes by the file's time."""
            if rows:
                modified = feed.stat().st_mtime + later
                feed.write_text("item\n" + "pot\n" * rows)
                os.utime(feed, (modified, modified))
            commands.reset_mock()
            run(follower.follow_items())
            return ["--if-newer" in call.args for call in commands.run.call_args_list]

        assert [look(), look(11), look(12), look(), look()] == [[], [], [], [True], []]
        assert [look(9), look(), look(), look(12), look()] == [[], [], [], [], [True]]
        monkeypatch.setattr(chores, "STILL", -1)
        assert [look(9, later=-60), look()] == [[], [False]]


def test_a_restart_reads_an_old_file_again_only_with_other_flags(tmp_path):
    with opened(tmp_path / "store.db") as (run, store):

        def reads_again(**flags):
            options = RunOptions(items=tmp_path / "feed.csv", models=tmp_path / "models", **flags)
            run((mirror := Mirror(store)).refresh())
            run(chores.Chores(options, store, mirror, commands := AsyncMock()).start())
            return "--if-newer" not in commands.run.call_args.args

        assert not (reads_again() or reads_again())
        assert reads_again(attributes=["watts"]) and not reads_again(attributes=["watts"])
