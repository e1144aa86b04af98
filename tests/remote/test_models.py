"""A models folder in a real S3 server. Each cache folder stands for a machine."""

import pytest
from pydantic import TypeAdapter

from nextpick.bundle.repository import ModelRepository
from nextpick.errors import NextpickError
from nextpick.remote.cache import ModelsFolder
from nextpick.remote.s3 import Bucket
from nextpick_cli.loop.options import RunOptions
from nextpick_cli.main import main
from nextpick_cli.sources import ShopMemory, Training
from tests.support import servers
from tests.support.bundles import planted_bundle
from tests.support.processes import eventually


@pytest.fixture
def prefix(s3, tmp_path):
    return tmp_path.name


@pytest.fixture
def machine(prefix, tmp_path, monkeypatch):
    """A machine's copy, as a command finds it."""

    def opened(name):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / name))
        models = ModelRepository(TypeAdapter(ModelsFolder).validate_python(f"s3://shop/{prefix}/"))
        models.root.mkdir(parents=True, exist_ok=True)
        models.pull(every_version=False, repair=True)
        return models

    return opened


@pytest.fixture
def publish(monkeypatch):
    """These bundles are too small for an index, so no process need look."""
    monkeypatch.setattr("nextpick.bundle.repository._build_indexes", lambda _: None)
    return lambda models: models.publish(planted_bundle())


def stored(s3, prefix):
    listed = s3.list_objects_v2(Bucket="shop", Prefix=f"{prefix}/").get("Contents", [])
    return sorted({entry["Key"].split("/")[1] for entry in listed})


def test_machines_share_versions_rollbacks_pruning_and_sources(
    s3, prefix, machine, publish, capsys
):
    url, first = f"s3://shop/{prefix}", machine("first")
    assert main(["models", "--models", url]) == 1
    assert f"no model in {url}. " in capsys.readouterr().err
    versions = [publish(first), publish(machine("second")), publish(first)]
    ShopMemory(first.root).remember_training(Training(logs=["s3://shop/log/"]), None, fresh=False)
    third = machine("third")
    assert third.all() == [third.current()] == versions[2:]
    assert list(map(str, ShopMemory(third.root).load().training.logs)) == ["s3://shop/log/"]

    assert main(["models", "rollback", "--models", url]) == 0
    assert machine("first").current() == versions[1]
    s3.put_object(Bucket="shop", Key=f"{prefix}/20200101-000000-000000/abandoned.npy", Body=b"1")
    assert main(["models", "prune", "--keep", "0", "--models", url]) == 0
    assert stored(s3, prefix) == [versions[1], "current", "sources.json"]
    assert machine("third").all() == versions[1:2]


def test_an_upload_that_breaks_publishes_nothing(machine, publish, monkeypatch):
    first, upload = machine("first"), Bucket.upload
    version = publish(first)

    def half(bucket, files):
        upload(bucket, dict(list(files.items())[::2]))
        raise NextpickError("The network is gone.")

    monkeypatch.setattr(Bucket, "upload", half)
    with pytest.raises(NextpickError, match="gone"):
        publish(first)
    (other := machine("other")).pull(every_version=True)
    assert first.all() == other.all() == [other.current()] == [version]


def test_a_damaged_version_is_not_copied_and_a_damaged_copy_is_replaced(
    s3, prefix, machine, publish
):
    first = machine("first")
    good, bad = publish(first), publish(first)
    name = next((first.root / good).glob("*.npy")).name
    whole = (first.root / good / name).read_bytes()
    s3.put_object(Bucket="shop", Key=f"{prefix}/{bad}/{name}", Body=whole[:-1])
    other = machine("other")
    assert (other.all(), other.fallbacks()) == ([good], [bad, good])
    other.rollback()
    (other.root / good / name).write_bytes(b"rot")
    assert (machine("other").root / good / name).read_bytes() == whole


def test_a_service_follows_the_bucket_and_outlasts_it(
    seaweedfs, prefix, machine, publish, serve, tmp_path
):
    trainer, url = machine("trainer"), f"s3://shop/{prefix}"
    publish(trainer)
    with servers.Relay(seaweedfs[0]) as relay:
        variables = servers.s3_variables(relay.port) | {"XDG_CACHE_HOME": str(tmp_path / "replica")}
        shop = serve(NEXTPICK_MODELS=url, **variables)
        relay.limit = 0
        version = publish(trainer)
        eventually(lambda: "cannot be refreshed" in shop.output())
        assert shop.items("/recommend/u1")
        restarted = serve("--models", url, **variables)
        assert restarted.items("/recommend/u1")
        assert "warning: going on with this machine's copy" in restarted.output()
        relay.limit = float("inf")
        for service in (shop, restarted):
            eventually(lambda service=service: service.get("/model")["version"] == version)
    assert "hunter2" not in shop.output() + restarted.output()


def test_an_unreachable_bucket_with_no_copy_is_an_error(s3, seaweedfs, monkeypatch, capsys):
    with servers.Relay(seaweedfs[0], limit=0) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{relay.port}")
        assert main(["models", "--models", "s3://shop/unreachable"]) == 1
    assert "Cannot use s3://shop/unreachable" in capsys.readouterr().err


def test_the_loop_keeps_no_archive_in_a_cache(prefix):
    with pytest.raises(ValueError, match="--archive"):
        RunOptions(out=f"s3://shop/{prefix}")
    assert RunOptions(out=f"s3://shop/{prefix}", archive=["kept.parquet"]).models.name.endswith(
        prefix
    )
