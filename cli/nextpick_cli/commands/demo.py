"""`nextpick demo`."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from pydantic import Field

from nextpick.errors import NextpickError
from nextpick_service.settings import Settings

FOLDER = Path("nextpick-demo")


class Options(Settings):
    """Train on a generated sample shop and serve it. The shop is synthetic: no one bought a thing.

    It needs no network and no Redis, and keeps its files in the folder nextpick-demo.
    """

    models: Path = Field(default=FOLDER / "models", description="Where to put the model.")
    store: str = Field(default=str(FOLDER / "store.db"), description="Where to keep clicks.")
    train_only: bool = Field(default=False, description="Publish the model, and do not serve it.")

    @classmethod
    def settings_customise_sources(cls, *_: object, **sources: Any) -> tuple[Any, ...]:
        """Flags only: variables that point at a real shop's models or store must not apply."""
        return (sources["init_settings"],)


def run(options: Options) -> None:
    # Training loads torch and serving loads FAISS, which must not share a process.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(_train, options.models).result()
    if not options.train_only:
        from nextpick_service.server import serve

        serve(options, _suggest)


def _train(models: Path) -> None:
    from nextpick.bundle.format import read_manifest
    from nextpick.bundle.repository import ModelRepository
    from nextpick_training.data.sample_shop import write_sample_shop
    from nextpick_training.ingest import ReadOptions, read_log
    from nextpick_training.pipeline import TrainingData, train
    from nextpick_training.settings import Settings

    versions = ModelRepository(models)
    if versions.current():
        if not read_manifest(versions.current_folder()).card.synthetic:
            raise NextpickError(f"{models} holds a real model. Give the demo another --models.")
        print(f"The sample shop's model is already in {models}.")
        return
    print("Training on a synthetic sample shop.", flush=True)
    log, items = write_sample_shop(models / "sample-shop")
    data = TrainingData(*read_log([log], ReadOptions(items=items)))
    train(lambda: data, models, Settings(), synthetic=True)


def _suggest(url: str) -> None:
    from nextpick_training.data.sample_shop import ARTICLES

    item = next(iter(ARTICLES.values()))
    click = f'[{{"user": "me", "item": "{item.id}"}}]'
    print(
        f"""
The synthetic sample shop is served at {url}. Press Ctrl+C to stop.

  The console        {url}/
  The API            {url}/docs
  For a customer     {url}/recommend/customer-1
  For a new visitor  {url}/recommend/me
  Similar items      {url}/items/{item.id}/similar
  Bought together    {url}/items/{item.id}/bought-together

Click on "{item.title}" as that visitor, then ask for their list again:

  curl {url}/events -H 'Content-Type: application/json' -d '{click}'
""",
        flush=True,
    )
