"""The retraining loop and the model versions, as an admin sees and steers them."""

import asyncio
import os
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, TypedDict

from pydantic import BaseModel, Field

from nextpick.bundle.first_day import FIRST_DAY
from nextpick.bundle.format import read_manifest
from nextpick.errors import BundleError, NextpickError
from nextpick_service.errors import Refusal, unavailable
from nextpick_service.runtime import loop_state
from nextpick_service.runtime.loop_state import Chore, LoopState, Outcome, Round, Running
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.runtime.model_slot import ModelSlot
from nextpick_service.runtime.schedule import Schedule, taken
from nextpick_service.storage.base import Store
from nextpick_service.telemetry import metrics

SILENCE = timedelta(minutes=1)
"""A round that has not been renewed for this long is no longer shown as running."""
SWAP_SECONDS = 30
NO_LOOP = "Nothing trains this shop. Start it with `nextpick run`, or use `nextpick train`."

State = Literal["off", "waiting", "requested", "running"]


class FirstDay(BaseModel):
    """What a shop without a trained model has so far."""

    items: int = Field(description="Those that were described, by a feed or over HTTP.")
    events: int
    events_wanted: int = Field(description="At this many, a first model is tried.")
    missing: list[Literal["items", "events"]]
    advice: str = Field(description="What to send next.")


class TrainingStatus(BaseModel):
    state: State
    why_off: str | None
    every_seconds: float | None
    next: datetime | None = Field(description="The next round, if anything is new by then.")
    running: Running | None
    rounds: list[Round] = Field(description="The latest that have ended, newest first.")
    problems: dict[Chore, str] = Field(description="Why archiving or the item file last failed.")
    first_day: FirstDay | None


class Summary(TypedDict):
    """The loop in brief. `outcome` is the last round's, and `problem` the gist of what is amiss."""

    state: State
    outcome: Outcome | None
    problem: str | None


class Version(BaseModel):
    """A published model. One whose manifest cannot be read has only its name and `problem`."""

    version: str
    current: bool
    served: bool = Field(description="By the worker that answers.")
    problem: str | None = None
    created: datetime | None = None
    model: str | None = None
    events: int | None = None
    users: int | None = None
    items: int | None = None
    seconds: float | None = Field(default=None, description="How long the training took.")
    warm_rounds: int | None = Field(default=None, description="0 if trained from scratch.")
    ndcg: dict[str, dict[str, float]] = Field(
        default={}, description="Held-out nDCG@10 by task, for the model and its baselines."
    )


class Training:
    def __init__(self, store: Store, mirror: Mirror, models: ModelSlot) -> None:
        self._store, self._mirror, self._models = store, mirror, models
        self._repository = models.repository

    def summary(self) -> Summary:
        """For anyone who asks: one sentence, and no address."""
        state = loop_state.read_state(self._mirror)
        last = state.last
        problems = [state.lacks, last.reason if last else None, *state.problems.values()]
        problem = next(filter(None, problems), None)
        return {
            "state": _state(state),
            "outcome": last.outcome if last else None,
            "problem": problem and re.sub(r"\S+://\S+", "…", re.split(r"(?<=\.)\s", problem)[0]),
        }

    def measure(self) -> None:
        state = loop_state.read_state(self._mirror)
        amiss = {state.last and state.last.outcome, state.lacks and "no-extra", *state.problems}
        metrics.TRAINING_RUNNING.set(_state(state) == "running")
        for reason in ("refused", "failed", "killed", "no-extra", "archive", "items"):
            metrics.TRAINING_FAILED.labels(reason).set(reason in amiss)

    async def status(self) -> TrainingStatus:
        await self._mirror.refresh()
        state = loop_state.read_state(self._mirror)
        schedule, name = Schedule.of(state, self._repository), _state(state)
        due = schedule.next if name == "waiting" else None
        return TrainingStatus(
            state=name,
            why_off=(state.lacks or NO_LOOP) if name == "off" else None,
            every_seconds=state.every,
            next=datetime.fromtimestamp(due, UTC) if due else None,
            running=state.running if name == "running" else None,
            rounds=state.rounds,
            problems=state.problems,
            first_day=await self._first_day(schedule),
        )

    async def start(self) -> TrainingStatus:
        status, state = await self.status(), loop_state.read_state(self._mirror)
        if status.why_off:
            raise Refusal(409, status.why_off)
        if status.first_day and not (status.first_day.events or state.has_logs):
            raise Refusal(409, f"There is nothing to train on yet. {status.first_day.advice}")
        await loop_state.set_state(self._mirror, requested=True)
        return await self.status()

    async def versions(self) -> list[Version]:
        """Newest first."""
        names = self._repository.all()[::-1]
        return await asyncio.to_thread(list, map(self._version, names))

    async def roll_back(self, version: str | None) -> str:
        """It returns once this worker serves the version."""
        repository = self._repository
        try:
            version = await asyncio.to_thread(repository.rollback_target, version)
            if os.access(repository.root, os.W_OK):
                await asyncio.to_thread(repository.rollback, version)
            elif (await self.status()).state == "off":
                raise NextpickError("The models folder is read-only, and no loop runs beside it.")
            else:
                await loop_state.set_state(self._mirror, rollback=version)
        except NextpickError as error:
            raise Refusal(409, str(error)) from None
        with suppress(TimeoutError):
            async with asyncio.timeout(SWAP_SECONDS):
                while self._models.get().version != version:
                    await asyncio.sleep(0.05)
                return version
        raise unavailable(self._models.refusal or f"Version {version} is not served yet.")

    async def _first_day(self, schedule: Schedule) -> FirstDay | None:
        card = self._models.get().recommender.card
        if card.version != FIRST_DAY:
            return None
        events, wanted = await taken(self._store), schedule.first_events
        advice: dict[Literal["items", "events"], str] = {}
        if not card.items:
            advice["items"] = "Send your products to PUT /items, or run `nextpick items FILE`."
        if events < wanted and not schedule.state.running:
            advice["events"] = (
                f"Send clicks and orders to POST /events. There are {events:,}, and a first model "
                f"is tried at {wanted:,}."
            )
        return FirstDay(
            items=card.items,
            events=events,
            events_wanted=wanted,
            missing=list(advice),
            advice=" ".join(advice.values()) or "There is enough to try a first model.",
        )

    def _version(self, name: str) -> Version:
        fields: dict[str, Any] = {"version": name, "current": name == self._repository.current()}
        fields["served"] = name == self._models.served
        try:
            card = read_manifest(self._repository.root / name).card
        except BundleError as error:
            return Version(**fields, problem=str(error))
        evaluation = card.evaluation or {}
        tasks = filter(None, [evaluation.get("replay"), *evaluation.get("tasks", ())])
        return Version(
            **fields,
            **card.model_dump(include={"created", "model", "events", "users", "items"}),
            seconds=round(sum(card.seconds.values()), 2),
            warm_rounds=card.lineage.get("rounds", 0),
            ndcg={
                task["name"]: {r["model"]: r["ndcg"]["10"]["mean"] for r in task["results"]}
                for task in tasks
            },
        )


def _state(state: LoopState) -> State:
    if state.running and loop_state.now() - state.running.renewed < SILENCE:
        return "running"
    if not state.every:
        return "off"
    return "requested" if state.requested else "waiting"
