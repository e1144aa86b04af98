"""The state of the retraining loop: one value in the store, which every process can read."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from nextpick_service.runtime.mirror import Mirror

KIND, KEY = "loop", "state"
ROUNDS_KEPT = 10

Cause = Literal["first", "schedule", "full-log", "settings", "retry", "request"]
Stage = Literal["archive", "train", "prune"]
Outcome = Literal["published", "refused", "failed", "killed"]
Chore = Literal["archive", "items"]


def now() -> datetime:
    return datetime.now(UTC)


class Inputs(BaseModel):
    """What a round had to learn from, so that the next can tell if anything is new."""

    events: int = Field(description="How many the store had ever taken.")
    data: str = Field(description="A digest of the events, merges, erasures and log files.")
    settings: str = Field(description="A digest of the flags.")


class Running(BaseModel):
    """The round in progress. It is also the lease: no other starts while it is renewed."""

    holder: str
    cause: Cause
    inputs: Inputs
    started: datetime = Field(default_factory=now)
    renewed: datetime = Field(default_factory=now)
    stage: Stage = "archive"
    progress: str = Field(default="", description="The last line that the stage printed.")


class Round(BaseModel):
    """A round that has ended."""

    cause: Cause
    inputs: Inputs
    started: datetime
    ended: datetime
    outcome: Outcome
    reason: str | None = Field(default=None, description="Why nothing was published.")
    version: str | None = None

    @property
    def broke(self) -> bool:
        """Whether the same inputs may do better another time."""
        return self.outcome in ("failed", "killed")


class LoopState(BaseModel):
    every: float | None = None
    """Seconds between rounds. It is set while a loop that can train is running."""
    lacks: str | None = None
    """Why a running loop cannot train."""
    requested: bool = False
    rollback: str | None = None
    """A version to make current, for a service that cannot write to the models folder."""
    items: str | None = None
    """The item file that a loop last started with, and the flags that it was read with."""
    has_logs: bool = False
    """Whether it had log files to train on."""
    weighing: dict[str, Any] = {}
    """The `weights` and `top_rating` that the first-day model goes by."""
    running: Running | None = None
    rounds: list[Round] = []
    """Newest first."""
    problems: dict[Chore, str] = {}

    @property
    def last(self) -> Round | None:
        return self.rounds[0] if self.rounds else None

    def end(self, outcome: Outcome, reason: str | None = None, version: str | None = None) -> None:
        """Record the running round, and free the lease."""
        if self.running:
            ending = {"ended": now(), "outcome": outcome, "reason": reason, "version": version}
            ended = Round.model_validate(dict(self.running) | ending)
            self.running, self.rounds = None, [ended, *self.rounds][:ROUNDS_KEPT]


def read_state(mirror: Mirror) -> LoopState:
    return LoopState.model_validate(mirror.values(KIND).get(KEY, {}))


async def edit_state(mirror: Mirror, edit: Callable[[LoopState], object]) -> LoopState:
    """Have `edit` change the latest state in place, again if another process comes between."""

    def edited(value: Any) -> Any:
        edit(state := LoopState.model_validate(value or {}))
        return state.model_dump(mode="json")

    return LoopState.model_validate(await mirror.update(KIND, KEY, edited))


async def set_state(mirror: Mirror, **fields: Any) -> None:
    await edit_state(mirror, lambda state: vars(state).update(fields))
