"""The options of `nextpick run`, and the commands that follow from them."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, ValidationError, create_model, field_validator, model_validator
from pydantic_settings import SettingsConfigDict

from nextpick.errors import NextpickError
from nextpick.remote.cache import ModelsFolder, url_of
from nextpick.remote.url import Source, Url
from nextpick_cli.commands import train
from nextpick_cli.flags import as_flags, first_problem
from nextpick_cli.inputs import InputOptions
from nextpick_cli.sources import ITEM_FLAGS, NONE, ShopMemory, Training
from nextpick_service.settings import Settings
from nextpick_training.ingest.options import ReadOptions
from nextpick_training.settings import Settings as Recipe

ARCHIVE = Path("archive/events.parquet")
"""Within the models folder, which replicas share."""
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


_FIELDS: dict[str, Any] = {n: (f.annotation, f) for n, f in train.Options.model_fields.items()}
if TYPE_CHECKING:
    TrainFlags = InputOptions
else:  # The fields of `train` alone: its class has a `models` that would hide the service's.
    TrainFlags = create_model("TrainFlags", **_FIELDS)


class RunOptions(Settings, TrainFlags):
    """Serve, and keep the model fresh: archive the events, retrain, compare, swap and prune.

    It needs no log and no model. Until it has trained one, lists come from the items' titles and
    categories, and from live events. Every option can also come from a variable, such as
    NEXTPICK_STORE for --store.
    """

    model_config = SettingsConfigDict(frozen=False)

    retrain_every: float = Field(
        default="24h",  # type: ignore[assignment]
        gt=0,
        le=3650 * 86400,
        description="The time between trainings, in s, m, h, d or w.",
    )
    keep: int = Field(default=3, ge=1, description="How many model versions to keep.")
    workers: int = Field(
        default=1, ge=0, le=256, description="Serving processes. With 0, it only runs the loop."
    )
    archive: tuple[Path, ...] = Field(
        default=(),
        description=f"The file that events are moved to. Default: {ARCHIVE} in the models folder. "
        "Repeat it to train on other archives too.",
    )
    out: ModelsFolder = Field(default=train.DEFAULT_OUT, description="The same as --models.")
    first_day: bool = Field(
        default=True, description=Settings.model_fields["first_day"].description
    )
    warm: bool = Field(default=True, description=train.Options.model_fields["warm"].description)
    compare: bool = Field(
        default=True, description=train.Options.model_fields["compare"].description
    )

    @field_validator("retrain_every", mode="before")
    @classmethod
    def _seconds(cls, period: Any) -> Any:
        if found := re.fullmatch(r"([\d.]+(?:e[-+]?\d+)?) ?([smhdw])", str(period).lower()):
            return float(found[1]) * SECONDS[found[2]]
        raise ValueError("write a number and a unit, such as 90s, 30m, 24h or 7d")

    @model_validator(mode="after")
    def _check_training(self) -> Self:
        try:
            train.Options(**self.model_dump(include=set(_FIELDS)))
        except ValidationError as error:
            raise ValueError(first_problem(error)) from None
        if "out" in self.model_fields_set:
            self.models = self.out
        if url_of(self.models) and self.archive_file == self.models / ARCHIVE:
            raise ValueError(
                "With the models in a bucket, name a file on a lasting disk with --archive. It "
                "will be the only copy of the shop's earlier events."
            )
        return self

    @property
    def archive_file(self) -> Path:
        named = (path for path in self.archive if str(path) != NONE)
        return next(named, self.models / ARCHIVE)

    @property
    def log_files(self) -> list[Source]:
        """Those that are named, or else remembered."""
        return list(self.logs or map(ShopMemory(self.models).located, self._remembered.logs))

    @property
    def item_file(self) -> Source | None:
        kept = self._remembered.items
        items: Source | None = self.items or (kept and ShopMemory(self.models).located(kept))
        return None if str(items) == NONE else items

    @property
    def filling(self) -> int:
        """The number of events at which the store's log is archived early."""
        return (self.max_log_events + 1) // 2

    def check_files(self) -> None:
        """A misspelt name is best found before serving."""
        for path in [*self.logs, self.items and self.item_file]:
            if isinstance(path, Path) and not path.exists():
                raise NextpickError(f"There is no file {path}.")

    def archiving(self) -> list[str]:
        return ["events", "--trim", "--models", str(self.models), "--", str(self.archive_file)]

    def recipe(self) -> list[object]:
        """What a change of calls for a new model. Naming what is remembered is no change."""
        files = [
            f.absolute() if isinstance(f, Path) else f for f in (*self.log_files, self.item_file)
        ]
        reading = ReadOptions.model_fields.keys() - {"items"}
        given = self.model_dump(mode="json", include=reading, exclude_unset=True)
        flags = {k: v for k, v in (self._remembered.flags | given).items() if k != "local_time"}
        return [files, sorted(flags.items()), self.model_dump(include=set(Recipe.model_fields))]

    def serving(self) -> Settings:
        return Settings(**self.model_dump(include=set(Settings.model_fields)))

    def training(self) -> list[str]:
        """The arguments of `nextpick train`, but for the models folder and the store."""
        defaults = train.Options()
        names = train.Options.model_fields.keys() - {"logs", "out", "store", "archive"}
        changed = {name for name in names if getattr(self, name) != getattr(defaults, name)}
        flags = self.model_dump(mode="json", include=changed)
        flags["items"] = self.items and in_full(self.items)
        if self.archive or self.fresh:  # Then `train` does not ask the store for its archives.
            flags["archive"] = list(dict.fromkeys([self.archive_file, *self.archive]))
        return [*as_flags(flags), *(["--", *map(in_full, self.logs)] if self.logs else [])]

    def weighing(self) -> dict[str, Any]:
        """What the flags say of events, as a model card has it."""
        weights = ReadOptions(weight=self.weight).custom_weights()
        return {"weights": weights, "top_rating": self.top_rating}

    def item_flags(self) -> list[str]:
        """How to read the item file."""
        given = self.model_dump(mode="json", include=ITEM_FLAGS, exclude_unset=True)
        return list(as_flags(dict(sorted((self._remembered.item_flags | given).items()))))

    @property
    def _remembered(self) -> Training:
        return (not self.fresh and ShopMemory(self.models).load().training) or Training()


def in_full(source: Source) -> str:
    """A URL keeps its secrets."""
    return source.text if isinstance(source, Url) else str(source)
