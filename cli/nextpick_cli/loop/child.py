"""`python -m nextpick_cli.loop.child NICENESS COMMAND`: a command that dies with its parent.

Its arguments are a line of JSON on standard input, because a URL among them may hold a secret.
"""

import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread

from nextpick_cli.main import main

HELD_BACK = 3
"""The exit status of a training that a guard has stopped."""


def _die_with_parent() -> None:
    """The parent holds the other end of standard input, and has given us a process group."""
    os.read(0, 1)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    os.nice(int(sys.argv[1]))
    with suppress(OSError):  # Linux then ends this process, not a worker, if memory runs out.
        Path("/proc/self/oom_score_adj").write_text("1000")
    arguments = json.loads(sys.stdin.readline())
    Thread(target=_die_with_parent, daemon=True).start()
    sys.exit(main([sys.argv[2], *arguments], held_back=HELD_BACK))
