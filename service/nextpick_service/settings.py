"""The service's settings. Each is a flag of `nextpick serve`, and a NEXTPICK_* variable."""

import re
from ipaddress import ip_address
from pathlib import Path
from typing import Any, Self

from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, SettingsConfigDict

from nextpick.remote.cache import ModelsFolder
from nextpick_service.browser_settings import BrowserSettings

DEFAULT_STORE = "nextpick.db"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class StoreSettings(BaseSettings):
    """Where a shop's models and store are."""

    model_config = SettingsConfigDict(
        env_prefix="NEXTPICK_", env_ignore_empty=True, hide_input_in_errors=True
    )

    models: ModelsFolder = Field(
        default=Path("models"), description="The folder or s3:// URL that `train` wrote to."
    )
    store: str = Field(
        default=DEFAULT_STORE,
        min_length=1,
        repr=False,
        description="Where live events are kept: a Redis URL or an SQLite file. The models folder "
        "remembers it.",
    )


class Settings(StoreSettings, BrowserSettings):
    host: str = Field(
        default="127.0.0.1", description="The address to listen on. Beyond loopback, set a key."
    )
    port: int = Field(default=8000, ge=0, le=65535, description="The port, or 0 for a free one.")
    workers: int = Field(default=1, ge=1, le=256, description="Processes. Each uses one core.")
    api_key: SecretStr | None = Field(
        default=None,
        min_length=1,
        description="The key for asking and for sending events. Prefer NEXTPICK_API_KEY.",
    )
    admin_key: SecretStr | None = Field(
        default=None,
        min_length=1,
        description="The key for every route, administration included. Prefer NEXTPICK_ADMIN_KEY.",
    )
    first_day: bool = Field(
        default=False,
        description="While there is no model, serve from titles, categories and live events.",
    )
    volatile_store: bool = Field(
        default=False, description="Accept a Redis that may lose what it has acknowledged."
    )
    max_pending: int = Field(
        default=1024, ge=1, description="Requests that a worker takes on at once. More get 503."
    )
    max_log_events: int = Field(
        default=5_000_000, ge=1, description="Events that the log holds before it refuses more."
    )
    max_raw: int = Field(
        default=250_000,
        ge=1,
        description="Placements' lists, and clicks and order lines, that are kept for `results`.",
    )
    idle_days: float = Field(
        default=30, gt=0, le=36500, description="Days that a user's live events outlast their last."
    )
    lame_duck: int = Field(
        default=0, ge=0, le=3600, description="Seconds to go on serving after SIGTERM."
    )
    access_log: bool = Field(default=False, description="Log every request, not only failures.")

    @field_validator("port", mode="before")
    @classmethod
    def _skip_service_link(cls, port: Any) -> Any:
        """Kubernetes sets NEXTPICK_PORT=tcp://IP:PORT wherever a Service is named nextpick."""
        if isinstance(port, str) and re.match("(tcp|udp|sctp)://", port):
            raise PydanticUseDefault
        return port

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if not (self.api_key or self.admin_key or is_loopback(self.host)):
            raise ValueError(
                f"Listening on {self.host} needs a key. Set NEXTPICK_API_KEY and "
                "NEXTPICK_ADMIN_KEY, each to the output of `openssl rand -hex 24`."
            )
        keys = [key for key in (self.api_key, self.admin_key, self.signing_key) if key]
        keys += [SecretStr(self.public_key)] if self.public_key else []
        if len(set(keys)) < len(keys):
            raise ValueError("The API, admin, public and signing keys must differ.")
        return self
