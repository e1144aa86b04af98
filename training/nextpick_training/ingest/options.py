"""What a user can say about their files, for when the files do not say it themselves."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from nextpick.data.events import parse_weight


def _column(what: str) -> Any:
    return Field(default=None, description=f"The column of {what}: a name, a number or 'none'.")


class ReadOptions(BaseModel):
    """How to read a log. Most logs need none of these."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    items: Path | None = Field(
        default=None, description="A file of items: id, title, categories, price and the like."
    )
    other_items: Literal["hide", "list"] | None = Field(
        default=None,
        description="Whether lists may hold the log's items that the item file lacks. By default "
        "they are hidden, and you are asked if the ids hardly match.",
    )
    attributes: tuple[str, ...] = Field(
        default=(),
        description="Columns of the item file to make public, although `inspect` leaves them out.",
    )
    user_col: str | None = _column("users")
    item_col: str | None = _column("items")
    time_col: str | None = _column("dates, epochs or positions")
    order_col: str | None = _column("orders or baskets")
    type_col: str | None = _column("event types, such as view or purchase")
    value_col: str | None = _column("ratings, quantities or play counts")
    layout: Literal["events", "baskets", "users"] = Field(
        default="events",
        description="What a line holds: one event, a basket's items, or a user and their items.",
    )
    date_order: Literal["day-first", "month-first"] | None = Field(
        default=None, description="How to read 01/02/2024, when no date in the file settles it."
    )
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="The decimal mark, when no number in the column settles it."
    )
    value_kind: Literal["rating", "amount"] | None = Field(
        default=None, description="What the value column holds, when its name does not say."
    )
    top_rating: float | None = Field(
        default=None, gt=0, le=1e6, description="The top of the rating scale, if no log shows it."
    )
    weight: tuple[str, ...] = Field(
        default=(),
        description="What one of your own event types means, in files and live events: TYPE=2.5, "
        "or TYPE=purchase to treat it as a usual type. Repeat it for several.",
    )
    product: tuple[str, ...] = Field(
        default=(),
        description="The id of an item that is a product, although `inspect` sets it aside as a "
        "fee. Repeat it for several.",
    )
    not_product: tuple[str, ...] = Field(
        default=(),
        description="The id of postage, a fee, a discount or an adjustment that `inspect` takes "
        "for a product. Repeat it for several.",
    )
    local_time: bool | None = Field(
        default=None,
        description="Whether times without an offset may be ahead of UTC, so that an erasure "
        "covers 14 more hours of them. By default they may if any is later than its file.",
    )
    header: bool | None = Field(default=None, description="Whether a log starts with column names.")
    encoding: str | None = Field(
        default=None, description="The text encoding, if `inspect` names the wrong one."
    )
    max_rejected: float = Field(
        default=0.05, ge=0, le=1, description="The share of a file's rows that may be unreadable."
    )

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str | None) -> str | None:
        try:
            "text".encode(name or "utf-8")
        except LookupError:
            raise ValueError("no such encoding; write one such as utf-8 or cp1251") from None
        return name

    @field_validator("weight")
    @classmethod
    def _check_weights(cls, rules: tuple[str, ...]) -> tuple[str, ...]:
        for rule in rules:
            parse_weight(rule)
        return rules

    @model_validator(mode="after")
    def _check_products(self) -> Self:
        if both := set(self.product) & set(self.not_product):
            raise ValueError(f"--product and --not-product both name {min(both)!r}")
        return self

    def custom_weights(self) -> dict[str, float | str]:
        return dict(map(parse_weight, self.weight))

    def column_flags(self) -> dict[str, str]:
        """The columns that the user named, by role."""
        given = self.model_dump(include=set(ReadOptions.model_fields), exclude_none=True)
        return {key.removesuffix("_col"): given[key] for key in given if key.endswith("_col")}
