"""Bad input is refused with its reason, and the pages need nothing from elsewhere."""

import re
import shutil
import subprocess
import sys

import pytest

from nextpick_service.http.limits import MAX_BODY
from nextpick_service.http.routes import ROUTERS
from nextpick_service.http.routes.events import MAX_EVENTS
from tests.support.processes import Service
from tests.support.traffic import history


@pytest.fixture(scope="module")
def shop(planted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    models = shutil.copytree(planted, folder / "models", ignore=lambda *_: ["sources.json"])
    with Service("--models", models, cwd=folder) as service:
        yield service


@pytest.mark.parametrize(
    ("line", "body", "field"),
    [
        ("GET /recommend/u1?n=0", None, "n"),
        ("GET /recommend/u1?n=1001", None, "n"),
        ("GET /recommend/u1?n=1&n=2", None, "n"),
        ("GET /recommend/u1?min_price=nan", None, "min_price"),
        ("GET /recommend/u1?categroy=a", None, "categroy"),
        ("GET /recommend/u1?category=%ff", None, "query"),
        ("GET /recommend/%ed%a0%80", None, "user"),
        ("GET /recommend/a%00", None, "user"),
        ("GET /recommend/" + "a" * 257, None, "user"),
        ("POST /recommend?n=5", "{}", "query"),
        ("POST /recommend", "", "body"),
        ("POST /recommend", "[" * 5000, "body"),
        ("POST /recommend", '{"history": "a"}', "history"),
        ("POST /bought-together", "{}", "items"),
        ("POST /events", '{"user": "a", "item": "b"}', "body"),
        ("POST /events", '[{"user": "a"}]', "item"),
        ("POST /events", '[{"user": 1.5, "item": "b"}]', "user"),
        ("POST /events", '[{"user": "\\ud800", "item": "b"}]', "body"),
        ("POST /events", '[{"user": "a\\u0000", "item": "b"}]', "user"),
        ("POST /events", '[{"user": "a", "item": "b", "value": NaN}]', "value"),
        ("POST /events", '[{"user": "a", "item": "b", "time": "soon"}]', "time"),
        ("POST /events", '[{"user": "a", "item": "b", "time": "0001-01-01"}]', "time"),
        ("PUT /items/a", '{"size:eu": "38"}', "body"),
        ("GET /items?n=1&n=2", None, "n"),
        ("GET /items?categroy=a", None, "categroy"),
        ("GET /items?q=%ff", None, "query"),
        ("GET /items/%ed%a0%80", None, "item"),
        ("DELETE /users/a%00", None, "user"),
        ("DELETE /users/" + "a" * 257, None, "user"),
        ("POST /users/a/merge?visitor=b", "{}", "query"),
        ("POST /users/a/merge", "", "body"),
        ("POST /users/a/merge", "[" * 5000, "body"),
        ("POST /users/a/merge", b'{"visitor": "\xff"}', "body"),
        ("POST /users/a/merge", '{"visitor": "a"}', "visitor"),
        ("PUT /items/a", '{"\\ud800": 1}', "body"),
        ("PUT /items/a", '{"item": "b"}', "item"),
        ("PUT /items/a", '{"price": 1e999}', "price"),
        ("PUT /items/a", '{"size": {"eu": 40}}', "size"),
        ("PUT /items/a", '{"size": NaN}', "size"),
        ("PUT /items/a", '{"a": "\\u0000", "a": NaN, "a": 1, "b": "\\u0000"}', "b"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_names_its_field(shop, line, body, field):
    answer = shop.http.request(*line.split(), content=body)
    assert answer.status_code == 422
    assert field in answer.json()["detail"][0]["loc"]
    assert set(answer.json()["detail"][0]) == {"loc", "msg", "type"}


def test_a_refused_batch_stores_nothing(shop):
    event = {"user": "whole", "item": "i0"}
    for events in ([event, {}], [event] * (MAX_EVENTS + 1)):
        assert shop.http.post("/events", json=events).status_code == 422
    assert history(shop, "whole") == []
    assert shop.json("POST", "/events", [event] * MAX_EVENTS)["accepted"] == MAX_EVENTS


def test_an_oversized_body_is_refused_with_or_without_a_length(shop):
    for content in (b" " * (MAX_BODY + 1), iter([b" " * MAX_BODY, b"[]"])):
        assert shop.http.post("/events", content=content).status_code == 413
    assert shop.http.put("/items", content=iter([b" " * MAX_BODY, b"[]"])).status_code == 413


def test_what_does_not_exist(shop):
    for path in ("/items/no", "/items/no/similar", "/items/no/bought-together", "/items/a/b", "/x"):
        assert shop.http.get(path).status_code == 404
    assert shop.http.patch("/items/no", json={}).status_code == 404
    assert shop.http.get("/events").headers["allow"] == "POST"


def test_a_request_id_is_echoed_or_made(shop):
    def request_id(given):
        return shop.http.get("/health", headers={"x-request-id": given}).headers["x-request-id"]

    assert request_id("trace-1") == "trace-1"
    assert len({'a "b"', request_id('a "b"'), request_id('a "b"')}) == 3


def test_the_pages_load_only_their_own_files(shop):
    assert "default-src 'self'" in shop.http.get("/").headers["content-security-policy"]
    assert shop.http.get("/console/index.html").text == shop.http.get("/").text
    assert shop.http.get("/console/%2e%2e/routes.py").status_code == 404
    links = re.findall(r'(?:src|href)="([^"]+)"', shop.http.get("/docs").text)
    assert links
    for link in links:
        assert re.fullmatch(r"\w[\w./-]+", link)
        assert shop.http.get(link).status_code == 200


@pytest.mark.slow
def test_schemathesis_finds_no_fault(shop, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{shop.url}/openapi.json"]
    command += ["--checks", checks, "--phases", "examples,fuzzing", "--seed", "1", "-n", "6"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"Tested: {sum(len(router.routes) for router in ROUTERS)}" in done.stdout
