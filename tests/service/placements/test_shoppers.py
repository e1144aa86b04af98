"""Simulated shoppers, as `nextpick shoppers` sends them."""

from nextpick.bundle.repository import ModelRepository
from nextpick_cli.main import main
from tests.support.bundles import planted_bundle
from tests.support.processes import eventually


def test_they_drive_the_demo_and_are_labelled(serve, models, capsys):
    shop = serve()
    command = ["shoppers", "--url", shop.url, "--visits", "40", "--seed", "1"]
    assert main(command) == 1
    assert "real shop" in capsys.readouterr().err
    assert shop.get("/placements") == {"placements": []}

    bundle = planted_bundle()
    bundle.manifest.card.synthetic = True
    version = ModelRepository(models).publish(bundle)
    eventually(lambda: shop.get("/ready")["model"] == version)
    assert main(command) == 0
    assert "On simulated shoppers" in capsys.readouterr().out
    eventually(lambda: shop.get("/placements/home/report")["lists"] == 40)
    assert shop.get("/placements/home/report")["clicks"] > 0
    (experiment,) = shop.get("/experiments")["experiments"]
    assert experiment["simulated"]
    assert shop.get("/results")["simulated"]
