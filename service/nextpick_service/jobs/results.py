"""What placements leave in the store, for other programs: raw records, and the models they name."""

import asyncio

from nextpick_service.runtime.mirror import Mirror
from nextpick_service.storage import open_store
from nextpick_service.storage.outcomes import versions_named


def named_versions(store: str) -> set[str]:
    """The model versions that placements and running experiments need, so must not be pruned."""

    async def run() -> set[str]:
        async with open_store(store) as opened:
            mirror = Mirror(opened)
            await mirror.refresh()
            return versions_named(mirror.values)

    return asyncio.run(run())
