"""Keys, browsers, secrets, and what stops the service from starting."""

import socket

import pytest

from nextpick_service.http.routes import ROUTERS
from tests.support.processes import RedisServer, nextpick
from tests.support.traffic import wait_for_store

ADMIN_ROUTES = {
    "GET /users/{user}/history",
    "DELETE /users/{user}",
    "PUT /items/{item}",
    "PATCH /items/{item}",
    "PUT /items",
    "PATCH /items",
    "DELETE /items/{item}",
    "POST /placements/preview",
    "GET /placements",
    "GET /placements/{name}",
    "PUT /placements/{name}",
    "DELETE /placements/{name}",
    "GET /placements/{name}/report",
    "GET /results",
    "GET /experiments",
    "GET /experiments/{name}",
    "PUT /experiments/{name}",
    "POST /experiments/{name}/stop",
    "POST /experiments/{name}/adopt",
    "DELETE /experiments/{name}",
    "GET /training",
    "POST /training",
    "GET /models",
    "POST /models/rollback",
}


def test_each_route_needs_its_key(serve, models):
    shop = serve(NEXTPICK_API_KEY="ask", NEXTPICK_ADMIN_KEY="rule")

    def refusals(**headers):
        routes = [(*r.methods, r.path) for router in ROUTERS for r in router.routes]
        answers = {" ".join(route): shop.http.request(*route, headers=headers) for route in routes}
        return {route: a.status_code for route, a in answers.items() if a.status_code in (401, 403)}

    assert set(refusals().values()) == {401}
    assert len(refusals()) == sum(len(router.routes) for router in ROUTERS) - 2
    assert refusals(authorization="Bearer as") == refusals(authorization="Bearer") == refusals()
    assert refusals(authorization="Bearer ask") == dict.fromkeys(ADMIN_ROUTES, 403)
    assert refusals(authorization="Bearer rule") == refusals(**{"x-api-key": "rule"}) == {}
    for path in ("/health", "/ready", "/", "/docs", "/openapi.json"):
        assert shop.http.get(path).status_code == 200


def test_an_api_key_alone_opens_no_administration(serve, models):
    shop = serve(NEXTPICK_API_KEY="ask", NEXTPICK_ADMIN_KEY="")
    assert shop.http.delete("/users/u1", headers={"x-api-key": ""}).status_code == 401
    assert shop.http.delete("/users/u1", headers={"x-api-key": "ask"}).status_code == 403


def test_other_sites_cannot_use_a_keyless_service(serve, models):
    shop = serve()

    def statuses(headers):
        read = shop.http.get("/recommend/u1", headers=headers)
        assert "access-control-allow-origin" not in read.headers
        return {read.status_code, shop.http.post("/events", json=[], headers=headers).status_code}

    assert statuses({"origin": shop.url, "sec-fetch-site": "same-origin"}) == {200}
    for host in ("localhost", "localhost:8000", "[::1]", "[::1]:8000"):
        assert statuses({"host": host}) == {200}
    for headers in (
        {"origin": "https://shop.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"host": "shop.example", "origin": "http://shop.example"},
        {"host": "127.0.0.1.shop.example:8000"},
    ):
        assert statuses(headers) == {403}


def test_a_keyless_service_refuses_what_a_proxy_forwards(serve, models):
    shop = serve()
    names = ["Forwarded", "X-Forwarded-For", "X-Forwarded-Prefix", "X-Real-IP", "Via"]
    for name in [*names, "CF-Connecting-IP", "X-Envoy-Expected-Rq-Timeout-Ms"]:
        for refused in (
            shop.http.delete("/users/u1", headers={name: "x"}),
            shop.http.get("/recommend/u1", headers={name: ""}),
        ):
            assert (refused.status_code, "proxy" in refused.text) == (403, True)
        assert shop.http.get("/ready", headers={name: "x"}).status_code == 200
    assert status_behind_bare_nginx(shop) == 403
    assert shop.get("/users/u1/history")["total"] == 5

    keyed = serve(NEXTPICK_ADMIN_KEY="rule")
    assert status_behind_bare_nginx(keyed, "X-API-Key: rule", "X-Forwarded-For: x") == 200


def status_behind_bare_nginx(shop, *headers):
    port = shop.http.base_url.port
    lines = ["DELETE /users/u1 HTTP/1.0", f"Host: 127.0.0.1:{port}", "Connection: close", *headers]
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall("\r\n".join([*lines, "", ""]).encode())
        return int(client.recv(1000).split()[1])


def test_no_secret_reaches_a_log_or_an_answer(serve, models, tmp_path):
    with RedisServer(tmp_path / "redis", "--requirepass", "secret-1") as redis:
        url = f"redis://:secret-1@127.0.0.1:{redis.port}"
        shop = serve("--access-log", NEXTPICK_STORE=url, NEXTPICK_ADMIN_KEY="secret-2")
        said = [
            nextpick("events", "--store", wrong, cwd=tmp_path).stderr
            for wrong in (url.replace("secret-1", "secret-3"), url.replace("secret-1", "secret/4"))
        ]
        wait_for_store(shop)
    shop.http.headers["authorization"] = "Bearer secret-2"
    refused = shop.http.post("/events", json=[{"user": "secret-5", "item": "i0"}])
    shop.get("/recommend/secret-5")
    assert refused.status_code == 503
    assert refused.headers["x-request-id"] in [line.get("request_id") for line in shop.log()]
    assert all(text.startswith("error:") for text in said)
    assert "secret" not in "".join([shop.output(), refused.text, *said])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--host", "0.0.0.0", "--models", "empty"], "needs a key"),
        (["--api-key", "a", "--admin-key", "a"], "must differ"),
        (["--models", "empty"], "There is no model in empty"),
        (["--store", "redis://127.0.0.1:{deaf}"], "Cannot use Redis at 127.0.0.1"),
        (["--store", "postgres://127.0.0.1:{deaf}"], "not a valid Redis URL"),
        (["--store", "models"], "Cannot use the SQLite store"),
        (["--port", "{busy}"], "Choose another --port"),
    ],
)
def test_a_failed_start_says_why(models, tmp_path, flags, message):
    with socket.create_server(("127.0.0.1", 0)) as busy, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        ports = {"busy": busy.getsockname()[1], "deaf": deaf.getsockname()[1]}
        done = nextpick("serve", "--port", 0, *(f.format(**ports) for f in flags), cwd=tmp_path)
    assert done.returncode == 1
    assert message in done.stderr
    assert done.stderr.count("\n") == 1
