"""Where this machine keeps its copy of a models folder that is in a bucket.

The copy's name is the URL, so all that takes a models folder takes a plain path.
"""

import os
import zlib
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote, unquote

from pydantic import BeforeValidator

from nextpick.remote.url import Url

_ACCOUNT = "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_PROFILE"
"""Buckets of one name on different servers must not share a copy."""


def _copy_of(models: Any) -> Any:
    if not (isinstance(models, str) and models.lower().startswith("s3://")):
        return models
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "nextpick")
    account = zlib.crc32(repr(list(map(os.getenv, _ACCOUNT))).encode())
    return cache / f"{account:08x}" / quote(str(Url(models)).rstrip("/"), safe="")


def url_of(folder: Path) -> Url | None:
    """The URL that a folder is the copy of, if it is one."""
    return Url(unquote(folder.name)) if folder.name.startswith("s3%3A%2F%2F") else None


def shown(folder: Path) -> str:
    """A models folder as its user knows it."""
    return str(url_of(folder) or folder)


ModelsFolder = Annotated[Path, BeforeValidator(_copy_of)]
"""A field that takes a path or an s3:// URL."""
