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

    @model_validator(mode="after")
    def _refuse_what_would_be_ignored(self) -> Self:
        ncf = self.model != "npe"
        paper_npe = (not ncf and self.preset == "paper", "--model npe --preset paper")
        needs = {
            "negatives": (ncf or self.preset == "paper", "--preset paper or another --model"),
            "activation": paper_npe,
            "dropout": paper_npe,
            "loss": (ncf, "--model neumf, gmf, mlp or mf"),
            "pretrain": (self.model == "neumf", "--model neumf"),
        }
        for name, (applies, flags) in needs.items():
            if getattr(self, name) is not None and not applies:
                raise ValueError(f"--{name} needs {flags}")
        return self
