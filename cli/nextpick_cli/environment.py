"""The environment variables of a serving process, and of the commands that it starts."""

import os

THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
FOR_CHILDREN = {k: v for k, v in os.environ.items() if not k.startswith("NEXTPICK_")}
"""As they were given, without our settings: a child gets those as flags."""


def use_one_thread() -> None:
    """A worker uses one core. NumPy reads these when it is imported, so call this before."""
    os.environ.update(dict.fromkeys(THREADS, "1"))
