"""The settings of a training run. Each is declared here, and reaches its flag and the manifest."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    model: Literal["npe", "neumf", "gmf", "mlp", "mf"] = Field(
        default="npe", description="The model to train."
    )
    preset: Literal["default", "paper"] = Field(
        default="default", description="`paper` trains the model as published."
    )
    device: Literal["auto", "cpu", "cuda"] = Field(
        default="auto", description="Where to train. `auto` takes a GPU if there is one."
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="The same seed repeats a CPU run.")
    epochs: int | None = Field(
        default=None,
        ge=1,
        description="The most passes over the log. By default, the model decides.",
    )
    dim: int | None = Field(
        default=None, ge=2, le=1024, description="The length of an item's vector."
    )
    batch_size: int | None = Field(default=None, ge=1, description="Examples in each step.")
    negatives: int | None = Field(
        default=None,
        ge=1,
        le=100,
        description="The papers' models: unpicked items drawn for each picked one, by default 4.",
    )
    activation: Literal["none", "tanh", "relu"] | None = Field(
        default=None, description="The paper's NPE: what each vector passes through."
    )
    dropout: float | None = Field(
        default=None,
        ge=0,
        lt=1,
        description="The paper's NPE: the share of a user's units dropped.",
    )
    loss: Literal["cross-entropy", "squared"] | None = Field(
        default=None,
        description="NeuMF, GMF, MLP and MF: `squared` fits ratings. The default ranks better.",
    )
    pretrain: bool | None = Field(
        default=None, description="NeuMF: start from a trained GMF and MLP, as `paper` does."
    )

    @property
    def models(self) -> tuple[str, ...]:
        """The models that these settings are for. `evaluate` has several."""
        return (self.model,)

    @property
    def is_default_model(self) -> bool:
        return self.model == "npe" and self.preset == "default"

    def of_model(self, model: str) -> Settings:
        """The settings of one of `models`, without those that it would ignore."""
        names = Settings.model_fields.keys() - self._ignored_by(model).keys() - {"model"}
        return Settings.model_validate({"model": model} | self.model_dump(include=names))

    def _ignored_by(self, model: str) -> dict[str, str]:
        """The given settings that do not apply to a model, and the flags that each needs."""
        ncf, paper = model != "npe", self.preset == "paper"
        paper_npe = (paper and not ncf, "--model npe --preset paper")
        needs = {
            "negatives": (ncf or paper, "--preset paper or another --model"),
            "activation": paper_npe,
            "dropout": paper_npe,
            "loss": (ncf, "--model neumf, gmf, mlp or mf"),
            "pretrain": (model == "neumf", "--model neumf"),
        }
        given = self.model_dump(include=set(needs), exclude_none=True)
        return {name: flags for name, (fits, flags) in needs.items() if name in given and not fits}

    @model_validator(mode="after")
    def _refuse_what_every_model_would_ignore(self) -> Self:
        first, *others = map(self._ignored_by, self.models)
        for name, flags in first.items():
            if all(name in ignored for ignored in others):
                raise ValueError(f"--{name} needs {flags}")
        return self
