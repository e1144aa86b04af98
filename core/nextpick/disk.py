"""Writing files so that a kill or a power cut leaves nothing half done, and nothing behind."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PREFIX = ".nextpick-"


def flush(path: Path) -> None:
    """Wait until a file, or a folder's list of files, is on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_file(path: Path, text: str) -> None:
    """Give a small file new contents, atomically and durably. Writers must take turns."""
    draft = path.with_name(f".{path.name}")
    draft.write_text(text, encoding="utf-8")
    flush(draft)
    draft.replace(path)
    flush(path.parent)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A private folder in `parent`, or in the system's temporary folder, deleted on exit.

    Its owner holds a lock in it. Those with a free lock were left by the dead, and go first.
    """
    parent = parent or Path(tempfile.gettempdir())
    sweep(parent)
    # It gets its name only once it is locked, so that no sweep takes it meanwhile.
    unnamed = Path(tempfile.mkdtemp(prefix=".new-", dir=parent))
    with FileLock(unnamed / "lock"):
        home = unnamed.rename(parent / f"{PREFIX}{unnamed.name.removeprefix('.new-')}")
        try:
            (home / "files").mkdir()
            yield home / "files"
        finally:
            shutil.rmtree(home, ignore_errors=True)


def sweep(parent: Path) -> None:
    """Delete the scratch folders in `parent` whose owners have died."""
    for home in parent.glob(f"{PREFIX}*/"):
        with suppress(OSError), FileLock(home / "lock", timeout=0):  # Timeout is an OSError.
            shutil.rmtree(home)
