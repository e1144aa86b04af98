"""The bodies of requests, which pydantic checks, and of answers, which OpenAPI describes."""

from typing import Annotated, Any, NotRequired, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, model_validator
from typing_extensions import TypedDict

from nextpick.data.items import Item
from nextpick.options import MAX_LIST_LENGTH, Id, ListOptions, RecommendOptions, Several
from nextpick.queries import Pick, Source

MAX_BODY = 1 << 20
MAX_EVENTS = 5000
MAX_HISTORY = 10_000
MAX_ITEMS = 1000
MAX_FIELDS = 100
MAX_TEXT = 2000


Text: TypeAlias = Annotated[str, Field(max_length=MAX_TEXT)]
Scalar: TypeAlias = bool | Annotated[int, Field(ge=-(2**63), lt=2**63)] | float | Text
Attribute: TypeAlias = Scalar | Annotated[list[Scalar], Field(max_length=MAX_FIELDS)] | None


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Session(RecommendOptions):
    """A visitor's picks, and the options of the list."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"history": ["a", "b"], "n": 10}]})

    history: list[Id] = Field(default=[], max_length=MAX_HISTORY, description="Oldest first.")
    user: Id | None = Field(default=None, description="Whose own history comes before these.")


class Cart(ListOptions):
    """A cart's items, and the options of the list."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"items": ["a", "b"], "n": 10}]})

    items: list[Id] = Field(max_length=MAX_LIST_LENGTH)


class SignIn(Strict):
    visitor: Id = Field(description="The id that the user had before signing in.")


class ItemFields(BaseModel):
    """An item's fields. Any other field is an attribute, and null removes a field."""

    model_config = ConfigDict(
        extra="allow",
        allow_inf_nan=False,
        json_schema_extra={"examples": [{"title": "Red clock", "categories": ["Clocks"]}]},
    )
    __pydantic_extra__: dict[str, Attribute] = Field(init=False)

    item: Id | None = Field(default=None, description="The item's id, which cannot change.")
    title: Text | None = None
    categories: Several[Id] | None = None
    available: bool | None = Field(default=None, description="False keeps it out of every list.")
    price: float | None = None
    image: Text | None = Field(default=None, description="A URL.")

    @model_validator(mode="before")
    @classmethod
    def _check_names(cls, fields: Any) -> Any:
        if isinstance(fields, dict):
            if len(fields) > MAX_FIELDS:
                raise ValueError(f"give at most {MAX_FIELDS} fields")
            if not all(0 < len(name) <= 64 and ":" not in name for name in fields):
                raise ValueError("a field's name has 1 to 64 characters, and no colon")
        return fields

    def given(self) -> Item:
        return self.model_dump(mode="json", exclude_unset=True, exclude={"item"})


class NamedItem(ItemFields):
    """An item's id and fields."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"item": "a", "available": True}]})

    item: Id


class Page(Strict):
    n: int = Field(default=100, ge=1, le=MAX_LIST_LENGTH, description="How many to list.")
    offset: int = Field(default=0, ge=0, le=10**9, description="How many to pass over.")


class Search(Page):
    n: int = Field(default=10, ge=1, le=MAX_LIST_LENGTH, description="How many to list.")
    q: str = Field(default="", max_length=256, description="An id, or starts of a title's words.")
    category: Several[Id] = Field(default=(), description="Only items in one of these categories.")


class Listing(TypedDict):
    """A list, best first. It is `degraded` if the store was down, so live events are missing."""

    items: list[Pick]
    source: Source
    model: str
    degraded: bool


class Receipt(TypedDict):
    """How many events were stored, and how many were repeats or from before an erasure."""

    accepted: int
    skipped: int


class PastEvent(TypedDict):
    """`live` is false once the model has been trained on the event."""

    item: str
    title: str | None
    time: str | None
    weight: float
    live: bool


class UserHistory(TypedDict):
    """Events, newest first. `seen` has the items of live events that are too old to keep."""

    user: str
    events: list[PastEvent]
    total: int
    seen: list[str]
    degraded: bool


class Merged(TypedDict):
    """How many of the visitor's recent events were moved."""

    merged: int


class Erased(TypedDict):
    erased: str


class Found(TypedDict):
    """A page of the catalogue, and the number of all matches."""

    items: list[dict[str, Any]]
    total: int


class Changed(TypedDict):
    """How many items were changed, and those that were passed over as unknown."""

    changed: int
    unknown: list[str]


class Status(TypedDict):
    """`refused` is true if the current version could not be loaded. The log says why."""

    status: str
    model: NotRequired[str]
    degraded: NotRequired[bool]
    refused: NotRequired[bool]


class Problem(TypedDict):
    detail: str
