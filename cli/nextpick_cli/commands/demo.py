"""`nextpick demo`."""

import os
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path
from threading import Thread
from typing import Any

from pydantic import Field

from nextpick.bundle.format import read_manifest
from nextpick.bundle.repository import ModelRepository
from nextpick.errors import NextpickError
from nextpick_cli.commands import run as loop
from nextpick_cli.commands.train import SAMPLE_SHOP
from nextpick_cli.environment import FOR_CHILDREN
from nextpick_cli.shoppers import Api, furnish
from nextpick_cli.sources import NONE
from nextpick_service.settings import Settings

FOLDER = Path("nextpick-demo")


class Options(Settings):
    """Train on a generated sample shop and `run` it. The shop is synthetic: no one bought a thing.

    It needs no network and no Redis, and keeps its files in the folder nextpick-demo.
    """

    models: Path = Field(default=FOLDER / "models", description="Where to put the model.")
    store: str = Field(default=str(FOLDER / "store.db"), description="Where to keep clicks.")
    public_key: str | None = Field(default="demo", description="The sample storefront's key.")
    storefront: bool = Field(default=True, description="Serve a sample shop at /storefront/.")
    train_only: bool = Field(default=False, description="Publish the model, and do not serve it.")

    @classmethod
    def settings_customise_sources(cls, *_: object, **sources: Any) -> tuple[Any, ...]:
        """Flags only: variables that point at a real shop's models or store must not apply."""
        return (sources["init_settings"],)


def run(options: Options) -> None:
    from nextpick_training.data.sample_shop import write_sample_shop

    models, versions = options.models, ModelRepository(options.models)
    if not versions.current():
        print("Training on a synthetic sample shop.", flush=True)
        log, items = write_sample_shop(models / SAMPLE_SHOP)
        words = ["train", "--out", str(models), "--store", NONE, "--fresh", "--items", str(items)]
        command = [sys.executable, "-P", "-m", "nextpick_cli", *words, "--", str(log)]
        if status := subprocess.run(command, env=FOR_CHILDREN, check=False).returncode:
            sys.exit(status)
    elif read_manifest(versions.current_folder()).card.synthetic:
        print(f"The sample shop's model is already in {models}.")
    else:
        raise NextpickError(f"{models} holds a real model. Give the demo another --models.")
    if not options.train_only:
        for name in [name for name in os.environ if name.startswith("NEXTPICK_")]:
            del os.environ[name]
        settings = loop.Options(**options.model_dump(exclude={"train_only", "first_day"}))
        # The callback runs on the worker's own event loop, which must be free to answer.
        loop.run(
            settings, lambda url: Thread(target=_open, args=(url, options), daemon=True).start()
        )


def _open(url: str, options: Options) -> None:
    """Make the placements and their experiment, then say what there is to try."""
    with suppress(NextpickError), closing(Api(url, options.admin_key)) as api:  # It may lack a key.
        furnish(api)
    _suggest(url)


def _suggest(url: str) -> None:
    from nextpick_training.data.sample_shop import ARTICLES

    item = next(iter(ARTICLES.values()))
    click = f'[{{"user": "me", "item": "{item.id}"}}]'
    print(
        f"""
The synthetic sample shop is served at {url}. Press Ctrl+C to stop.

  The storefront     {url}/storefront/
  The console        {url}/
  The API            {url}/docs
  For a customer     {url}/recommend/customer-1
  For a new visitor  {url}/recommend/me
  Similar items      {url}/items/{item.id}/similar
  Bought together    {url}/items/{item.id}/bought-together

Click on "{item.title}" as that visitor, then ask for their list again:

  curl {url}/events -H 'Content-Type: application/json' -d '{click}'

To fill the console's results and its experiment with simulated shoppers, run in another terminal:

  nextpick shoppers --url {url}
""",
        flush=True,
    )
