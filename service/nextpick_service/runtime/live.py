"""The model as it is served: a bundle, with the store's item changes and erasures laid over it."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence

import orjson

from nextpick.data.events import Event
from nextpick.data.items import ItemChange
from nextpick.options import RecommendOptions
from nextpick.queries import Personal
from nextpick.recommender import Recommender
from nextpick_service.storage import recent
from nextpick_service.storage.base import PAGE, Change, Store

ITEM, ERASURE = "item:", "erased:"


class Changes:
    """This process's copy of the store's changes. It stays in force when the store is down."""

    def __init__(self, store: Store) -> None:
        self.revision = 0
        self.items: dict[str, ItemChange] = {}
        self.erased: dict[str, float] = {}
        """The time up to which each erased user's events are gone."""
        self.on_items: Callable[[Mapping[str, ItemChange]], None] = lambda items: None
        self._store = store
        self._writing = asyncio.Lock()

    async def refresh(self) -> None:
        while True:
            page = await self._store.changes(self.revision)
            self._apply([change for change in page if change.revision > self.revision])
            if len(page) < PAGE:
                return

    async def change_items(self, edits: Sequence[tuple[str, ItemChange]]) -> None:
        """An edit that does not replace an item adds to the item's earlier change."""

        def values() -> dict[str, bytes]:
            changed: dict[str, ItemChange] = {}
            for item, edit in edits:
                earlier = None if edit.replace else changed.get(item) or self.items.get(item)
                changed[item] = (
                    earlier._replace(fields={**earlier.fields, **edit.fields}) if earlier else edit
                )
            return {ITEM + item: orjson.dumps(tuple(change)) for item, change in changed.items()}

        await self._write(values)

    async def erase(self, user: str, until: float) -> None:
        await self._write(
            lambda: {ERASURE + user: orjson.dumps(max(until, self.erased.get(user, 0)))}
        )

    def erases(self, user: str, when: float) -> bool:
        """Whether an erasure covers a user's event. It covers any whose time is NaN."""
        return user in self.erased and not when > self.erased[user]

    async def _write(self, values: Callable[[], dict[str, bytes]]) -> None:
        """Work `values` out again until no other process has come between."""
        async with self._writing:
            stored = False
            while not stored:
                # From the clock, so that a store which lost its data never reuses a revision.
                first = max(self.revision + 1, time.time_ns() // 1000)
                changes = [Change(first + i, *pair) for i, pair in enumerate(values().items())]
                stored = await self._store.change(self.revision, changes)
                await self.refresh()

    def _apply(self, changes: Sequence[Change]) -> None:
        items = {}
        for revision, key, value in changes:
            self.revision = revision
            if key.startswith(ITEM):
                items[key.removeprefix(ITEM)] = ItemChange(*orjson.loads(value))
            else:
                self.erased[key.removeprefix(ERASURE)] = orjson.loads(value)
        self.items.update(items)
        self.on_items(items)


class LiveModel:
    """Make it before `changes` is first refreshed."""

    def __init__(self, recommender: Recommender, changes: Changes) -> None:
        self.recommender = recommender
        self.changes = changes
        changes.on_items = lambda items: _update(self.recommender, items)

    async def swap(self, recommender: Recommender) -> None:
        """Bring another bundle up to date aside, then serve it."""
        known = dict(self.changes.items)
        await asyncio.to_thread(_update, recommender, known)
        _update(recommender, {k: v for k, v in self.changes.items.items() if known.get(k) is not v})
        self.recommender = recommender

    def trained_user(self, user: str | None) -> str | None:
        """`user`, unless the bundle predates their erasure, or was trained on erased events."""
        if user in self.changes.erased and (events := self.recommender.trained_events(user)):
            times = self.recommender.card.created.timestamp(), events[0].time
            if any(self.changes.erases(user, when) for when in times):
                return None
        return user

    def personal(
        self, options: RecommendOptions, user: str | None, trail: bytes, session: Sequence[str] = ()
    ) -> Personal:
        query = Personal(options, self.trained_user(user), session=session)
        if trail:
            steps, query.seen = recent.unpack(trail)
            query.events = self.events(steps)
        return query

    def events(self, steps: Sequence[recent.Step]) -> list[Event]:
        weight = self.recommender.weights.of
        return [Event(item, when, weight(kind, value)) for when, item, kind, value, _ in steps]


def _update(recommender: Recommender, items: Mapping[str, ItemChange]) -> None:
    """A patch does not bring back an item that a later bundle has dropped."""
    row = recommender.catalogue.row
    if items := {item: edit for item, edit in items.items() if edit.replace or row(item) >= 0}:
        recommender.update_items(items)
