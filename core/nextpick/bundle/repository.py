"""The models folder: published bundles, and a `current` file that names the one to serve."""

import re
import subprocess
import sys
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from nextpick.bundle.format import MANIFEST, Bundle, seal, verify
from nextpick.disk import replace_file, scratch_folder
from nextpick.errors import BundleError, NextpickError

VERSION = re.compile(r"\d{8}-\d{6}-\d{6}")


class ModelRepository:
    """A models folder. Every change is one atomic rename, so a writer may be killed at any time."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def all(self) -> list[str]:
        """The published versions, oldest first."""
        return sorted(path.name for path in self.root.glob("*") if VERSION.fullmatch(path.name))

    def current(self) -> str | None:
        try:
            return (self.root / "current").read_text(errors="replace").strip()
        except FileNotFoundError, NotADirectoryError:
            return None

    def changed(self) -> float | None:
        """When the current version was published or rolled back to, if there is one."""
        return (self.root / "current").stat().st_mtime if self.current() else None

    def current_folder(self) -> Path:
        if not (version := self.current()):
            raise BundleError(
                f"There is no model in {self.root}. Run `nextpick train LOG --out {self.root}` "
                "first, or name another folder with --models."
            )
        return self.root / version

    def publish(self, bundle: Bundle, check: Callable[[], None] | None = None) -> str:
        """Write and index a bundle, then make it current, unless `check` raises."""
        self.root.mkdir(parents=True, exist_ok=True)
        with scratch_folder(self.root) as draft:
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
        self.current_folder()
        with self._lock():
            self._point_at(version := self.rollback_target(version))
        return version

    def rollback_target(self, version: str | None = None) -> str:
        """The version that a rollback would make current. It must be there, and whole."""
        current, known = self.current_folder().name, self.all()
        version = version or max((v for v in known if v < current), default=None)
        if version is None:
            raise NextpickError(f"There is no version older than {current} to roll back to.")
        if version not in known:
            raise NextpickError(f"There is no version {version!r}. See `nextpick models`.")
        verify(self.root / version)
        return version

    def prune(self, keep: int, in_use: Collection[str] = ()) -> list[str]:
        """Delete all but the newest `keep`, those `in_use`, and the current one or its fallback."""
        self.current_folder()
        with self._lock(), scratch_folder(self.root) as bin_:
            spared = {*in_use, self.current(), next(filter(self._is_whole, self.fallbacks()), None)}
            doomed = [version for version in self.all()[::-1][keep:] if version not in spared]
            for version in doomed:
                (self.root / version).rename(bin_ / version)
        return doomed

    def fallbacks(self) -> list[str]:
        """The current version, then each older one: a service takes the first that is whole."""
        current = self.current_folder().name
        return [current, *(version for version in reversed(self.all()) if version < current)]

    def _is_whole(self, version: str) -> bool:
        try:
            verify(self.root / version)
        except BundleError:
            return False
        return True

    def _lock(self) -> FileLock:
        return FileLock(self.root / ".lock")

    def _point_at(self, version: str) -> None:
        replace_file(self.root / "current", version + "\n")


def bundle_folder(path: Path) -> Path:
    """The current version of a models folder, or `path` itself if it is a bundle."""
    return path if (path / MANIFEST).exists() else ModelRepository(path).current_folder()


def _build_indexes(folder: Path) -> None:
    """Index a saved bundle in a subprocess, because FAISS and torch must not share a process."""
    command = [sys.executable, "-P", "-m", "nextpick.bundle.indexing", str(folder)]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise NextpickError(f"Building the index failed, so nothing was published.\n{done.stderr}")
