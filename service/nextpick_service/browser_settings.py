"""The settings that let a shop's pages call the service."""

import re
from ipaddress import ip_network
from typing import Self

from pydantic import BaseModel, Field, SecretStr, field_validator, model_validator

ORIGIN = re.compile(r"https?://([a-z0-9._-]+|\[[0-9a-f:]+\])(:\d+)?")
DEFAULT_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")


class BrowserSettings(BaseModel):
    public_key: str | None = Field(
        default=None,
        pattern=r"^[!-~]+$",
        description="A key that is safe to publish: it shows placements and reports clicks.",
    )
    origins: str | None = Field(
        default=None, description="Where the public key's pages are: https://shop.example,..."
    )
    signing_key: SecretStr | None = Field(
        default=None,
        min_length=32,
        description="The secret that signs customers' tokens. Prefer NEXTPICK_SIGNING_KEY.",
    )
    trusted_proxies: str | None = Field(
        default=None, description="The addresses or networks whose X-Forwarded-For is believed."
    )
    people_per_address: int = Field(
        default=5, ge=1, description="How many may share an address. It scales the rate limits."
    )
    storefront: bool = Field(default=False, description="Serve a sample shop at /storefront/.")

    @field_validator("origins")
    @classmethod
    def _as_browsers_write_them(cls, text: str | None) -> str | None:
        origins = [DEFAULT_PORT.sub(r"\1\2", part.rstrip("/").lower()) for part in listed(text)]
        for origin in origins:
            if not ORIGIN.fullmatch(origin):
                raise ValueError(f"{origin!r} is no origin. Write it as https://shop.example.")
        return ",".join(origins)

    @field_validator("trusted_proxies")
    @classmethod
    def _as_networks(cls, text: str | None) -> str:
        return ",".join(str(ip_network(part, strict=False)) for part in listed(text))

    @model_validator(mode="after")
    def _check_pages(self) -> Self:
        if bool(self.public_key) != bool(self.origins or self.storefront):
            raise ValueError("--public-key needs --origins or --storefront, and they need it.")
        return self


def listed(text: str | None) -> list[str]:
    """The values between commas."""
    return (text or "").replace(",", " ").split()
