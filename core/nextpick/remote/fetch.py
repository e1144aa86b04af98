"""Make any source a local file or folder, which is whole or an error."""

import tempfile
from importlib import import_module
from pathlib import Path
from types import ModuleType

from nextpick.errors import NextpickError
from nextpick.remote.url import Driver, Url


def fetch(source: Path | Url, scratch: Path, *, but: Path | Url | None = None) -> Path:
    """A path as it is, or a copy in `scratch` of what a URL names, except the object `but`."""
    if not isinstance(source, Url):
        return Path(source)
    folder = Path(tempfile.mkdtemp(dir=scratch))
    options = {"but": but} if source.driver == "s3" else {}
    copy: Path = load_driver(source.driver).download(source, folder, **options)
    return copy


def fetch_file(source: Path | Url, scratch: Path) -> Path:
    """The same, where one file is wanted."""
    if (path := fetch(source, scratch)).is_dir() and isinstance(source, Url):
        raise NextpickError(f"{source} names several objects. Name the one to read.")
    return path


def load_driver(name: Driver) -> ModuleType:
    """Each needs the extra of its name."""
    try:
        return import_module(f"nextpick.remote.{name}")
    except ModuleNotFoundError as error:
        raise NextpickError(
            f'This URL needs {error.name}. Install it with: pip install ".[{name}]"'
        ) from None
