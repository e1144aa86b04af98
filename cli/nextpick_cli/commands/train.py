"""`nextpick train`."""

import shlex
from pathlib import Path

from pydantic import Field

from nextpick.remote.cache import ModelsFolder, shown
from nextpick_cli.inputs import InputOptions, Inputs
from nextpick_training.settings import Settings

DEFAULT_OUT = Path("models")
SAMPLE_SHOP = "sample-shop"
"""The demo's folder. A model of a log in it is labelled as synthetic."""


class Options(Settings, InputOptions):
    """Read a log, fit a model, evaluate it, and publish it as the version to serve.

    The models folder remembers the logs, the item file, the reading flags, the archives and the
    store, so the next training needs none of them named again.
    """

    out: ModelsFolder = Field(default=DEFAULT_OUT, description="The models folder or s3:// URL.")
    force: bool = Field(
        default=False,
        description="Publish even a model that loses to popularity, or whose log has halved.",
    )
    warm: bool = Field(
        default=False, description="Start from the served model, where that is safe."
    )
    compare: bool = Field(
        default=False,
        description="Publish only what holds up beside the served model, on held-out events.",
    )


def run(options: Options) -> None:
    from nextpick_training.pipeline import TrainingData, train

    settings = Settings(**options.model_dump(include=set(Settings.model_fields)))
    inputs = Inputs(options, options.out)

    def read() -> TrainingData:
        data = TrainingData(*inputs.read())
        synthetic = any(Path(str(log)).parent.name == SAMPLE_SHOP for log in inputs.logs)
        return data._replace(from_files=bool(inputs.logs), synthetic=synthetic)

    if version := train(
        read,
        options.out,
        settings,
        force=options.force,
        warm=options.warm,
        compare=options.compare,
        on_publish=inputs.remember,
    ):
        inputs.sync_catalogue()
        where = "" if options.out == DEFAULT_OUT else f" --models {shlex.quote(shown(options.out))}"
        print(f"\nPublished version {version}. Serve it with: nextpick serve{where}")
