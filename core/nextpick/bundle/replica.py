"""A models folder in a bucket, and this machine's verified copy of it.

The bucket has the folder's layout. A version is there once its manifest is, which is written last
and deleted first, and it is served once the one small object `current` names it.
"""

from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from nextpick.bundle.format import MANIFEST, verify
from nextpick.bundle.manifest import VERSION, VERSION_FORMAT
from nextpick.disk import flush, scratch_folder
from nextpick.errors import BundleError
from nextpick.remote.cache import url_of
from nextpick.remote.fetch import load_driver
from nextpick.remote.url import Url

if TYPE_CHECKING:
    from nextpick.remote.s3 import Bucket

CURRENT, SOURCES = "current", "sources.json"
ABANDONED = timedelta(days=1)
"""An upload that has no manifest by then will never get one."""


class Replica:
    """The caller holds the folder's lock, except to `read`."""

    def __init__(self, root: Path, url: Url) -> None:
        self._root, self._prefix = root, f"{url.path}/".lstrip("/")
        self._bucket: Bucket = load_driver("s3").Bucket(url)

    def read(self, name: str) -> str | None:
        return self._bucket.read(self._prefix + name)

    def write(self, name: str, text: str) -> None:
        self._bucket.write(self._prefix + name, text)

    def pull(self, *, every_version: bool) -> None:
        """Make the copy match the bucket. Other versions wait until the current one is served.

        A damaged version is not copied, so a service treats it as missing and keeps an older one.
        """
        with scratch_folder(self._root) as scratch:
            # The pointer is read first: what it names was whole before that, so it is listed.
            top = {name: scratch / name for name in (SOURCES, CURRENT)}
            self._bucket.download({self._prefix + n: p for n, p in top.items()}, missing_ok=True)
            current = (
                top[CURRENT].read_text(errors="replace").strip() if top[CURRENT].exists() else ""
            )
            versions = {v: names for v, names in self._listing().items() if MANIFEST in names}
            older = sorted((version for version in versions if version <= current), reverse=True)
            any(self._copy(version, versions[version], scratch) for version in older)
            for name, file in top.items():
                if file.exists():
                    flush(file)
                    file.replace(self._root / name)
                else:
                    (self._root / name).unlink(missing_ok=True)
            for version in versions if every_version else ():
                self._copy(version, versions[version], scratch)
            for folder in self._root.iterdir():
                if VERSION.fullmatch(folder.name) and folder.name not in versions:
                    folder.rename(scratch / folder.name)

    def upload(self, folder: Path, version: str) -> None:
        files = {f"{self._prefix}{version}/{file.name}": file for file in folder.iterdir()}
        last = f"{self._prefix}{version}/{MANIFEST}"
        self._bucket.upload({key: file for key, file in files.items() if key != last})
        self._bucket.upload({last: files[last]})

    def delete(self, versions: Collection[str]) -> None:
        """Also what killed uploads and deletions have left."""
        self._bucket.delete(f"{self._prefix}{version}/{MANIFEST}" for version in versions)
        long_ago = (datetime.now(UTC) - ABANDONED).strftime(VERSION_FORMAT)
        for version, names in self._listing().items():
            if MANIFEST not in names and (version in versions or version < long_ago):
                self._bucket.delete(f"{self._prefix}{version}/{name}" for name in names)

    def _listing(self) -> dict[str, list[str]]:
        """The names of each version's files."""
        found: dict[str, list[str]] = {}
        for key in self._bucket.keys(self._prefix):
            version, _, name = key.removeprefix(self._prefix).partition("/")
            if VERSION.fullmatch(version) and "/" not in name and name.strip("."):
                found.setdefault(version, []).append(name)
        return found

    def _copy(self, version: str, names: list[str], scratch: Path) -> bool:
        """Whether the version is here now."""
        draft, home = scratch / version, self._root / version
        if not (home.exists() or draft.exists()):
            self._bucket.download({f"{self._prefix}{version}/{n}": draft / n for n in names})
            with suppress(BundleError):
                verify(draft)
                for path in (*draft.iterdir(), draft):
                    flush(path)
                draft.rename(home)
        return home.exists()


@cache
def replica_of(root: Path) -> Replica | None:
    return Replica(root, url) if (url := url_of(root)) else None
