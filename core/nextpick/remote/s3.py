"""Objects in S3, or in a store that speaks its protocol. boto3 finds the keys and the endpoint."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePosixPath

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from urllib3.exceptions import HTTPError

from nextpick.errors import NextpickError
from nextpick.remote.url import Url

TRANSFERS = 8
CONFIG = Config(
    connect_timeout=5,
    read_timeout=20,
    max_pool_connections=4 * TRANSFERS,
    retries={"mode": "standard"},
    # Not every compatible store knows the checksums that Amazon's client would add.
    request_checksum_calculation="when_required",
)


class Bucket:
    """The bucket of a URL. Every failure is a `NextpickError`."""

    def __init__(self, url: Url) -> None:
        self.url, self._name = url, url.host
        with self._explained():
            self._client = boto3.Session().client("s3", config=CONFIG)

    def close(self) -> None:
        self._client.close()

    def keys(self, prefix: str) -> list[str]:
        """Those that start with `prefix`, without the markers that stand for folders."""
        with self._explained():
            pages = self._client.get_paginator("list_objects_v2")
            listed = pages.paginate(Bucket=self._name, Prefix=prefix).search("Contents[].Key")
            return [key for key in listed if key and not key.endswith("/")]

    def read(self, key: str) -> str | None:
        """A small object's text, or None if there is no such object."""
        with self._explained(), suppress(self._client.exceptions.NoSuchKey):
            body = self._client.get_object(Bucket=self._name, Key=key)["Body"]
            return str(body.read().decode(errors="replace"))
        return None

    def write(self, key: str, text: str) -> None:
        with self._explained():
            self._client.put_object(Bucket=self._name, Key=key, Body=text.encode())

    def upload(self, files: dict[str, Path]) -> None:
        self._each(lambda key: self._client.upload_file(str(files[key]), self._name, key), files)

    def delete(self, keys: Iterable[str]) -> None:
        self._each(lambda key: self._client.delete_object(Bucket=self._name, Key=key), keys)

    def download(self, files: dict[str, Path], *, missing_ok: bool = False) -> None:
        """Copy each key to its path. botocore checks the length."""

        def one(key: str) -> None:
            try:
                answer = self._client.get_object(Bucket=self._name, Key=key)
            except self._client.exceptions.NoSuchKey:
                if missing_ok:
                    return
                raise
            files[key].parent.mkdir(parents=True, exist_ok=True)
            with closing(answer["Body"]) as body, files[key].open("wb") as out:
                shutil.copyfileobj(body, out, 1 << 20)
            os.utime(files[key], (answer["LastModified"].timestamp(),) * 2)

        self._each(one, files)

    def _each(self, transfer: Callable[[str], object], keys: Iterable[str]) -> None:
        with self._explained(), ThreadPoolExecutor(TRANSFERS) as pool:
            list(pool.map(transfer, keys))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except NoCredentialsError:
            raise NextpickError(
                f"{self.url} needs keys. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY and, for "
                "a store other than Amazon's, AWS_ENDPOINT_URL."
            ) from None
        except (Boto3Error, BotoCoreError, ClientError, HTTPError, ValueError) as error:
            raise NextpickError(f"Cannot use {self.url}: {error}") from None


def download(url: Url, folder: Path, but: Path | Url | None = None) -> Path:
    """The one object that a URL names, or a folder of all that its pattern or prefix does."""
    pattern = url.path.removeprefix("/")
    prefix = re.split(r"[*?[]", pattern)[0]
    with closing(Bucket(url)) as bucket:
        listed = bucket.keys(prefix)
        keys = [pattern] if pattern in listed else [k for k in listed if _matches(k, pattern)]
        if keys[1:] and isinstance(but, Url) and but.host == url.host:
            keys = [key for key in keys if f"/{key}" != but.path]
        if not keys:
            raise NextpickError(f"No object matches {url}. Check the name.")
        files = {key: folder / _local(key[prefix.rfind("/") + 1 :]) for key in keys}
        bucket.download(files)
    return folder if keys[1:] else files[keys[0]]


def _matches(key: str, pattern: str) -> bool:
    """Whether the key, or a folder that it is in, matches as in a shell."""
    path = PurePosixPath(key)
    return path.full_match(pattern) or path.full_match(PurePosixPath(pattern, "**"))


def _local(key: str) -> Path:
    """A relative path that stays inside its folder, and that no other key has."""
    parts = key.replace("%", "%25").split("/")
    return Path(*(f"%{part}" if part in ("", ".", "..") else part for part in parts))
