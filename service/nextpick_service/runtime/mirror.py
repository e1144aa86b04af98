"""A process's copy of the store's item changes and erasures."""

import asyncio
import time
from collections.abc import Callable, Sequence
from itertools import takewhile

import orjson

from nextpick.data.items import ItemChange
from nextpick_service.storage.base import PAGE, Change, Store

ITEM, ERASURE = "item:", "erased:"


class Mirror:
    """The copy stays in force while the store is down."""

    def __init__(self, store: Store) -> None:
        self.revision = 0
        self.items: dict[str, ItemChange] = {}
        self.item_edits = 0
        """How many item changes have come in. A model compares it with the number it has had."""
        self.erased: dict[str, float] = {}
        """The time up to which each erased user's events are gone."""
        self._edited: dict[str, int] = {}
        """The number of each item's latest change, in ascending order."""
        self._store = store
        self._writing = asyncio.Lock()

    def items_since(self, edits: int) -> dict[str, ItemChange]:
        """The items that have changed since `item_edits` was `edits`, oldest change first."""
        newer = list(takewhile(lambda item: self._edited[item] > edits, reversed(self._edited)))
        return {item: self.items[item] for item in reversed(newer)}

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
        for revision, key, value in changes:
            self.revision = revision
            if key.startswith(ITEM):
                self._set_item(key.removeprefix(ITEM), ItemChange(*orjson.loads(value)))
            else:
                self.erased[key.removeprefix(ERASURE)] = orjson.loads(value)

    def _set_item(self, item: str, change: ItemChange) -> None:
        self.items[item] = change
        self.item_edits += 1
        self._edited.pop(item, None)
        self._edited[item] = self.item_edits
