"""Erasing a user, with the visitors whose events had reached them.

One write records every erasure, and from then on all readers leave those events out. The rest only
frees their bytes. The merges go last, so that a retry after a kill finds the same visitors.
"""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from nextpick.data.events import Weights
from nextpick.data.owners import Merge, Owners
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.shop.ledger.accountant import Accountant
from nextpick_service.storage import notes, recent, tail
from nextpick_service.storage.base import (
    INBOX,
    LISTS,
    LOG,
    MERGES,
    NOTES,
    OUTCOMES,
    PAGE,
    TRIMMED,
    Store,
    StoreError,
)


async def erase(
    store: Store, mirror: Mirror, accountant: Accountant, weights: Weights, user: str, time: float
) -> None:
    with suppress(StoreError):  # A store that is full must still erase.
        await accountant.take_in()  # So that the user's last order reaches the totals.
    await mirror.refresh()
    recorded = None
    while True:  # Look again behind the fence, for a merge that came in before it was up.
        ids, merges = await _merges_around(store, user)
        erasures = mirror.erasure_times(ids)
        owners = Owners(erasures | {user: [*erasures.get(user, ()), time]}, merges)
        spent = owners.erased_merges()
        times = defaultdict(set, {user: {time}})
        for merge in spent:
            times[merge.visitor].add(merge.time)
        if times == recorded:
            break
        await mirror.erase(recorded := times)
        await store.fence(mirror.revision)
    await compact_recent(store, mirror, weights, [*times, *(NOTES + name for name in times)])
    await accountant.forget(times)
    for stream in (LOG, TRIMMED, MERGES, INBOX, OUTCOMES, LISTS):
        await tail.purge(store, stream, owners, times)
    await store.drop_merges(spent)


async def compact_recent(
    store: Store, mirror: Mirror, weights: Weights, users: Collection[str]
) -> None:
    """Drop from users' recent events, or notes, all that is erased or too old."""
    left = list(users)
    while left:
        batch, left = left[:PAGE], left[PAGE:]
        for user, old in zip(batch, (await store.exchange(batch)).recent, strict=True):
            new = compacted(user, old, weights, mirror.erased_until(user.removeprefix(NOTES)))
            if new != old and not await store.rewrite(user, old, new):
                left.append(user)


def compacted(name: str, packed: bytes, weights: Weights, erased: float) -> bytes:
    """Recent events or, if `name` says so, notes."""
    if name.startswith(NOTES):
        return notes.compact(packed, erased)
    return recent.compact(packed, weights, erased)


async def _merges_around(store: Store, user: str) -> tuple[set[str], list[Merge]]:
    """The ids from which merges lead to `user`, and every merge of those ids into anyone."""
    ids, found = {user}, {user}
    while found:
        found = {merge.visitor async for merge in store.merges("user", found)} - ids
        ids |= found
    return ids, [merge async for merge in store.merges("visitor", ids)]
