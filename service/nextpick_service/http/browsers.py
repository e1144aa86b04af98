"""The wrapper for requests with the public key: their origin, their address and their token."""

from functools import lru_cache
from ipaddress import IPv6Address, IPv6Network, ip_address
from typing import Any

import jwt
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from nextpick_service.browser_settings import BrowserSettings, listed
from nextpick_service.errors import Refusal
from nextpick_service.http.errors import answering_errors
from nextpick_service.shop.browsers import Browser, Quotas

TOKEN = "x-user-token"
PREFLIGHT_SECONDS = 7200
"""The longest that Chromium keeps the answer to a preflight."""
CLOCK_SKEW = 5


class Browsers:
    def __init__(self, settings: BrowserSettings) -> None:
        self._origins, self._proxies = listed(settings.origins), listed(settings.trusted_proxies)
        secret = settings.signing_key
        self._key = jwt.Key.from_secret(secret.get_secret_value(), "HS256") if secret else None
        self._quotas = Quotas(settings.people_per_address)

    def wrap(self, app: ASGIApp) -> ASGIApp:
        """The result also answers a preflight. A page on an allowed origin can read its errors."""

        async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
            headers, shop = Headers(scope=scope), scope["state"]["shop"]
            self._check_origin(headers)
            sender = _network(scope["client"][0]), self._customer(headers.get(TOKEN))
            scope["state"] = {"browser": Browser(shop, self._quotas, *sender)}
            await app(scope, receive, send)

        allowed = self._origins, ["GET", "POST"], ["authorization", "x-api-key", TOKEN]
        shared: Any = CORSMiddleware(answering_errors(wrapped), *allowed, max_age=PREFLIGHT_SECONDS)
        proxied: Any = ProxyHeadersMiddleware(shared, self._proxies)
        return proxied  # type: ignore[no-any-return]

    def _check_origin(self, headers: Headers) -> None:
        """A page that the service's own host serves needs no entry."""
        origin = headers.get("origin", "")
        if origin not in self._origins and origin.partition("://")[2] != headers.get("host"):
            raise Refusal(403, "The public key works only from a page on one of the --origins.")

    def _customer(self, token: str | None) -> str | None:
        if not token:
            return None
        if not self._key:
            raise Refusal(401, "The service cannot check a token. Set NEXTPICK_SIGNING_KEY.")
        try:
            needed: Any = {"require": ["sub", "exp"]}
            return str(jwt.decode(token, self._key, ["HS256"], needed, leeway=CLOCK_SKEW)["sub"])
        except jwt.InvalidTokenError as error:
            raise Refusal(401, f"The user's token is refused: {error}.") from None


@lru_cache(1024)
def _network(host: str) -> str:
    """What counts as one address. A subscriber of IPv6 has a whole /64."""
    try:
        address = ip_address(host)
    except ValueError:
        return ""
    if isinstance(address, IPv6Address):
        return str(address.ipv4_mapped or IPv6Network((int(address), 64), strict=False))
    return str(address)
