"""A process's copy of the store's changes: the feed, item changes, erasures and any other kind."""

import asyncio
import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice, takewhile
from secrets import token_hex
from typing import Any, cast

import orjson

from nextpick.data.feed import Feed, FeedPage
from nextpick.data.items import Item, ItemChange
from nextpick.data.owners import Erasure
from nextpick_service.storage import changes
from nextpick_service.storage.base import PAGE, PAGE_BYTES, Change, Reply, Store, to_json
from nextpick_service.storage.changes import ARCHIVE, ERASURE, FEED, FEED_PAGE, ITEM, WRITER

type Name = tuple[str, str]
"""A change's kind and key."""

log = logging.getLogger("nextpick")


class Mirror:
    """The copy stays in force while the store is down, and restores a store that lost changes.

    A store has lost some if it no longer has the mark of the last writer that we saw.
    """

    def __init__(self, store: Store) -> None:
        self.known = 0
        """Every erasure up to this revision is in `erasures`."""
        self.erasures: dict[str, Erasure] = {}
        self.item_edits = 0
        """How many changes of items or the feed have come in. A model compares it with its own."""
        self._edited: dict[str, int] = {}
        """The number of each item's latest change, in ascending order."""
        self.feed_pages: dict[str, FeedPage] = {}
        """By slot."""
        self._feed: Feed | None = None
        self._held: dict[Name, Change] = {}
        self._keys: dict[str, set[str]] = defaultdict(set)
        self._values: dict[str, Mapping[str, Any]] = {}
        self._lost: set[Name] = set()
        """What is held, and must be written back."""
        self._latest: Change | None = None
        self._writer = token_hex(2)  # Short, so that the marks of past processes stay few.
        self._store = store
        self._reading, self._writing = asyncio.Lock(), asyncio.Lock()

    @property
    def revision(self) -> int:
        return self._latest.revision if self._latest else 0

    @property
    def feed(self) -> Feed:
        """It is the same object until the feed changes."""
        if self._feed is None:
            pages = sorted(self.feed_pages.values(), key=lambda page: page.number)
            self._feed = Feed(tuple(pages), *self.values(FEED).get("", ()))
        return self._feed

    def values(self, kind: str) -> Mapping[str, Any]:
        """A kind's values by key, but for nulls. It is the same object until one is written."""
        if kind not in self._values:
            found = {key: orjson.loads(self._held[kind, key].value) for key in self._keys[kind]}
            self._values[kind] = {k: found[k] for k in sorted(found) if found[k] is not None}
        return self._values[kind]

    def items_since(self, edits: int) -> Iterator[tuple[str, ItemChange]]:
        """The items that have changed since `item_edits` was `edits`, oldest change first."""
        newer = takewhile(lambda item: self._edited[item] > edits, reversed(self._edited))
        held = [self._held[ITEM, item] for item in newer]
        return ((change.key, changes.item_change(change)) for change in reversed(held))

    def item_change(self, item: str) -> tuple[ItemChange, int]:
        """What the API has changed of an item that it has changed, and when, in microseconds."""
        return changes.item_change(held := self._held[ITEM, item]), changes.made(held)

    def described(self, with_feed: bool = True) -> dict[str, Item]:
        """Every item of the feed and the API."""
        return (self.feed if with_feed else Feed()).described(self.items_since(0))

    def erased_until(self, user: str) -> float:
        """The time of a user's last erasure."""
        return self.erasures[user].times[-1] if user in self.erasures else -math.inf

    def erasure_times(self, users: Iterable[str]) -> dict[str, Sequence[float]]:
        return {user: self.erasures[user].times for user in users if user in self.erasures}

    def archives(self) -> dict[str, int]:
        """The files that events were moved to, and the revision at which that last happened."""
        return dict(self.values(ARCHIVE))

    async def follow(self, reply: Reply) -> None:
        """Refresh, if the store's reply shows that there is need."""
        if reply.revision != self.revision or reply.fence > self.known:
            await self.refresh()
            self.known = max(self.known, reply.fence)

    async def refresh(self) -> None:
        async with self._reading:
            newer = await self._read(self.revision - 1)
            if self._latest and all(change[1:3] != self._latest[1:3] for change in newer):
                newer = await self._read(0)
                log.error(
                    "The store has lost data: it is empty, or an older copy. This worker writes "
                    "back the erasures and item changes that it holds, but not events or merges."
                )
                # Under a new name, so that the other workers still miss the old mark.
                self._latest, self._lost, self._writer = None, set(self._held), token_hex(2)
            for change in newer:
                if change.revision > self.revision:
                    self._apply(change)

    async def restore(self) -> None:
        """Write back what the store has lost. Mark an empty one, so that its loss would show."""

        def lost(_: int) -> dict[Name, bytes]:
            names = list(islice(self._lost, PAGE))
            feed_pages = [name for name in names if name[0] == FEED_PAGE]  # Each is large.
            return {name: self._held[name].value for name in feed_pages[:1] or names}

        while self._lost or not self._latest:
            await self.write(lost)

    async def update[T](self, kind: str, key: str, change: Callable[[Any], T]) -> T:
        """Compare and set: store `change(value)`, and return it. None stands for no value.

        `change` is called again if another process writes first. It may raise, to write nothing.
        """
        await self.refresh()
        written = await self.write(lambda _: {(kind, key): change(self.values(kind).get(key))})
        return cast("T", written[kind, key])

    async def change_items(self, edits: Sequence[tuple[str, ItemChange]]) -> None:
        def values(revision: int) -> dict[Name, Any]:
            held = (self._held.get((ITEM, item)) for item, _ in edits)
            items = {change.key: changes.item_change(change) for change in held if change}
            for item, edit in edits:
                items[item] = changes.edited(items.get(item), edit)
            return {(ITEM, item): (*change, revision) for item, change in items.items()}

        await self.write(values)

    async def erase(self, times: Mapping[str, Collection[float]]) -> None:
        """Add to the times at which users were erased, for all of them or none."""

        def values(_: int) -> dict[Name, Any]:
            earlier = self.erasure_times(times)
            return {(ERASURE, u): sorted({*times[u], *earlier.get(u, ())}) for u in times}

        await self.write(values)

    async def note_archive(self, path: str) -> None:
        await self.write(lambda revision: {(ARCHIVE, path): revision})

    async def _read(self, since: int) -> list[Change]:
        found = page = await self._store.changes(since)
        while len(page) == PAGE or sum(len(c.value) for c in page) >= PAGE_BYTES:
            page = await self._store.changes(page[-1].revision)
            found += page
        return found

    async def write(self, values: Callable[[int], Mapping[Name, Any]]) -> Mapping[Name, Any]:
        """Work `values` out from the first revision, again until no other process comes between."""
        async with self._writing:
            stored = False
            while not stored:
                # From the clock, so that a store which lost its data never reuses a revision.
                first = max(self.revision + 1, time.time_ns() // 1000)
                named = {**values(first), (WRITER, self._writer): None}
                batch = [
                    Change(first + i, *name, value if isinstance(value, bytes) else to_json(value))
                    for i, (name, value) in enumerate(named.items())
                ]
                stored = await self._store.change(self.revision, batch)
                await self.refresh()
            return named

    def _apply(self, change: Change) -> None:
        self._latest, self.known = change, max(self.known, change.revision)
        if change.kind == WRITER:
            return
        held = self._held.get(name := (change.kind, change.key))
        if held and name in self._lost:
            value = changes.reconciled(held, change)
            if value == change.value:
                self._lost.remove(name)
            else:
                change = max(held, change)._replace(value=value)
        self._held[name] = change
        self._keys[change.kind].add(change.key)
        self._values.pop(change.kind, None)
        if change.kind == ERASURE:
            self.erasures[change.key] = changes.erasure(change)
        elif held and held.value == change.value:
            self._held[name] = change._replace(value=held.value)  # A page is read from those bytes.
        elif change.kind in (FEED, FEED_PAGE):
            self._feed, self.item_edits = None, self.item_edits + 1
            if change.kind == FEED_PAGE and change.value:
                self.feed_pages[change.key] = FeedPage(change.value)
            elif change.kind == FEED_PAGE:
                self.feed_pages.pop(change.key, None)
        elif change.kind == ITEM:
            self.item_edits += 1
            self._edited.pop(change.key, None)
            self._edited[change.key] = self.item_edits
