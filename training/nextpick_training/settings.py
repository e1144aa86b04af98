"""The settings of a training run. Each is declared here, and reaches its flag and the manifest."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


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
