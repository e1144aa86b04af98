"""The URL of a database table, of objects in a bucket, or of a download. It prints no secret."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote, unquote_plus

from pydantic import PlainSerializer, PlainValidator

type Driver = Literal["postgres", "s3", "http"]

DRIVERS: dict[str, Driver] = {
    "postgresql": "postgres",
    "postgres": "postgres",
    "s3": "s3",
    "https": "http",
    "http": "http",
}
WITHHELD = "***"
"""Stands for a value that may be a secret."""
_PLAIN_PARAMETER = re.compile(
    "(format|output|export|type|gid|single|sheet|tqx|lang|locale|currency|download|dl|raw)(=.*)?"
)
"""Any other parameter of a download may be a token or a signature."""
_SECRET_SETTING = re.compile("password|secret|_key$")
_PARTS = re.compile(r"(\w[\w+.:-]+)://([^/?#]*)(.*)", re.DOTALL)
_BAD_ESCAPES = (
    "the URL's host is unclear. In a password or a path, write @ as %40, / as %2F, ? as %3F and "
    "# as %23."
)


class Url:
    """`str` gives a form that may be shown and written down. Only `text` has the secrets."""

    def __init__(self, text: str) -> None:
        if not (parts := _PARTS.fullmatch(text)):
            raise ValueError("a URL starts with a scheme, such as https://")
        self.text, self.scheme = text, parts[1].lower()
        if self.scheme not in DRIVERS:
            raise ValueError(
                f"nextpick reads postgresql://, s3:// and https:// URLs, but not {self.scheme}://."
            )
        self.driver = DRIVERS[self.scheme]
        login, _, host = parts[2].rpartition("@")
        self.host: str = host
        self.user, _, self.password = map(unquote, login.partition(":"))
        self._written_user = login.partition(":")[0]
        self.path, self.parameters = self._split(parts[3])
        beyond = [self.path, *(p for p in self.parameters if not p.startswith("query="))]
        odd_port = re.search(r":\d*[^\d,]", re.sub(r"\[[\da-fA-F:.]+\]", "", self.host))
        if odd_port or (":" in parts[2] and "@" in "".join(beyond)):
            raise ValueError(_BAD_ESCAPES)
        if self.driver == "s3" and (login or not self.host):
            raise ValueError(
                "write s3://BUCKET/PATH, and put the keys in AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY."
            )

    def __str__(self) -> str:
        if self.driver == "postgres":
            user = self._written_user and f"{self._written_user}@"
            shown = [p for p in self.parameters if not _SECRET_SETTING.search(_name(p).lower())]
        else:
            user, shown = "", list(map(_masked, self.parameters))
        query = "?" * bool(shown) + "&".join(shown)
        return f"{self.scheme}://{user}{self.host}{self.path}{query}"

    def __repr__(self) -> str:
        return f"Url({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Url) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def settings(self) -> dict[str, str]:
        """A database URL's parameters. A value with a space in it is taken as it was typed."""
        pairs = ((_name(p), p.partition("=")[2]) for p in self.parameters)
        return {
            name: value
            if re.search(r"\s", value)
            else (unquote_plus if name == "query" else unquote)(value)
            for name, value in pairs
        }

    def _split(self, rest: str) -> tuple[str, list[str]]:
        """In a bucket, `?` is a part of the pattern. In SQL, `&` and `#` may be operators."""
        if self.driver == "s3":
            return rest, []
        path, _, query = (rest.partition("#")[0] if self.driver == "http" else rest).partition("?")
        if self.driver == "http" and "#" in rest and "@" in rest:
            raise ValueError(_BAD_ESCAPES)
        between = "&" if self.driver == "http" else r"&(?=[\w%]+=)"
        return path, re.split(between, query) if query else []


def _name(parameter: str) -> str:
    return unquote(parameter.partition("=")[0])


def _masked(parameter: str) -> str:
    if _PLAIN_PARAMETER.fullmatch(parameter):
        return parameter
    name, equals, _ = parameter.partition("=")
    return f"{name}={WITHHELD}" if equals else WITHHELD


def parse_source(given: Any) -> Path | Url:
    if isinstance(given, str) and _PARTS.fullmatch(given):
        return Url(given)
    return given if isinstance(given, Url) else Path(given)


Source = Annotated[
    Path | Url, PlainValidator(parse_source), PlainSerializer(str, when_used="json-unless-none")
]
"""A field that takes a path or a URL. JSON gets a URL without its secrets."""
