"""The ledger on every store: rival accountants, whose writes fail, against a plain recount."""

import asyncio
from collections import Counter
from contextlib import suppress
from random import Random

from nextpick.data.owners import Merge
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.shop.ledger import sheets
from nextpick_service.shop.ledger.accountant import Accountant
from nextpick_service.shop.ledger.sheets import DAY, UNIT
from nextpick_service.storage.base import INBOX, OUTCOME, Append, Entry, Record, StoreError, to_json
from nextpick_service.storage.outcomes import Outcome
from tests.support.stores import opened, whole_log

PLACEMENTS = ["0000000a", "0000000b"]
SIGN_IN = 15 * DAY


class Unreliable:
    """A store some of whose writes fail, before or after they are made."""

    def __init__(self, store, random):
        self._store, self._random = store, random

    def __getattr__(self, name):
        method = getattr(self._store, name)

        async def write(*args):
            await self._stumble()
            result = await method(*args)
            await self._stumble()
            return result

        return write if name in ("post", "push", "drop") else method

    async def _stumble(self):
        await asyncio.sleep(0)
        if self._random.random() < 0.1:
            raise StoreError


def shopping(random):
    """Outcomes of visitors `v0`... and of their accounts `u0`..., each with its id."""
    for number in range(1500):
        user, time = random.choice("uv") + str(random.randrange(12)), random.uniform(0, 30 * DAY)
        outcome = Outcome("click", time, str(number), f"i{random.randrange(20)}")
        if random.random() < 0.7:
            yield user, outcome._replace(list_id=random.choice(PLACEMENTS))
        else:
            yield user, outcome._replace(kind="purchase", quantity=2, price=random.randrange(99))


def recount(outcomes):
    def owner(user, time):
        return f"u{user[1:]}" if time <= SIGN_IN else user

    totals, clicks = Counter(), {}
    for user, outcome in sorted(outcomes, key=lambda pair: pair[1].time):
        key, day = (owner(user, outcome.time), outcome.item), int(outcome.time // DAY)
        if outcome.kind == "click":
            clicks[key] = outcome
            totals[outcome.list_id, day, "clicks"] += 1
        elif key in clicks and outcome.time - clicks[key].time <= 7 * DAY:
            totals[clicks[key].list_id, day, "orders"] += 1
            totals[clicks[key].list_id, day, "revenue"] += 2 * outcome.price * UNIT
    return +totals


def test_totals_are_exact_under_repeats_late_events_merges_and_failures(address):
    random = Random(1)
    outcomes = list(shopping(random))
    steps = [*outcomes, *random.sample(outcomes, 300), *[(f"v{k}", None) for k in range(12)]]
    random.shuffle(steps)

    async def take_in(store):
        with suppress(StoreError):  # Each is new, as after a restart.
            await Accountant(Unreliable(store, random), Mirror(store), 100).take_in()

    async def play(store):
        for start in range(0, len(steps), 60):
            some = steps[start : start + 60]
            await store.exchange(
                [], [Append(u, b"", b"", "", to_json(tuple(o))) for u, o in some if o]
            )
            for visitor in [user for user, outcome in some if not outcome]:
                await store.add_merge(Merge(f"u{visitor[1:]}", visitor, SIGN_IN), 0)
                await store.push(INBOX, [Record(OUTCOME, visitor, b'["sign-in",0]')], 10**6)
            await asyncio.gather(take_in(store), take_in(store))
        while await whole_log(store, INBOX):
            await take_in(store)
        days = [(placement, day) for placement in PLACEMENTS for day in range(30)]
        found = await sheets.read(store, [sheets.of_day(*day) for day in days])
        return {
            (*day, k): n for day, sheet in zip(days, found, strict=True) for k, n in sheet.items()
        }

    with opened(address) as (run, store):
        assert run(play(store)) == recount(outcomes)


def test_a_posting_is_stored_whole_or_not_at_all(address):
    with opened(address) as (run, store):
        assert run(store.post([Entry("head", b"1", 60), Entry('é"{x}', b"\xff", 60)], b""))
        assert not run(store.post([Entry("head", b"2", 60), Entry("b", b"2", 60)], b""))
        assert run(store.ledger(["b", 'é"{x}', "head"])) == [b"", b"\xff", b"1"]
        assert run(store.post([Entry("head", b"2", 60), Entry('é"{x}', b"", 60)], b"1"))
        assert run(store.ledger(['é"{x}', "head"])) == [b"", b"2"]
