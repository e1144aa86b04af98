"""What a placement and an experiment are: as they are sent, and as the store keeps them."""

import math
from bisect import bisect_right
from functools import cached_property
from hashlib import blake2b
from itertools import accumulate
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from nextpick.options import MAX_LIST_LENGTH, Id, ListOptions
from nextpick.ranking.kinds import KINDS

type Metric = Literal["clicks", "orders", "revenue"]

EXTERNAL = "external"
MAX_PINS, MAX_ARMS = 100, 10

if TYPE_CHECKING:
    type Kind = str
    type Fallback = str
else:
    Kind = Literal[(*KINDS, EXTERNAL)]
    Fallback = Literal[tuple(name for name in KINDS if KINDS[name].subject != "items")]

Name = Annotated[str, Field(min_length=1, max_length=100, pattern=r"\S")]
Position = Annotated[int, Field(ge=1, le=MAX_LIST_LENGTH)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Options(ListOptions):
    """The options of a placement's lists."""

    offset: int = Field(default=0, ge=0, le=MAX_LIST_LENGTH, description="How many to pass over.")


class Layout(Strict):
    """What a placement shows."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"kind": "trending"}]})

    kind: Kind = Field(default="personal", description="`external` gives only a list id.")
    options: Options = Options()
    pins: dict[Position, Id] = Field(
        default={}, max_length=MAX_PINS, description="Items by position, from 1."
    )
    fallback: Fallback | None = Field(
        default=None, description="The kind that fills a list which runs short."
    )
    explore: float = Field(
        default=0, ge=0, le=0.5, description="The share of places for items seldom shown."
    )
    chance: int = Field(
        default=300, ge=1, le=10**6, description="The showings after which an item gets no more."
    )
    patience: int | None = Field(
        default=4,
        ge=1,
        le=10**6,
        description="How often a user may pass over an item before it sinks. Null for ever.",
    )
    model: Id | None = Field(default=None, description="A version. By default, the current one.")

    @model_validator(mode="after")
    def _check_pins(self) -> Self:
        if len(set(self.pins.values())) < len(self.pins):
            raise ValueError("an item can be pinned at one position only")
        return self

    @cached_property
    def list_options(self) -> ListOptions:
        """With its kind's own defaults."""
        model = ListOptions if self.kind == EXTERNAL else KINDS[self.kind].options
        return model.model_validate(self.options.model_dump(exclude_unset=True))

    def fields(self) -> dict[str, Any]:
        """Every field, with only the options that were given."""
        options = self.options.model_dump(mode="json", exclude_unset=True)
        return self.model_dump(mode="json", include=set(Layout.model_fields)) | {"options": options}


class Arm(Layout):
    """A share of the users, and the fields of the placement that differ for them."""

    name: Name
    share: float = Field(gt=0, lt=1)

    def changes(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True, exclude={"name", "share"})

    def over(self, base: Layout) -> Layout:
        """Options are overridden one by one, and any other field whole."""
        fields, changes = base.fields(), self.changes()
        options = fields["options"] | changes.get("options", {})
        return Layout.model_validate(fields | changes | {"options": options})


class Plan(Strict):
    """An experiment. The first arm is the control."""

    placement: Name
    metric: Metric = Field(default="revenue", description="What decides it, for each user.")
    arms: list[Arm] = Field(min_length=2, max_length=MAX_ARMS)

    @model_validator(mode="after")
    def _check_arms(self) -> Self:
        if not math.isclose(total := sum(arm.share for arm in self.arms), 1, abs_tol=0.0011):
            raise ValueError(f"the arms' shares add up to {total:g}, and must add up to 1")
        if len({arm.name for arm in self.arms}) < len(self.arms):
            raise ValueError("each arm needs a name of its own")
        return self


class Placement(BaseModel):
    """Its id names its totals, and its secret signs its list ids. Both last until it is deleted."""

    id: str
    secret: str
    layout: Layout


class Variant(BaseModel):
    """An arm, with the layout that its changes gave when the experiment started."""

    name: str
    share: float
    changes: dict[str, Any]
    layout: Layout


class Experiment(BaseModel):
    id: str
    name: str
    placement: str
    metric: Metric
    arms: list[Variant]
    started: float
    ended: float | None = None
    adopted: str | None = None

    def is_as(self, plan: Plan) -> bool:
        arms = [(arm.name, arm.share, arm.changes()) for arm in plan.arms]
        own = [(arm.name, arm.share, arm.changes) for arm in self.arms]
        return (self.placement, self.metric, own) == (plan.placement, plan.metric, arms)

    @cached_property
    def by_name(self) -> dict[str, Variant]:
        return {arm.name: arm for arm in self.arms}

    def assign(self, user: str) -> Variant:
        """The arm that a hash of the experiment's name and the user's id falls in."""
        digest = blake2b(f"{self.name}\0{user}".encode(), digest_size=6).digest()
        return self.arms[bisect_right(self._bounds, int.from_bytes(digest) / 2**48)]

    @cached_property
    def shares(self) -> list[float]:
        """They add up to exactly 1."""
        return [arm.share / sum(arm.share for arm in self.arms) for arm in self.arms]

    @cached_property
    def _bounds(self) -> list[float]:
        return list(accumulate(self.shares[:-1]))


def stored(definition: BaseModel) -> dict[str, Any]:
    return definition.model_dump(mode="json", exclude_unset=True)
