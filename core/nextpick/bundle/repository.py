"""The models folder: published bundles, and a `current` file that names the one to serve."""

import re
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from nextpick.bundle.format import MANIFEST, Bundle, flush, seal, verify
from nextpick.errors import BundleError, NextpickError

VERSION = re.compile(r"\d{8}-\d{6}-\d{6}")


class Versions:
    """Every change is one atomic rename, so a writer may be killed at any moment."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def all(self) -> list[str]:
        """Oldest first."""
        return sorted(path.name for path in self.root.glob("*") if VERSION.fullmatch(path.name))

    def current(self) -> str | None:
        try:
            return (self.root / "current").read_text(errors="replace").strip()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def current_folder(self) -> Path:
        if not (version := self.current()):
            raise BundleError(
                f"There is no model in {self.root}. Run `nextpick train LOG --out {self.root}` "
                "first, or name another folder with --models."
            )
        return self.root / version

    def publish(self, bundle: Bundle, check: Callable[[], None] | None = None) -> str:
        """Write and index a bundle, then make it current, unless `check` raises."""
        with self._draft() as draft:
            bundle.save(draft)
            _build_indexes(draft)
            with self._lock():
                if check:
                    check()
                version = datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f")
                seal(draft, version)
                draft.rename(self.root / version)
                self._point_at(version)
        return version

    def rollback(self, version: str | None = None) -> str:
        """Make `version` current: by default, the one before the current one."""
        current = self.current_folder().name
        with self._lock():
            known = self.all()
            version = version or max((v for v in known if v < current), default=None)
            if version is None:
                raise NextpickError(f"There is no version older than {current} to roll back to.")
            if version not in known:
                raise NextpickError(f"There is no version {version!r}. See `nextpick models`.")
            verify(self.root / version)
            self._point_at(version)
        return version

    def prune(self, keep: int) -> list[str]:
        """Delete all but the current version and the newest `keep`."""
        self.current_folder()
        with self._lock():
            doomed = [v for v in self.all()[::-1][keep:] if v != self.current()]
            for version in doomed:
                shutil.rmtree((self.root / version).rename(self.root / f".draft-{version}"))
        return doomed

    def _lock(self) -> FileLock:
        return FileLock(self.root / ".lock")

    def _point_at(self, version: str) -> None:
        pointer = self.root / ".current"
        pointer.write_text(version + "\n")
        flush(pointer)
        pointer.replace(self.root / "current")
        flush(self.root)

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        """A folder to write a bundle in. Its lock tells it from one that a dead writer left."""
        home = self.root / f".draft-{uuid.uuid4().hex}"
        self.root.mkdir(parents=True, exist_ok=True)
        with self._lock():
            self._sweep()
            (home / "bundle").mkdir(parents=True)
            held = FileLock(home / "lock").acquire()
        with held:
            try:
                yield home / "bundle"
            finally:
                with self._lock():
                    shutil.rmtree(home)

    def _sweep(self) -> None:
        for home in self.root.glob(".draft-*"):
            try:
                with FileLock(home / "lock", timeout=0):
                    shutil.rmtree(home)
            except Timeout:
                continue


def bundle_folder(path: Path) -> Path:
    """The current version of a models folder, or `path` itself if it is a bundle."""
    return path if (path / MANIFEST).exists() else Versions(path).current_folder()


def _build_indexes(folder: Path) -> None:
    """In a process of its own, because FAISS and torch must not share one."""
    command = [sys.executable, "-P", "-m", "nextpick.bundle.indexing", str(folder)]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise NextpickError(f"Building the index failed, so nothing was published.\n{done.stderr}")
