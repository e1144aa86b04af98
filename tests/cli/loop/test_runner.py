"""The loop beside a service that cannot write to the models, as in Compose."""

import asyncio
import os

import pytest

from nextpick_cli.loop.options import RunOptions
from nextpick_cli.loop.runner import looping
from nextpick_service.errors import Refusal
from nextpick_service.shop.shop import Shop
from nextpick_service.storage import open_store
from tests.support.bundles import publish_planted


def test_the_loop_carries_out_a_rollback_for_it(tmp_path, monkeypatch):
    older, _ = (publish_planted(tmp_path / "models", seed=seed) for seed in range(2))
    options = RunOptions(models=tmp_path / "models", store=str(tmp_path / "store.db"))
    access = os.access
    monkeypatch.setattr(os, "access", lambda path, *a: path != options.models and access(path, *a))

    async def roll_back():
        async with (
            open_store(options.store, create=True) as store,
            (shop := Shop(options.serving(), store)).running(),
        ):
            with pytest.raises(Refusal, match="read-only"):
                await shop.training.roll_back(None)
            with looping(options):
                assert await shop.training.roll_back(None) == shop.model_card().version == older
            assert (await shop.training.status()).state == "off"

    asyncio.run(roll_back())
