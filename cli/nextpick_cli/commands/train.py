"""`nextpick train`."""

import shlex
from pathlib import Path

from pydantic import Field

from nextpick_cli.inputs import InputOptions, Inputs
from nextpick_training.settings import Settings

DEFAULT_OUT = Path("models")


class Options(Settings, InputOptions):
    """Read a log, fit a model, evaluate it, and publish it as the version to serve.

    The models folder remembers the logs, the item file, the reading flags, the archives and the
    store, so the next training needs none of them named again.
    """

    out: Path = Field(default=DEFAULT_OUT, description="The models folder.")
    force: bool = Field(
        default=False,
        description="Publish even a model that loses to popularity, or whose log has halved.",
    )


def run(options: Options) -> None:
    from nextpick_training.pipeline import TrainingData, train

    settings = Settings(**options.model_dump(include=set(Settings.model_fields)))
    inputs = Inputs(options, options.out)
    if version := train(
        lambda: TrainingData(*inputs.read()),
        options.out,
        settings,
        force=options.force,
        on_publish=inputs.remember,
    ):
        where = "" if options.out == DEFAULT_OUT else f" --models {shlex.quote(str(options.out))}"
        print(f"\nPublished version {version}. Serve it with: nextpick serve{where}")
