"""Keeping the local copy of a models folder up with its bucket, for as long as a command runs."""

import logging
import sys
import time
from pathlib import Path
from threading import Thread

from pydantic import BaseModel

from nextpick.bundle.replica import CURRENT, replica_of
from nextpick.bundle.repository import ModelRepository
from nextpick.errors import NextpickError
from nextpick.remote.cache import url_of

POLL, RESYNC = 2, 60
"""Seconds between looks at the bucket's pointer, and between looks at all else."""

log = logging.getLogger("nextpick")


def open_buckets(options: BaseModel, *, follow: bool, every_version: bool) -> None:
    """Copy each models folder that the options have in a bucket."""
    for folder in {value for _, value in options if isinstance(value, Path) and url_of(value)}:
        _open(folder, follow=follow, every_version=every_version)


def _open(folder: Path, *, follow: bool, every_version: bool) -> None:
    """With an earlier copy, a command can do without the bucket until it writes."""
    models = ModelRepository(folder)
    folder.mkdir(parents=True, exist_ok=True)
    replica_of(folder)  # A missing driver is no outage.
    try:
        models.pull(every_version=every_version, repair=True)
    except NextpickError as error:
        if not models.current():
            raise
        print(f"warning: going on with this machine's copy. {error}", file=sys.stderr)
    if follow:
        Thread(target=_follow, args=[models], daemon=True).start()


def _follow(models: ModelRepository) -> None:
    replica, due, problem = replica_of(models.root), 0.0, None
    while replica:
        time.sleep(POLL)
        try:
            current = replica.read(CURRENT)
            if time.monotonic() > due or (current and current.strip()) != models.current():
                models.pull(every_version=True)
                due = time.monotonic() + RESYNC
        except Exception as error:
            if not problem:
                log.error("The models cannot be refreshed, and the served one stays. %s", error)
            problem = error
        else:
            if problem:
                log.info("The models are refreshed again.")
            problem = None
