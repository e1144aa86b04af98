"""One served model: loading it, and laying the store's state over it."""

import asyncio
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from nextpick.bundle.format import load_bundle
from nextpick.data.events import is_user
from nextpick.data.feed import Feed
from nextpick.data.items import ItemChange
from nextpick.errors import BundleError
from nextpick.kernels import compile_all
from nextpick.options import ListOptions, RecommendOptions
from nextpick.queries import Personal, Query
from nextpick.ranking.kinds import KINDS
from nextpick.recommender import Recommender
from nextpick_service.runtime.follower import Follower
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.storage.base import Store, StoreError
from nextpick_service.storage.recent import Recent, unpack


class LiveModel:
    """A bundle's recommender, with the store's item changes, erasures and crowd laid over it."""

    def __init__(self, recommender: Recommender, store: Store, mirror: Mirror) -> None:
        self.recommender = recommender
        self.follower = Follower(recommender, store, mirror)
        self.version = recommender.card.version
        self._mirror = mirror
        self._item_edits = 0

    def catch_up(self) -> None:
        """Apply the item changes that have come in since the last call."""
        if self._item_edits != self._mirror.item_edits:
            self._update(self._take_changes(), self._mirror.feed)

    async def catch_up_aside(self) -> None:
        """Do that in a thread, and count the crowd. It is for a model that is not served yet."""
        await asyncio.to_thread(self._update, self._take_changes(), self._mirror.feed)
        with suppress(StoreError):  # A rollback does not wait for a store that is down.
            await self.follower.catch_up()

    def trained_user(self, user: str | None) -> str | None:
        """`user`, unless that names nobody, or the bundle may hold erased events of theirs."""
        if user is None or not is_user(user):
            return None
        erasure = self._mirror.erasures.get(user)
        if erasure and (events := self.recommender.histories.trained_events(user)):
            card = self.recommender.card
            if not erasure.spares(events[0].time, card.created.timestamp(), card.store_revision):
                return None
        return user

    def is_erased(self, user: str) -> bool:
        return user in self._mirror.erasures

    def recent(self, user: str, packed: bytes) -> Recent:
        """A user's recent events, weighed as this model weighs them."""
        erased = self._mirror.erased_until(user) if is_user(user) else math.inf
        return unpack(packed, self.recommender.weights, erased)

    def personal(
        self,
        options: RecommendOptions,
        user: str | None,
        packed: bytes,
        session: Sequence[str] = (),
    ) -> Personal:
        query = Personal(options, self.trained_user(user), session=session)
        if user and packed:
            query.events, query.seen = self.recent(user, packed)
        return query

    def _take_changes(self) -> Iterator[tuple[str, ItemChange]]:
        since, self._item_edits = self._item_edits, self._mirror.item_edits
        return self._mirror.items_since(since)

    def _update(self, edits: Iterable[tuple[str, ItemChange]], feed: Feed) -> None:
        with self.recommender.steady_catalogue() as catalogue:
            catalogue.update(dict(edits), feed)


def load(folder: Path) -> Recommender:
    """Verify a bundle, and have it answer once in each way."""
    compile_all()
    try:
        recommender = Recommender(load_bundle(folder))
        item = recommender.catalogue.id(0)
        recommender.recommend()
        for kind in KINDS:
            recommender.answer([Query(ListOptions(), session=[item], kind=kind, item=item)])
    except BundleError:
        raise
    except Exception as error:
        raise BundleError(
            f"The bundle {folder} cannot answer: {error!r}. Train again, or upgrade nextpick."
        ) from error
    return recommender
