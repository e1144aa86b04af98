"""Downloads over HTTP(S). A login comes from the URL or from ~/.netrc."""

import os
import re
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.parse import unquote

import requests
import urllib3
from requests.auth import HTTPBasicAuth

from nextpick.errors import NextpickError
from nextpick.remote.url import WITHHELD, Url

TIMEOUTS = 20, 300
"""Seconds to connect, and of silence after that: a shop may make its export on demand."""
SELF_CHECKING = (b"\x1f\x8b", b"PAR1", b"PK\x03\x04")
"""How gzip, Parquet and workbooks start. Their readers notice a missing end."""


def download(url: Url, folder: Path) -> Path:
    if any(parameter.endswith(WITHHELD) for parameter in url.parameters):
        raise NextpickError(
            f"{url} has a parameter that may be a secret, and so was not kept. Give the whole URL."
        )
    name = re.sub(r"^\.+$|[/\0]", "", unquote(url.path.rpartition("/")[2]))[-60:]
    file = folder / (name or "download")
    try:
        with _get(url) as answer, file.open("wb") as out:
            # A gzipped answer stays so: urllib3 would unpack one that is cut short.
            out.writelines(answer.raw.stream(1 << 20, decode_content=False))
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise NextpickError(f"Cannot download {url}: {_cause(error)}.") from None
    if not (answer.raw.chunked or answer.raw.length_remaining == 0 or _checks_itself(file)):
        raise NextpickError(
            f"{url} came without its length, so it could be cut short unnoticed. Have the server "
            "send Content-Length or chunks, or compress the file with gzip."
        )
    with suppress(KeyError, ValueError):
        saved = parsedate_to_datetime(answer.headers["Last-Modified"]).timestamp()
        os.utime(file, (saved, saved))
    return file


def _get(url: Url) -> requests.Response:
    login = url.user.encode(), url.password.encode()
    answer = requests.get(
        f"{url.scheme}://{url.host}{url.path}?{'&'.join(url.parameters)}",
        auth=HTTPBasicAuth(*login) if any(login) else None,
        headers={"Accept-Encoding": "gzip"},
        stream=True,
        timeout=TIMEOUTS,
    )
    if answer.status_code != 200:
        answer.close()
        advice = " Give the login in the URL or in ~/.netrc." * (answer.status_code == 401)
        raise NextpickError(
            f"Cannot download {url}: the server says {answer.status_code} {answer.reason}.{advice}"
        )
    return answer


def _checks_itself(file: Path) -> bool:
    with file.open("rb") as data:
        return data.read(4).startswith(SELF_CHECKING)


def _cause(error: BaseException) -> str:
    """What the network said. The libraries' own messages quote the URL, secrets and all."""
    chain = [error]
    while inner := chain[-1].__cause__ or chain[-1].__context__:
        chain.append(inner)
    if isinstance(error, urllib3.exceptions.ProtocolError):
        return "the connection broke before the end"
    if isinstance(root := chain[-1], OSError) and not isinstance(root, requests.RequestException):
        return root.strerror or str(root)
    return type(error).__name__
