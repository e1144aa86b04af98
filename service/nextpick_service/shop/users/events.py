"""Recording users' events: in their recent events, the log and the ledger's inbox."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NotRequired, TypedDict

from nextpick.data.events import NewEvent, Weights
from nextpick_service.errors import Refusal, invalid
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.runtime.model_slot import ModelSlot
from nextpick_service.runtime.store_batcher import StoreBatcher
from nextpick_service.shop.ledger.intake import Intake
from nextpick_service.shop.placements.registry import Registry
from nextpick_service.shop.users.erasure import compact_recent
from nextpick_service.storage import recent, records
from nextpick_service.storage.base import (
    NOTES,
    STALE,
    Append,
    Store,
    StoreError,
)
from nextpick_service.telemetry import metrics


class Caveat(TypedDict):
    """Why an event, though stored, counts for no placement."""

    loc: list[str | int]
    msg: str


class Receipt(TypedDict):
    """How many events were stored, and how many not: repeats, erased ones and placeholders."""

    accepted: int
    skipped: int
    warnings: NotRequired[list[Caveat]]


class Events:
    def __init__(
        self,
        store: Store,
        mirror: Mirror,
        models: ModelSlot,
        batcher: StoreBatcher,
        registry: Registry,
    ) -> None:
        self._store = store
        self._mirror = mirror
        self._models = models
        self._batcher = batcher
        self._registry = registry

    async def record(self, events: Sequence[NewEvent]) -> Receipt:
        weights, arrival = self._weights(), records.now()
        _check_ratings(events, weights)
        appends, problems = self._appends(events, arrival)
        if problems:  # Another worker may just have made the placement.
            await self._batcher.read()
            appends, problems = self._appends(events, arrival)
        accepted, erasures = list[Append](), self._mirror.erasures
        # An append is stale if there is an erasure that this worker had not yet seen.
        while appends := [a for a in appends if a.user not in erasures or self._is_new(a)]:
            sizes = await self.append(appends)
            accepted += [append for append, size in zip(appends, sizes, strict=True) if size >= 0]
            appends = [append for append, size in zip(appends, sizes, strict=True) if size == STALE]
        metrics.EVENTS.inc(len(accepted))
        if impressions := [append for append in accepted if append.user and not append.recent]:
            await self._note_shown(impressions)
        receipt = Receipt(accepted=len(accepted), skipped=len(events) - len(accepted))
        if problems:
            bad = [(i, problems[id(e)]) for i, e in enumerate(events) if id(e) in problems]
            receipt["warnings"] = [Caveat(loc=["body", i, "list_id"], msg=why) for i, why in bad]
        return receipt

    async def append(self, appends: Sequence[Append]) -> list[int]:
        """Store them, compact the recent events that have grown, and give `Reply.sizes`."""
        sizes = await self._batcher.write(appends)
        grown = {
            append.user
            for append, size in zip(appends, sizes, strict=True)
            if recent.needs_compacting(size, len(append.recent))
        }
        if grown:
            with suppress(StoreError):  # The events are safe, and a later write compacts.
                await compact_recent(self._store, self._mirror, self._weights(), grown)
        return sizes

    def _weights(self) -> Weights:
        return self._models.get().recommender.weights

    def _appends(
        self, events: Sequence[NewEvent], arrival: float
    ) -> tuple[list[Append], dict[int, str]]:
        """What to store, and the `problems` of the intake."""
        model = self._models.get().recommender
        intake = Intake(self._registry.get().signers, model.weights, model.catalogue)
        appends = records.event_appends(events, arrival, model.weights, intake.outcome)
        return appends, intake.problems

    async def _note_shown(self, impressions: Sequence[Append]) -> None:
        shown = defaultdict(list)
        for append in impressions:
            event = records.decode_event(append.user, append.record)
            shown[NOTES + event.user].append((event.time, event.item, 1))
        with suppress(StoreError, Refusal):  # The events are safe, and a retry would repeat them.
            await self.append([Append(key, recent.pack(*own), b"") for key, own in shown.items()])

    def _is_new(self, append: Append) -> bool:
        event = records.decode_event(append.user, append.record)
        return event.time > self._mirror.erased_until(event.user)


def _check_ratings(events: Sequence[NewEvent], weights: Weights) -> None:
    valued = [(event.type, event.value) for event in events]
    for pair in dict.fromkeys(valued):
        if why := weights.off_scale(*pair):
            raise invalid(["body", valued.index(pair), "value"], why)
