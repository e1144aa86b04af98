"""What can be asked of a list. The HTTP API and the Python API share these declarations."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

MAX_ID_LENGTH = 256
MAX_LIST_LENGTH = 1000
MAX_BOOST = 1000.0

T = TypeVar("T")


def _digits(value: Any) -> Any:
    is_integer = not isinstance(value, (str, bool)) and isinstance(value, Integral)
    return str(value) if is_integer else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | Integral) else value


def _check_boost(text: str) -> str:
    try:
        valid = 1 / MAX_BOOST <= float(text.rpartition(":")[2]) <= MAX_BOOST and ":" in text
    except ValueError:
        valid = False
    if not valid:
        raise ValueError(f"write name:factor, with a factor from {1 / MAX_BOOST} to {MAX_BOOST:g}")
    return text


def parse_boost(text: str) -> tuple[str, float]:
    """Split `name:factor` into the name and what it adds to a score."""
    name, _, factor = text.rpartition(":")
    return name, math.log(float(factor))


Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH), BeforeValidator(_digits)]
if TYPE_CHECKING:  # What a caller may pass, where one string stands for a list of it.
    type Several[T] = Sequence[T]
else:
    Several = Annotated[tuple[T, ...], Field(max_length=MAX_LIST_LENGTH), BeforeValidator(_listed)]
Pair = Annotated[str, Field(max_length=2 * MAX_ID_LENGTH, pattern=r"^[^:]+:")]
Boost = Annotated[str, Field(max_length=2 * MAX_ID_LENGTH), AfterValidator(_check_boost)]


class ListOptions(BaseModel):
    """Options of every list."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    n: int = Field(default=10, ge=1, le=MAX_LIST_LENGTH, description="How many items to list.")
    offset: int = Field(default=0, ge=0, le=10**9, description="How many of the best to pass over.")
    category: Several[Id] = Field(default=(), description="Only items in one of these categories.")
    exclude: Several[Id] = Field(default=(), description="Items to leave out.")
    attribute: Several[Pair] = Field(
        default=(),
        description="Only items with these attributes, each as `name:value`. "
        "Several values of one name are alternatives.",
    )
    min_price: float | None = Field(default=None, description="Only items at this price or more.")
    max_price: float | None = Field(default=None, description="Only items at this price or less.")
    boost_item: Several[Boost] = Field(
        default=(), description="Items to favour, each as `id:factor`. A factor below 1 buries."
    )
    boost_category: Several[Boost] = Field(
        default=(), description="Categories to favour, each as `name:factor`."
    )
    max_per_category: int | None = Field(
        default=None,
        ge=1,
        le=MAX_LIST_LENGTH,
        description="At most this many items with the same first category.",
    )
    reasons: bool = Field(
        default=False, description="Name what lifted each item most: an earlier pick, or the crowd."
    )
    repeats: bool = Field(
        default=False,
        description="Include items that the user has already picked, unless they rejected them.",
    )

    @property
    def filters(self) -> bool:
        """Whether they ask anything of an item's fields."""
        prices = self.min_price, self.max_price
        return bool(self.category or self.attribute) or prices != (None, None)


RecommendOptions = ListOptions


class RankOptions(ListOptions):
    """Options of a list of the caller's own items, which are all listed by default."""

    n: int = Field(
        default=MAX_LIST_LENGTH, ge=1, le=MAX_LIST_LENGTH, description="How many items to list."
    )
