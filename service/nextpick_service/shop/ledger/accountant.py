"""The job that moves the inbox into the ledger, each record exactly once.

A posting is one atomic write: the accounts, the sheets, and a head that names the records it took.
It is refused if the head has changed since it was read, so every worker may try. Those records are
dropped afterwards, by whoever next reads that head.
"""

import asyncio
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from secrets import token_hex
from typing import NamedTuple

import orjson

from nextpick.data.owners import Merge, Owners
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.shop.ledger import sheets
from nextpick_service.shop.ledger.accounts import Account, Fact, Membership, Run
from nextpick_service.shop.ledger.raw import keep_raw
from nextpick_service.storage.base import (
    INBOX,
    OUTCOMES,
    PAGE,
    Entry,
    Place,
    Record,
    Store,
    StoreError,
    to_json,
)
from nextpick_service.storage.outcomes import EXPERIMENT, Counts, Enrolment, Outcome
from nextpick_service.storage.records import now

EVERY = 0.5
TURN = 2.0
"""Seconds after a worker's posting in which the others leave the work to it."""
ACCOUNT_DAYS = 120
"""An account is kept for this long after it last changed."""
HEAD = "head"

log = logging.getLogger("nextpick")


class Head(NamedTuple):
    writer: str = ""
    time: float = 0
    places: Sequence[Place] = ()
    nonce: str = ""


class Accountant:
    def __init__(self, store: Store, mirror: Mirror, max_raw: int) -> None:
        self._store = store
        self._mirror = mirror
        self._max_raw = max_raw
        self._name = token_hex(8)
        self._cleared = b""
        """The last head whose records this worker has dropped."""
        self._lock = asyncio.Lock()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(EVERY)
            try:
                while await self.take_in(in_turn=True):
                    pass
            except StoreError:  # The batcher tells of a store that is down.
                pass
            except Exception:
                log.exception("Reports cannot be brought up to date.")

    async def take_in(self, *, in_turn: bool = False) -> bool:
        """Post a page of the inbox, and say whether more may be waiting."""
        async with self._lock:
            old, head = await self._head()
            if in_turn and head.writer != self._name and abs(now() - head.time) < TURN:
                return False
            await self._clear(old, head)
            records: list[Record] = []
            async for page in self._store.log(INBOX):
                if len(records := records + page) >= PAGE:
                    break
            return bool(records) and (not await self._post(old, records) or len(records) >= PAGE)

    async def forget(self, erased: Collection[str]) -> None:
        """Take what the mirror says is erased out of these users' accounts. The totals stand."""
        async with self._lock:
            while True:
                old, head = await self._head()
                await self._clear(old, head)
                if await self._post(old, [], erased):
                    return

    async def _head(self) -> tuple[bytes, Head]:
        (old,) = await self._store.ledger([HEAD])
        return old, Head(*orjson.loads(old or b"[]"))

    async def _clear(self, packed: bytes, head: Head) -> None:
        if head.places and packed != self._cleared:
            await self._store.drop(head.places, INBOX)
            self._cleared = packed

    async def _post(self, old: bytes, records: list[Record], erased: Iterable[str] = ()) -> bool:
        await self._mirror.refresh()
        totals, facts, raw = Counter[tuple[str, str]](), defaultdict[str, list[Fact]](list), []
        for record in records:
            match fields := orjson.loads(record.value):
                case ["counts", *_]:
                    totals.update({(sheet, f): n for sheet, f, n in Counts(*fields).counts})
                case ["sign-in", *_]:
                    facts.setdefault(record.user, [])
                case ["enrolment", *_]:
                    facts[record.user].append(Membership.of(Enrolment(*fields)))
                case _:
                    facts[record.user].append(Outcome(*fields))
                    raw.append(record)
        facts.pop("", None)  # A guest's order is nobody's.
        accounts = await self._update({user: [] for user in erased} | facts, totals)
        await keep_raw(self._store, self._mirror, OUTCOMES, raw, self._max_raw)
        head = Head(self._name, now(), [record.place for record in records], token_hex(8))
        first = Entry(HEAD, to_json(tuple(head)), sheets.KEPT_DAYS * sheets.DAY)
        entries = [first, *accounts, *await sheets.added(self._store, totals)]
        if posted := await self._store.post(entries, old):
            with suppress(StoreError):
                await self._clear(first.value, head)
        return posted

    async def _update(self, new: dict[str, list[Fact]], totals: sheets.Totals) -> list[Entry]:
        """The accounts of these users and of all that they were merged into, with the new facts.

        Each fact goes to whoever now holds it, and `totals` gains the difference that this makes.
        """
        users, owners = await self._owners(new)
        keys = [f"account:{user}" for user in users]
        runs = {
            run["id"]: Run(run["metric"], run["ended"] or math.inf)
            for run in self._mirror.values(EXPERIMENT).values()
        }
        accounts = {user: Account() for user in users}
        for number, packed in enumerate(await self._store.ledger(keys)):
            erased = self._mirror.erased_until(user := users[number])
            held = [fact for fact in Account.unpack(packed) if fact.time > erased]
            for sheet, field, amount in Account(held).amounts(runs) if held else ():
                totals[sheet, field] -= amount
            for fact in (*held, *new.get(user, ())):
                if owner := owners.of(user, fact.time) if user in owners else user:
                    accounts[owner].add(fact)
            await _give_way(number)
        entries = []
        for number, account in enumerate(accounts.values()):
            for sheet, field, amount in account.amounts(runs):
                totals[sheet, field] += amount
            entries.append(Entry(keys[number], account.pack(runs), ACCOUNT_DAYS * sheets.DAY))
            await _give_way(number)
        return entries

    async def _owners(self, users: Collection[str]) -> tuple[list[str], Owners]:
        """The users and every id that merges lead to from them, and who holds what among those."""
        ids, found, merges = set(users), set(users), list[Merge]()
        while found:
            merges += (onward := [merge async for merge in self._store.merges("visitor", found)])
            found = {merge.user for merge in onward} - ids
            ids |= found
        return list(ids), Owners(self._mirror.erasure_times(ids), merges)


async def _give_way(number: int) -> None:
    """Let requests have a turn now and then."""
    if number % 64 == 63:
        await asyncio.sleep(0)
