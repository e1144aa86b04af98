"""The wrapper that admits whoever has the key or, if there are no keys, this machine's user."""

import re
from base64 import b64decode
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from enum import Enum
from functools import lru_cache
from hmac import compare_digest

from starlette.types import ASGIApp, Receive, Scope, Send

from nextpick_service.errors import Refusal
from nextpick_service.settings import Settings, is_loopback

PROXY_HEADER = re.compile(
    rb"forward|proxy|^via$|^cdn-loop$|(real|client|connecting)-?ip$|^x-(original|envoy)-"
)


class Access(Enum):
    OPEN = "open"
    API = "api"
    ADMIN = "admin"


class Guard:
    def __init__(self, settings: Settings) -> None:
        self._api_key, self._admin_key = (
            key.get_secret_value().encode() if key else b""
            for key in (settings.api_key, settings.admin_key)
        )
        self._public_key = settings.public_key and settings.public_key.encode()

    def wrap(self, app: ASGIApp, access: Access, public: ASGIApp) -> ASGIApp:
        """A request with the public key goes to `public` instead."""
        if access is Access.OPEN:
            return app
        has_keys = bool(self._api_key or self._admin_key)

        def wrapped(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
            headers = dict(scope["headers"])
            key = _key(headers) if has_keys or self._public_key else None
            if key and key == self._public_key:
                return public(scope, receive, send)
            if has_keys:
                self._check_key(access, key)
            else:
                _check_local(scope, headers)
            return app(scope, receive, send)

        return wrapped

    def _check_key(self, access: Access, key: bytes | None) -> None:
        if key and compare_digest(key, self._admin_key):
            return
        if not (key and compare_digest(key, self._api_key)):
            raise Refusal(
                401,
                "The key is missing or wrong. Send it as `Authorization: Bearer KEY`.",
                (b"www-authenticate", b"Bearer"),
            )
        if access is Access.ADMIN:
            raise Refusal(403, "This route needs the admin key, NEXTPICK_ADMIN_KEY.")


def _key(headers: Mapping[bytes, bytes]) -> bytes | None:
    """A bearer token, the user name of HTTP Basic, as Segment sends it, or else X-API-Key."""
    scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"bearer":
        return token.strip()
    if scheme.lower() == b"basic" and b"x-api-key" not in headers:
        with suppress(ValueError):
            return b64decode(token).removesuffix(b":")
    return headers.get(b"x-api-key")


def _check_local(scope: Scope, headers: Mapping[bytes, bytes]) -> None:
    # A bare nginx `proxy_pass` adds no header, but speaks HTTP/1.0.
    if scope["http_version"] == "1.0" or _names_a_proxy(*headers):
        raise Refusal(
            403,
            "With no key set, requests that come through a proxy, or in HTTP/1.0 as a proxy's do, "
            "are refused. Set NEXTPICK_API_KEY and NEXTPICK_ADMIN_KEY.",
        )
    host = headers.get(b"host", b"localhost")
    if not _is_local(host, headers.get(b"origin"), headers.get(b"sec-fetch-site")):
        raise Refusal(
            403,
            "With no key set, only requests to localhost from outside a browser, or from the "
            "service's own pages, are answered. Set NEXTPICK_API_KEY and NEXTPICK_ADMIN_KEY.",
        )


@lru_cache(64)
def _names_a_proxy(*header_names: bytes) -> bool:
    return any(map(PROXY_HEADER.search, header_names))


@lru_cache(64)
def _is_local(host: bytes, origin: bytes | None, site: bytes | None) -> bool:
    """The host stops a page whose own name resolves to loopback. The other two stop the rest."""
    name, colon, port = host.decode("latin-1").rpartition(":")
    name = name if colon and port.isdigit() else name + colon + port
    return (
        is_loopback(name.strip("[]"))
        and origin in (None, b"http://" + host)
        and site in (None, b"same-origin", b"none")
    )
