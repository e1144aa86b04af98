"""The models folder: published bundles, and a `current` file that names the one to serve."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from nextpick.bundle.format import MANIFEST, Bundle, read_manifest, seal, verify
from nextpick.bundle.manifest import VERSION, VERSION_FORMAT
from nextpick.bundle.replica import CURRENT, replica_of
from nextpick.disk import replace_file, scratch_folder
from nextpick.errors import BundleError, NextpickError
from nextpick.remote.cache import shown
from nextpick.retrieval.eligibility import NARROW


class ModelRepository:
    """A models folder. Every change is one atomic rename, so a writer may be killed at any time.

    If the folder is the copy of one in a bucket, each change is made there first.
    """

    def __init__(self, root: Path) -> None:
        self.root = root

    def all(self) -> list[str]:
        """The published versions, oldest first."""
        return sorted(path.name for path in self.root.glob("*") if VERSION.fullmatch(path.name))

    def current(self) -> str | None:
        try:
            return (self.root / CURRENT).read_text(errors="replace").strip()
        except FileNotFoundError, NotADirectoryError:
            return None

    def changed(self) -> float | None:
        """When the current version was published or rolled back to, if there is one."""
        return (self.root / CURRENT).stat().st_mtime if self.current() else None

    def current_folder(self) -> Path:
        if not (version := self.current()):
            name = shown(self.root)
            raise BundleError(
                f"There is no model in {name}. Run `nextpick train LOG --out {name}` "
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
                version = datetime.now(UTC).strftime(VERSION_FORMAT)
                seal(draft, version)
                if replica := replica_of(self.root):
                    replica.upload(draft, version)
                draft.rename(self.root / version)
                self._point_at(version)
        return version

    def rollback(self, version: str | None = None) -> str:
        """Make `version` current: by default, the one before the current one."""
        self.current_folder()
        with self._lock(every_version=True):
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
        with self._lock(every_version=True), scratch_folder(self.root) as bin_:
            spared = {*in_use, self.current(), next(filter(self._is_whole, self.fallbacks()), None)}
            doomed = [version for version in self.all()[::-1][keep:] if version not in spared]
            if replica := replica_of(self.root):
                replica.delete(doomed)
            for version in doomed:
                (self.root / version).rename(bin_ / version)
        return doomed

    def pull(self, *, every_version: bool, repair: bool = False) -> None:
        """Bring a copy up with its bucket. `repair` also replaces a damaged current version."""
        version = self.current() or ""
        if repair and version in self.all() and not self._is_whole(version):
            shutil.rmtree(self.root / version, ignore_errors=True)
        with self._lock(every_version=every_version):
            pass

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

    @contextmanager
    def _lock(self, *, every_version: bool = False) -> Iterator[None]:
        """A change starts from what the bucket holds now."""
        with FileLock(self.root / ".lock"):
            if replica := replica_of(self.root):
                replica.pull(every_version=every_version)
            yield

    def _point_at(self, version: str) -> None:
        if replica := replica_of(self.root):
            replica.write(CURRENT, version + "\n")
        replace_file(self.root / CURRENT, version + "\n")


def bundle_folder(path: Path) -> Path:
    """The current version of a models folder, or `path` itself if it is a bundle."""
    return path if (path / MANIFEST).exists() else ModelRepository(path).current_folder()


def _build_indexes(folder: Path) -> None:
    """Index a saved bundle in a subprocess, because FAISS and torch must not share a process."""
    if read_manifest(folder).card.items <= NARROW:
        return
    command = [sys.executable, "-P", "-m", "nextpick.bundle.indexing", str(folder)]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise NextpickError(f"Building the index failed, so nothing was published.\n{done.stderr}")
