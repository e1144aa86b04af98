"""A bundle's manifest: its model card, its scorers and its files' checksums."""

import re
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from nextpick.retrieval.index import IndexCard

FORMAT = 2
VERSION, VERSION_FORMAT = re.compile(r"\d{8}-\d{6}-\d{6}"), "%Y%m%d-%H%M%S-%f"
"""A version's name is the time of its publication."""


class ModelCard(BaseModel):
    """What a model is, what it was trained on and how well it did."""

    version: str = Field(default="", description="Given when the bundle is published.")
    created: datetime
    model: str
    users: int
    items: int
    events: int
    dated: bool = Field(default=False, description="Whether the log's times were dates.")
    top_rating: float | None = Field(default=None, description="Set if the log held ratings.")
    weights: dict[str, float | str] = Field(
        default={}, description="The shop's own event types: each one's weight, or its usual name."
    )
    store_revision: int = Field(
        default=0, description="Erasures up to this revision of the store were left out."
    )
    closed_catalogue: bool = Field(
        default=False, description="Whether only the item file's items and added ones are listed."
    )
    synthetic: bool = Field(default=False, description="Whether the log is the sample shop's.")
    settings: dict[str, Any] = {}
    reading: dict[str, Any] = Field(default={}, description="How the log was read.")
    evaluation: dict[str, Any] | None = Field(
        default=None, description="Held-out quality beside the baselines, if there was enough data."
    )
    lineage: dict[str, Any] = Field(
        default={}, description="How it descends from the last training from scratch."
    )
    comparison: dict[str, Any] | None = Field(
        default=None, description="Held-out quality beside the model that it replaced."
    )
    curve: list[dict[str, Any]] = Field(default=[], description="Loss and validation by epoch.")
    seconds: dict[str, float] = Field(default={}, description="How long each stage took.")
    indexes: dict[str, IndexCard] = {}


class Manifest(BaseModel):
    """The contents of `manifest.json`."""

    format: int = FORMAT
    card: ModelCard
    scorers: dict[str, str] = Field(description="The kind of scorer behind each kind of list.")
    checksums: dict[str, str] = Field(default={}, description="The CRC-32 of every other file.")
