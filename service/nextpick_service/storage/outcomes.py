"""The records that placements are measured by. Each is a JSON array whose second value is a time.

The inbox has all but `Served`, each with its kind first. Exports read `Served` and `Outcome`.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from nextpick.data.events import Role

PLACEMENT, EXPERIMENT = "placement", "experiment"
"""The kinds of change that hold them, by name."""


class Outcome(NamedTuple):
    """A click on a list, or a line of an order or a refund."""

    kind: Role
    time: float
    id: str
    item: str
    list_id: str = ""
    placement: str = ""
    order: str | None = None
    quantity: float | None = None
    """A refund with none is of everything."""
    price: float | None = None
    """Of one unit. A refund with none is at the price paid."""


class Enrolment(NamedTuple):
    """A user's first list in an experiment."""

    kind: Literal["enrolment"]
    time: float
    experiment: str
    """Its id."""
    arm: str


class SignIn(NamedTuple):
    """Tells that the record's user was merged into another."""

    kind: Literal["sign-in"]
    time: float


class Counts(NamedTuple):
    """What a worker has served since its last such record."""

    kind: Literal["counts"]
    time: float
    counts: list[tuple[str, str, int]]
    """Each is a sheet of the ledger, a field, and what to add to it."""


class Served(NamedTuple):
    """A list that a placement served."""

    list_id: str
    time: float
    placement: str
    experiment: str | None
    arm: str | None
    model: str | None
    items: list[str]


def versions_named(values: Callable[[str], Mapping[str, Any]]) -> set[str]:
    """The model versions that placements and running experiments need, from a mirror's `values`."""
    running = [run for run in values(EXPERIMENT).values() if run["ended"] is None]
    layouts = [placement["layout"] for placement in values(PLACEMENT).values()]
    layouts += [arm["layout"] for run in running for arm in run["arms"]]
    return {layout["model"] for layout in layouts if layout.get("model")}
