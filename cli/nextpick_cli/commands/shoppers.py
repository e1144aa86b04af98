"""`nextpick shoppers`."""

from contextlib import closing
from secrets import randbits

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from nextpick_cli.shoppers import EXPERIMENT, Api, Shoppers, furnish


class Options(BaseSettings):
    """Send simulated shoppers through the demo's placements, to fill its reports.

    Their tastes are made up, so the figures say nothing of a real shop. Only the demo takes them.
    """

    model_config = SettingsConfigDict(env_prefix="NEXTPICK_", env_ignore_empty=True)

    url: str = Field(default="http://127.0.0.1:8000", description="Where the demo is served.")
    visits: int = Field(default=3000, ge=1, description="How many visits to simulate.")
    seed: int | None = Field(default=None, description="By default, new shoppers each time.")
    admin_key: SecretStr | None = Field(default=None, description="If the demo has one.")


def run(options: Options) -> None:
    with closing(Api(options.url, options.admin_key)) as api:
        shoppers = Shoppers(api, randbits(24) if options.seed is None else options.seed)
        furnish(api)
        print(f"Simulating {options.visits:,} visits. Watch them at {options.url}/", flush=True)
        for _ in range(options.visits):
            shoppers.visit()
        for report in api.call("GET", "/experiments")["experiments"]:
            if report["name"] == EXPERIMENT:
                print(f"On simulated shoppers: {report['conclusion']}")
