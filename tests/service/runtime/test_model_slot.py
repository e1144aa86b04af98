"""A slot that holds several versions at once."""

import asyncio

import pytest

from nextpick.bundle.repository import ModelRepository
from nextpick.data.items import ItemChange
from nextpick.errors import BundleError
from nextpick_service.runtime.mirror import Mirror
from nextpick_service.runtime.model_slot import ModelSlot
from nextpick_service.storage import open_store
from tests.support.bundles import publish_planted


def best(model):
    return model.recommender.recommend(n=1).items[0]["item"]


async def withdraw(mirror, item):
    await mirror.change_items([(item, ItemChange({"available": False}, replace=False))])


def test_pinned_versions_are_held_beside_the_current_one_and_get_item_changes(tmp_path):
    models = tmp_path / "models"
    old, new = publish_planted(models), publish_planted(models, items=120)

    async def check(store, mirror):
        slot = ModelSlot(models, store, mirror)
        await withdraw(mirror, "i0")
        assert slot.get() is slot.get(new)
        with pytest.raises(BundleError, match="neither served nor pinned"):
            slot.get(old)
        with pytest.raises(BundleError, match="no version"):
            await slot.pin("../elsewhere")

        await slot.pin(old)
        assert (slot.get().version, slot.get(old).version) == (new, old)
        assert best(slot.get()) == best(slot.get(old)) == "i1"
        await withdraw(mirror, "i1")
        assert best(slot.get()) == best(slot.get(old)) == "i2"

        await slot.pin(new)
        pinned = slot.get(old)
        following = asyncio.create_task(slot.follow())
        ModelRepository(models).rollback()
        async with asyncio.timeout(30):
            while slot.get() is not pinned:
                await asyncio.sleep(0.05)
        following.cancel()
        await withdraw(mirror, "i2")
        assert best(slot.get()) == best(slot.get(new)) == "i3"

        slot.unpin(old)
        slot.unpin(new)
        assert slot.get(old) is pinned
        with pytest.raises(BundleError):
            slot.get(new)

    async def run():
        async with open_store(str(tmp_path / "store.db"), create=True) as store:
            await check(store, Mirror(store))

    asyncio.run(run())
