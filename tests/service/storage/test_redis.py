"""How a Redis is set up, and what becomes of it."""

import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from nextpick.errors import NextpickError
from tests.support.processes import RedisServer, eventually, free_ports, nextpick, require
from tests.support.stores import opened
from tests.support.traffic import history, metric

EVENT = [{"user": "ann", "item": "i3"}]


def caveats(url):
    with opened(url) as (run, store):
        return run(store.check_durability())


@pytest.mark.parametrize(
    "setting", [("appendonly", "no"), ("maxmemory-policy", "volatile-lru")], ids=lambda s: s[0]
)
def test_a_redis_that_can_lose_writes_is_refused_with_the_cure(
    setting, serve, models, redis_server
):
    redis_server.client.config_set(*setting)
    done = nextpick("serve", "--port", 0, "--store", redis_server.url, "--models", models)
    assert done.returncode == 1
    assert "--volatile-store" in done.stderr
    serve("--store", redis_server.url, "--volatile-store").json("POST", "/events", EVENT)
    program, *cure = next(shlex.split(x) for x in done.stderr.splitlines() if "CONFIG SET" in x)
    subprocess.run([require(program), *cure], check=True, capture_output=True)
    assert caveats(redis_server.url) == []


def test_every_primary_of_a_cluster_is_checked(servers):
    first, _, last = servers["cluster"]
    assert caveats(first.url) == []
    last.client.config_set("maxmemory-policy", "allkeys-lru")
    try:
        with pytest.raises(NextpickError, match=f"-p {last.port} CONFIG SET maxmemory-policy"):
            caveats(first.url)
    finally:
        last.client.config_set("maxmemory-policy", "noeviction")


def test_a_replica_stands_in_for_the_file_and_a_lax_fsync_is_told_of(redis_server, tmp_path):
    redis_server.client.config_set("appendfsync", "everysec")
    assert "appendfsync always" in caveats(redis_server.url)[0]
    redis_server.client.config_set("appendonly", "no")
    with RedisServer(tmp_path / "replica", "--replicaof", "127.0.0.1", str(redis_server.port)):
        eventually(lambda: redis_server.client.info()["connected_slaves"])
        assert caveats(redis_server.url) == []


def test_a_user_without_dangerous_commands_is_served_but_not_checked(serve, models, redis_server):
    rights = "ACL SETUSER shop on >word ~nextpick:* +@all -@dangerous"
    redis_server.client.execute_command(*rights.split())
    url = redis_server.url.replace("//", "//shop:word@")
    shop = serve("--store", url)
    assert "Could not check" in shop.output()
    shop.click("cookie", "i1")
    shop.json("POST", "/users/ann/merge", {"visitor": "cookie"})
    assert history(shop, "ann") == ["i1"]
    shop.json("DELETE", "/users/ann")
    assert shop.get("/ready")["writable"]
    redis_server.client.execute_command("ACL", "SETUSER", "shop", "+info")
    redis_server.client.config_set("appendonly", "no")
    with pytest.raises(NextpickError, match="no append-only file"):
        caveats(url)


@pytest.mark.parametrize("option", ["ssl", "decode_responses", "ssl_cert_reqs", "family"])
def test_a_url_option_that_cannot_work_is_named(option):
    with pytest.raises(NextpickError, match=f"option '{option}'.*rediss://"):
        caveats(f"redis://127.0.0.1:{free_ports(1)[0]}?{option}=true")


def test_the_usual_url_options_work(redis_server):
    assert caveats(f"{redis_server.url}/2?socket_timeout=3&client_name=shop&protocol=2") == []


def test_writes_resume_after_a_failover_behind_one_address(serve, models, tmp_path):
    """The address is a link to a server's socket. Connections stay where it led before."""
    with ExitStack() as stack:
        sockets = Path(stack.enter_context(TemporaryDirectory()))  # Their paths must be short.
        old, new = (
            stack.enter_context(RedisServer(tmp_path / name, "--unixsocket", f"{sockets}/{name}"))
            for name in ("old", "new")
        )
        (sockets / "redis").symlink_to("old")
        shop = serve("--store", f"unix://{sockets}/redis")
        old.client.replicaof("127.0.0.1", free_ports(1)[0])
        ready = shop.get("/ready")
        assert (ready["writable"], ready["degraded"]) == (False, False)
        assert "READONLY" in ready["problem"]
        assert shop.http.post("/events", json=EVENT).status_code == 503
        assert shop.http.delete("/users/x").status_code == 503
        (sockets / "next").symlink_to("new")
        (sockets / "next").replace(sockets / "redis")
        eventually(lambda: new.client.dbsize())
        eventually(lambda: shop.get("/ready")["writable"])
        shop.json("POST", "/events", EVENT)
        assert new.client.xlen("nextpick:{0}:log") == 1


def test_a_full_redis_shows_before_any_refusal_and_still_erases(serve, models, redis_server):
    shop = serve("--store", redis_server.url)
    shop.click("ann", "i1")
    assert metric(shop, "nextpick_store_writable") == 1
    redis_server.client.config_set("maxmemory", 1)
    assert "OOM" in shop.get("/ready")["problem"]
    assert metric(shop, "nextpick_store_writable") == 0
    shop.json("DELETE", "/users/ann")
    assert redis_server.client.xlen("nextpick:{0}:log") == 0
