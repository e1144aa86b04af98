"""What a models folder remembers: the shop's store, and the files and flags of its last training.

It is the file `sources.json`, beside the versions, so a rollback leaves it alone. Paths inside the
models folder's parent are kept relative to that, so that a shop's folder can move as a whole.
"""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from nextpick.bundle.replica import SOURCES, replica_of
from nextpick.disk import replace_file
from nextpick.errors import NextpickError
from nextpick.remote.cache import shown
from nextpick.remote.url import Source, Url
from nextpick_service.settings import DEFAULT_STORE, StoreSettings

NONE = "none"
"""As a flag's value: do without."""
ITEM_FLAGS = {"other_items", "attributes", "decimal", "encoding", "max_rejected"}
"""The reading options that bear on an item file."""


class Training(BaseModel):
    """What the last training read."""

    logs: list[Source] = []
    items: Source | None = None
    archives: list[Path] = []
    flags: dict[str, Any] = {}
    """The reading options that were set."""
    known_archives: dict[str, int] = {}
    """The store's list of archives at that time. Only what is newer needs to be added."""

    @property
    def item_flags(self) -> dict[str, Any]:
        return {name: value for name, value in self.flags.items() if name in ITEM_FLAGS}


class Sources(BaseModel):
    """The contents of `sources.json`."""

    format: Literal[1] = 1
    store: str | None = None
    """A path, or a URL without its password."""
    store_has_password: bool = False
    training: Training | None = None


class ShopMemory:
    """Reads and writes the sources of one models folder."""

    def __init__(self, models: Path) -> None:
        is_version = (models / "manifest.json").exists()
        self.models = models.resolve().parent if is_version else models
        self._file, self._home = self.models / SOURCES, self.models.resolve().parent

    def load(self) -> Sources:
        try:
            return Sources.model_validate_json(self._file.read_bytes())
        except FileNotFoundError, NotADirectoryError:
            return Sources()
        except ValidationError:
            raise NextpickError(
                f"{self._file} is damaged, or a newer nextpick wrote it. Upgrade nextpick, or "
                "delete the file and name the store and the item file again."
            ) from None

    def find_store(self, given: str | None, *, fresh: bool = False) -> str | None:
        """The store that is `given`, or remembered, or here, or beside the models."""
        if given:
            return None if given == NONE else given
        sources = Sources() if fresh else self.load()
        if not sources.store:
            usual = Path(DEFAULT_STORE), self.located(Path(DEFAULT_STORE))
            return next((str(path) for path in usual if path.exists()), None)
        if sources.store_has_password:
            raise NextpickError(
                f"The store of {shown(self.models)} is {sources.store}, whose password is not "
                "kept. Put the whole URL in NEXTPICK_STORE."
            )
        if "://" in sources.store:
            return sources.store
        return str(self.require(self.located(Path(sources.store)), "store"))

    def require(self, path: Path, flag: str) -> Path:
        """A remembered file, which must still be there."""
        if not path.exists():
            how = "Name the log" if flag == "log" else f"Give its new place with --{flag}"
            raise NextpickError(
                f"The {flag.replace('items', 'item file')} that {shown(self.models)} "
                f"remembers is missing: {path}. {how}, or start afresh with "
                "`nextpick train LOG --fresh`."
            )
        return path

    def has_archive(self, path: Path) -> bool:
        """Whether the last training read this archive."""
        last = self.load().training or Training()
        return path.resolve() in (self.located(kept).resolve() for kept in last.archives)

    def remember_training(self, training: Training, store: str | None, *, fresh: bool) -> None:
        kept = training.model_copy(
            update={
                "logs": list(map(self.kept, training.logs)),
                "items": training.items and self.kept(training.items),
                "archives": list(map(self.kept, training.archives)),
            }
        )
        with self._changing(fresh=fresh) as sources:
            sources.training = kept
            if store:
                sources.store, sources.store_has_password = self._kept_store(store)

    def remember_store(self, store: str) -> None:
        """The store that was last served is the shop's. A read-only folder cannot note it."""
        with suppress(OSError, NextpickError):
            before, kept = self.load(), self._kept_store(store)
            if kept == (before.store, before.store_has_password):
                return
            with self._changing() as sources:
                sources.store, sources.store_has_password = kept
            if before.store not in (None, kept[0]):
                print(f"The shop's store is now {kept[0]}, not {before.store}.", file=sys.stderr)

    def located[T: Path | Url](self, kept: T) -> Path | T:
        """A remembered path, as seen from the current folder."""
        return _within(self._home / kept, Path.cwd()) if isinstance(kept, Path) else kept

    def kept(self, path: Source) -> Source:
        """The last part is not resolved: a link such as `latest.csv` is there to be moved."""
        if isinstance(path, Url):
            return path
        return _within(path.parent.resolve() / path.name, self._home)

    def _kept_store(self, store: str) -> tuple[str, bool]:
        public = without_password(store)
        return (public, public != store) if "://" in store else (str(self.kept(Path(store))), False)

    @contextmanager
    def _changing(self, *, fresh: bool = False) -> Iterator[Sources]:
        with FileLock(self.models / ".sources-lock"):
            yield (sources := Sources() if fresh else self.load())
            text = sources.model_dump_json(indent=1)
            if replica := replica_of(self.models):
                replica.write(SOURCES, text)
            replace_file(self._file, text)


def shop_store(settings: StoreSettings) -> str | None:
    """The store that a flag or a variable names, or else the one that belongs to the models."""
    given = settings.store if "store" in settings.model_fields_set else None
    return ShopMemory(settings.models).find_store(given)


def without_password(store: str) -> str:
    """A store's address as it may be shown or written down, however badly it is escaped."""
    public = re.sub(r"(?<=[?&])\w*password=[^&]*&?", "", store)
    public = re.sub(r"(?<=://)[^/?]*:.*@", "", public)
    return public if public == store else public.rstrip("?&")


def _within(path: Path, folder: Path) -> Path:
    return path.relative_to(folder) if path.is_relative_to(folder) else path
