"""What is newer than the model: live events, item changes, merges and erasures."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from nextpick.errors import NextpickError
from nextpick_service.storage.base import NO_APPENDS, PATIENT_TIMEOUT, Limits, Store


@asynccontextmanager
async def open_store(
    address: str,
    limits: Limits = NO_APPENDS,
    *,
    create: bool = False,
    timeout: float = PATIENT_TIMEOUT,
) -> AsyncIterator[Store]:
    """Open a store, and bring it up to the current format.

    `address` is a Redis URL or the path of an SQLite file, which only the service creates.
    """
    store: Store
    if "://" in address:
        from nextpick_service.storage.redis.store import RedisStore

        store = await RedisStore.open(address, limits, timeout)
    elif create or Path(address).exists():
        from nextpick_service.storage.sqlite.store import SqliteStore

        store = SqliteStore(Path(address), limits, timeout)
    else:
        raise NextpickError(
            f"There is no store at {address}. Give --store the Redis URL or the SQLite file "
            "that `nextpick serve` uses."
        )
    try:
        yield store
    finally:
        await store.close()
