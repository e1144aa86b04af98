"""The store for programs other than the service, so that their lists are those it would give."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from itertools import batched

from nextpick.options import RecommendOptions
from nextpick.queries import Personal
from nextpick.recommender import Recommender
from nextpick_service.runtime.live_model import LiveModel
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.storage import open_store
from nextpick_service.storage.base import PAGE, Store


def catch_up(store: str, recommender: Recommender) -> None:
    """Give the recommender the shop's item changes, and its crowd."""
    with _live(store, recommender):
        pass


def personal_queries(
    store: str, recommender: Recommender, options: RecommendOptions, named: Sequence[str] = ()
) -> Iterator[tuple[list[str], list[Personal]]]:
    """Batches of users and their queries: the `named` ones, or else all that are known.

    It catches up first. An erased user is left out unless they have been back since.
    """
    with _live(store, recommender) as (runner, opened, model):
        active = runner.run(opened.users())
        others = (user for user in active if recommender.users.find(user) < 0)
        users = named or [*recommender.users, *sorted(others)]
        for batch in batched(users, PAGE):
            wanted = [user for user in batch if user in active]
            recent = dict(zip(wanted, runner.run(opened.exchange(wanted)).recent, strict=True))
            queries = {user: model.personal(options, user, recent.get(user, b"")) for user in batch}
            listed = {
                user: query
                for user, query in queries.items()
                if query.events
                or (query.user and recommender.users.find(user) >= 0)
                or (named and not model.is_erased(user))
            }
            if listed:
                yield list(listed), list(listed.values())


@contextmanager
def _live(
    address: str, recommender: Recommender
) -> Iterator[tuple[asyncio.Runner, Store, LiveModel]]:
    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        store = runner.run(stack.enter_async_context(open_store(address)))
        try:
            mirror = Mirror(store)
            runner.run(mirror.refresh())
            model = LiveModel(recommender, store, mirror)
            model.catch_up()
            runner.run(model.follower.catch_up())
            yield runner, store, model
        finally:
            runner.run(stack.aclose())
