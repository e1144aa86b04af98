"""Users: recording their events, showing their history, merging them and erasing them."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NotRequired, TypedDict

from nextpick.data.events import Event, NewEvent, Weights, is_user
from nextpick.data.owners import Merge, Owners
from nextpick.recommender import Recommender
from nextpick_service.errors import Refusal, invalid
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.runtime.model_slot import ModelSlot
from nextpick_service.runtime.store_batcher import StoreBatcher
from nextpick_service.shop.erasure import compact_recent, compacted, erase
from nextpick_service.shop.ledger.intake import Intake
from nextpick_service.shop.placements.placements import Placements
from nextpick_service.storage import recent, records, tail
from nextpick_service.storage.base import (
    INBOX,
    MERGES,
    NOTES,
    OUTCOME,
    STALE,
    Append,
    Record,
    Store,
    StoreError,
    to_json,
)
from nextpick_service.storage.outcomes import SignIn
from nextpick_service.telemetry import metrics

NO_CAP = 2**31


class Caveat(TypedDict):
    """Why an event, though stored, counts for no placement."""

    loc: list[str | int]
    msg: str


class Receipt(TypedDict):
    """How many events were stored, and how many not: repeats, erased ones and placeholders."""

    accepted: int
    skipped: int
    warnings: NotRequired[list[Caveat]]


class PastEvent(TypedDict):
    """`live` is false once the model has been trained on the event, and `type` is then unknown."""

    item: str
    title: str | None
    time: str | None
    type: str | None
    weight: float
    live: bool


class UserHistory(TypedDict):
    """Events, newest first. `seen` has the items of live events that are too old to keep."""

    user: str
    events: list[PastEvent]
    total: int
    seen: list[str]
    degraded: bool


class Users:
    """`lag` is how many seconds the other workers may need to learn of an erasure."""

    def __init__(
        self,
        store: Store,
        mirror: Mirror,
        models: ModelSlot,
        batcher: StoreBatcher,
        placements: Placements,
        lag: float,
    ) -> None:
        self._store = store
        self._mirror = mirror
        self._models = models
        self._batcher = batcher
        self._placements = placements
        self._lag = lag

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
            sizes = await self._append(appends)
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

    async def history(self, user: str, page: slice) -> UserHistory:
        packed = await self._batcher.read(user)
        model = self._models.get()
        live, seen = model.recent(user, packed or b"")
        types = recent.types(packed or b"", model.recommender.weights)
        events, total = await asyncio.to_thread(
            _history_page, model.recommender, model.trained_user(user), live, types, page
        )
        return {
            "user": user,
            "events": events,
            "total": total,
            "seen": list(dict.fromkeys(seen)),
            "degraded": packed is None,
        }

    async def merge(self, visitor: str, user: str) -> int:
        """Give a visitor's events to a user, and return how many recent ones moved.

        If this stops halfway, a retry finishes it, and each event still counts once.
        """
        if not (is_user(visitor) and is_user(user)):
            return 0
        time = await self._add_merge(visitor, user)
        sign_in = Record(OUTCOME, visitor, to_json(tuple(SignIn("sign-in", time))))
        await self._store.push(INBOX, [sign_in], NO_CAP)
        await self._move(visitor, user, NOTES)
        moved = await self._move(visitor, user)
        if self._mirror.erased_until(visitor) >= time:  # That erasure may have missed the note.
            await tail.purge(self._store, MERGES, Owners({visitor: [time]}), [visitor])
        await _outlast(time)
        return len(recent.unpack(moved, self._weights()).events)

    async def erase(self, user: str) -> None:
        accountant, time = self._placements.accountant, records.now()
        await erase(self._store, self._mirror, accountant, self._weights(), user, time)
        await _outlast(time)
        await asyncio.sleep(self._lag)

    def _weights(self) -> Weights:
        return self._models.get().recommender.weights

    def _appends(
        self, events: Sequence[NewEvent], arrival: float
    ) -> tuple[list[Append], dict[int, str]]:
        """What to store, and the `problems` of the intake."""
        model = self._models.get().recommender
        intake = Intake(self._placements.registry.get().signers, model.weights, model.catalogue)
        appends = records.event_appends(events, arrival, model.weights, intake.outcome)
        return appends, intake.problems

    async def _note_shown(self, impressions: Sequence[Append]) -> None:
        shown = defaultdict(list)
        for append in impressions:
            event = records.decode_event(append.user, append.record)
            shown[NOTES + event.user].append((event.time, event.item, 1))
        with suppress(StoreError, Refusal):  # The events are safe, and a retry would repeat them.
            await self._append([Append(key, recent.pack(*own), b"") for key, own in shown.items()])

    async def _move(self, visitor: str, user: str, prefix: str = "") -> bytes:
        """Move recent events or, with their prefix, notes. Return what was moved."""
        while True:
            await self._mirror.follow(reply := await self._store.exchange([prefix + visitor]))
            (packed,) = reply.recent
            erased = max(map(self._mirror.erased_until, (visitor, user)))
            moved = compacted(prefix + visitor, packed, self._weights(), erased)
            if not moved or await self._append([Append(prefix + user, moved, b"")]) != [STALE]:
                break
        if packed:
            await self._store.rewrite(prefix + visitor, packed, b"")
        return moved

    def _is_new(self, append: Append) -> bool:
        event = records.decode_event(append.user, append.record)
        return event.time > self._mirror.erased_until(event.user)

    async def _add_merge(self, visitor: str, user: str) -> float:
        """Record a merge, dated after every erasure that preceded it, and return its time."""
        both = visitor, user
        earlier = [merge async for merge in self._store.merges("visitor", both)]
        while True:
            erased = max(map(self._mirror.erased_until, both))
            merge = Merge(user, visitor, max(records.now(), round(erased + 0.001, 3)))
            if await self._store.add_merge(merge, self._mirror.known):
                break
            await self._mirror.refresh()
        await tail.note_merge(self._store, merge)
        if outdated := Owners(self._mirror.erasure_times(both), earlier).outdated_by(merge):
            await self._store.drop_merges([outdated])
        return merge.time

    async def _append(self, appends: Sequence[Append]) -> list[int]:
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


def _check_ratings(events: Sequence[NewEvent], weights: Weights) -> None:
    valued = [(event.type, event.value) for event in events]
    for pair in dict.fromkeys(valued):
        if why := weights.off_scale(*pair):
            raise invalid(["body", valued.index(pair), "value"], why)


async def _outlast(time: float) -> None:
    """Let a handover's millisecond pass, so that whatever follows it is dated after it."""
    if records.now() <= time:
        await asyncio.sleep(0.002)


def _history_page(
    recommender: Recommender,
    trained_user: str | None,
    live: Sequence[Event],
    types: recent.Types,
    page: slice,
) -> tuple[list[PastEvent], int]:
    """A page of events, newest first, and the number of all. One in both places counts once."""
    events = recommender.histories.events(trained_user, live)
    typed = [(e, is_live, types[e[:2]].pop(0) if is_live else None) for e, is_live in events]
    return [_describe(recommender, *each) for each in typed[::-1][page]], len(events)


def _describe(recommender: Recommender, event: Event, live: bool, kind: str | None) -> PastEvent:
    row = recommender.catalogue.row(event.item)
    return {
        "item": event.item,
        "title": recommender.catalogue.title(row) if row >= 0 else None,
        "time": None if math.isnan(event.time) else records.iso(event.time),
        "type": kind,
        "weight": round(event.weight, 3),
        "live": live,
    }
