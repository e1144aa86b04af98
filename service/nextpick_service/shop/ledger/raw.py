"""Keeping raw records for exports, in streams that have a cap of their own."""

from collections.abc import Sequence

from nextpick.data.owners import Owners
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.storage import tail
from nextpick_service.storage.base import Record, Store


async def keep_raw(
    store: Store, mirror: Mirror, stream: str, records: Sequence[Record], cap: int
) -> None:
    """An erasure may have passed while the records were on their way, so it looks again after."""
    if records:
        await store.push(stream, records, cap)
        await mirror.refresh()
        owners = Owners(mirror.erasure_times({record.user for record in records}))
        if erased := {record.user for record in records if tail.is_erased(record, owners)}:
            await tail.purge(store, stream, owners, erased)
