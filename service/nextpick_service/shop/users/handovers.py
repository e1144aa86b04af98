"""Handing a user's events over: to an account at sign-in, or to nobody at an erasure."""

import asyncio

from nextpick.data.events import Weights, is_user
from nextpick.data.owners import Merge, Owners
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.runtime.model_slot import ModelSlot
from nextpick_service.shop.ledger.accountant import Accountant
from nextpick_service.shop.users.erasure import compacted, erase
from nextpick_service.shop.users.events import Events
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
    to_json,
)
from nextpick_service.storage.outcomes import SignIn

NO_CAP = 2**31


class Handovers:
    """`lag` is how many seconds the other workers may need to learn of an erasure."""

    def __init__(
        self,
        store: Store,
        mirror: Mirror,
        models: ModelSlot,
        events: Events,
        accountant: Accountant,
        lag: float,
    ) -> None:
        self._store = store
        self._mirror = mirror
        self._models = models
        self._events = events
        self._accountant = accountant
        self._lag = lag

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
        time = records.now()
        await erase(self._store, self._mirror, self._accountant, self._weights(), user, time)
        await _outlast(time)
        await asyncio.sleep(self._lag)

    def _weights(self) -> Weights:
        return self._models.get().recommender.weights

    async def _move(self, visitor: str, user: str, prefix: str = "") -> bytes:
        """Move recent events or, with their prefix, notes. Return what was moved."""
        while True:
            await self._mirror.follow(reply := await self._store.exchange([prefix + visitor]))
            (packed,) = reply.recent
            erased = max(map(self._mirror.erased_until, (visitor, user)))
            moved = compacted(prefix + visitor, packed, self._weights(), erased)
            if not moved or await self._events.append([Append(prefix + user, moved, b"")]) != [
                STALE
            ]:
                break
        if packed:
            await self._store.rewrite(prefix + visitor, packed, b"")
        return moved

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


async def _outlast(time: float) -> None:
    """Let a handover's millisecond pass, so that whatever follows it is dated after it."""
    if records.now() <= time:
        await asyncio.sleep(0.002)
