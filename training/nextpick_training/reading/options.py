"""What a user can say about their files, for when the files do not say it themselves."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


def _column(what: str) -> Any:
    return Field(default=None, description=f"The column of {what}: a name, a number or 'none'.")


class ReadOptions(BaseModel):
    """How to read a log. Most logs need none of these."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    items: Path | None = Field(
        default=None, description="A file of items: id, title, categories, price and the like."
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
