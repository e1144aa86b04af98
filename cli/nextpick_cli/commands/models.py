"""`nextpick models`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nextpick.bundle.format import read_manifest
from nextpick.bundle.repository import ModelRepository
from nextpick.errors import BundleError
from nextpick_cli.flags import POSITIONAL
from nextpick_cli.sources import shop_store
from nextpick_service.settings import StoreSettings


class Options(StoreSettings):
    """List the versions in a models folder, roll back to one, or prune old ones.

    A running service follows a rollback within seconds.
    """

    action: Annotated[Literal["list", "rollback", "prune"], POSITIONAL] = Field(
        default="list", description="What to do."
    )
    target: Annotated[str | None, POSITIONAL] = Field(
        default=None,
        description="The version to roll back to. Default: the one before the current.",
    )
    keep: int = Field(
        default=3, ge=0, description="How many of the newest to keep. Those in use always stay."
    )

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        if self.target and self.action != "rollback":
            raise ValueError(f"Only rollback takes a version. For {self.action}, leave it out.")
        return self


def run(options: Options) -> None:
    versions = ModelRepository(options.models)
    if options.action == "rollback":
        print(f"Version {versions.rollback(options.target)} is now current.")
    elif options.action == "prune":
        from nextpick_service.jobs.results import named_versions

        in_use = named_versions(store) if (store := shop_store(options)) else ()
        print(f"Deleted: {', '.join(versions.prune(options.keep, in_use)) or 'nothing'}.")
    else:
        current = versions.current_folder().name
        print(f"  {'Version':24}{'Model':7}{'Events':>12}{'Users':>11}{'Items':>11}")
        for version in versions.all():
            print(f"{'*' if version == current else ' '} {version:24}{_line(versions, version)}")


def _line(versions: ModelRepository, version: str) -> str:
    try:
        card = read_manifest(versions.root / version).card
    except BundleError as error:
        return str(error)
    return f"{card.model:7}{card.events:12,}{card.users:11,}{card.items:11,}"
