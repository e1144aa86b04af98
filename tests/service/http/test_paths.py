"""The fast path and the ordinary one: what they share, and what the fast one refuses."""

import asyncio
import gc
import tracemalloc
from typing import Annotated, TypedDict

import httpx
import pytest
from fastapi import BackgroundTasks, Body, Depends, Header, HTTPException, Query, Request, Response
from fastapi.responses import PlainTextResponse

from nextpick.options import Id
from nextpick_service.http.auth import Access
from nextpick_service.http.limits import MAX_BODY
from nextpick_service.http.router import Router
from nextpick_service.http.routes import ROUTERS
from nextpick_service.http.routes.base import Page, Routes, TheShop
from nextpick_service.settings import Settings
from nextpick_service.telemetry.metrics import exposition


class Said(TypedDict):
    said: list[str | int]


def client_of(routes, **settings):
    router = Router(Settings(**settings), [routes])

    async def app(scope, receive, send):
        await router(scope | {"state": {"shop": "shop"}}, receive, send)

    async def request(method, path, **options):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return await client.request(method, "http://localhost" + path, **options)

    return lambda *args, **options: asyncio.run(request(*args, **options))


@pytest.fixture(params=["fast", "ordinary"])
def routes(request):
    routes = Routes("Test", Access.ADMIN, fast=request.param == "fast")

    @routes.get("/things/{thing}")
    async def read(shop: TheShop, thing: Id, options: Annotated[Page, Query()]) -> Said:
        if thing == "teapot":
            raise HTTPException(418, "Short and stout.", {"x-spout": "1"})
        if thing == "bug":
            raise ZeroDivisionError("secret")
        return {"said": [shop, thing, options.n]}

    @routes.post("/things")
    async def write(shop: TheShop, body: Page) -> Said:
        return {"said": [body.n]}

    return routes


def test_ids_queries_and_bodies_arrive_as_sent(routes):
    call = client_of(routes)
    assert call("GET", "/things/a%2Fb%0A%2541?n=3").json() == {"said": ["shop", "a/b\n%41", 3]}
    for kind in ({}, {"content-type": "application/x-www-form-urlencoded"}):
        assert call("POST", "/things", content='{"n": 4}', headers=kind).json() == {"said": [4]}
    head = call("HEAD", "/things/a")
    assert (head.status_code, head.headers["content-type"]) == (200, "application/json")


def test_every_answer_has_the_request_id_and_every_error_its_detail(routes, caplog):
    call = client_of(routes)
    answers = {
        404: ("GET", "/things/a/b", None),
        405: ("PUT", "/things", None),
        413: ("POST", "/things", b" " * (MAX_BODY + 1)),
        418: ("GET", "/things/teapot", None),
        422: ("POST", "/things", b"{"),
        500: ("GET", "/things/bug", None),
    }
    for status, (method, path, body) in answers.items():
        answer = call(method, path, content=body, headers={"x-request-id": f"r{status}"})
        assert (answer.status_code, answer.headers["x-request-id"]) == (status, f"r{status}")
        assert list(answer.json()) == ["detail"]
        assert "secret" not in answer.text
    assert call("GET", "/things/teapot").headers["x-spout"] == "1"
    (logged,) = caplog.records
    assert (logged.fields["request_id"], logged.exc_info[0]) == ("r500", ZeroDivisionError)


def test_requests_are_counted_by_their_routes_template(routes):
    def counted():
        series = 'nextpick_request_seconds_count{method="GET",route="/things/{thing}",status="418"}'
        lines = exposition().decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(series))

    before = counted()
    client_of(routes)("GET", "/things/teapot")
    assert counted() == before + 1


def test_the_key_is_checked_before_the_body_is_read(routes):
    call = client_of(routes, api_key="ask", admin_key="rule")
    read = []

    async def body():
        read.append(True)
        yield b"{}"

    for key, status in {"wrong": 401, "ask": 403, "rule": 200}.items():
        answer = call("POST", "/things", content=body(), headers={"x-api-key": key})
        assert (answer.status_code, bool(read)) == (status, status == 200)


@pytest.mark.parametrize("start", [b"{", b'{"n": 0}', b" " * 100], ids=["json", "field", "size"])
def test_a_refused_body_is_freed_without_the_collector(routes, start):
    router = Router(Settings(), [routes])
    scope = {"method": "POST", "raw_path": b"/things", "path": "/things", "query_string": b""}
    scope |= {"type": "http", "http_version": "1.1", "headers": [], "state": {"shop": "shop"}}

    async def receive():
        return {"type": "http.request", "body": start + b" " * (MAX_BODY - 50), "more_body": False}

    async def send(message):
        assert message.get("status", 422) in (413, 422)

    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(5):
            asyncio.run(router(dict(scope), receive, send))
        assert tracemalloc.get_traced_memory()[0] < MAX_BODY
    finally:
        tracemalloc.stop()
        gc.enable()


def test_an_ordinary_route_has_all_of_fastapi():
    routes, steps = Routes("Test", Access.API), []

    def session():
        yield "session"
        steps.append("closed")

    @routes.post("/things", status_code=201, response_model=Said)
    def make(
        response: Response,
        later: BackgroundTasks,
        held: Annotated[str, Depends(session)],
        body: Page,
        x_who: Annotated[str, Header()],
        size: int = 1,
    ):
        response.headers["location"] = "here"
        later.add_task(steps.append, "later")
        return {"said": [held, body.n, x_who, size], "private": True}

    answer = client_of(routes)("POST", "/things?size=2", json={"n": 3}, headers={"x-who": "me"})
    assert (answer.status_code, answer.headers["location"]) == (201, "here")
    assert answer.json() == {"said": ["session", 3, "me", 2]}
    assert sorted(steps) == ["closed", "later"]


async def plain(shop: TheShop) -> Said: ...
async def depends(shop: TheShop, who: Annotated[None, Depends(lambda: None)]) -> Said: ...
async def other_shop(shop: Annotated[None, Depends(lambda: None)]) -> Said: ...
async def plain_query(shop: TheShop, n: int = 3) -> Said: ...
async def plain_options(shop: TheShop, options: int) -> Said: ...
async def header(shop: TheShop, accept: Annotated[str, Header()]) -> Said: ...
async def sets_headers(shop: TheShop, response: Response) -> Said: ...
async def reads_request(shop: TheShop, request: Request) -> Said: ...
async def embedded(shop: TheShop, body: Annotated[Page, Body(embed=True)]) -> Said: ...
async def optional(shop: TheShop, body: Page | None = None) -> Said: ...
async def own_response(shop: TheShop) -> Response: ...
async def no_shop() -> Said: ...
def blocking(shop: TheShop) -> Said: ...


@pytest.mark.parametrize(
    ("endpoint", "settings", "named"),
    [
        (plain, {"status_code": 201}, "status_code"),
        (plain, {"response_model": Page}, "response_model"),
        (plain, {"response_model_exclude_none": True}, "response_model_exclude_none"),
        (plain, {"response_class": PlainTextResponse}, "response_class"),
        (plain, {"dependencies": [Depends(lambda: None)]}, "dependencies"),
        (depends, {}, "`who`"),
        (other_shop, {}, "`shop`"),
        (plain_query, {}, "`n`"),
        (plain_options, {}, "`options`"),
        (header, {}, "`accept`"),
        (sets_headers, {}, "`response`"),
        (reads_request, {}, "`request`"),
        (embedded, {}, "`body`"),
        (optional, {}, "`body`"),
        (own_response, {}, "TypedDict"),
        (no_shop, {}, "`shop`"),
        (blocking, {}, "async"),
    ],
)
def test_the_fast_path_refuses_what_it_would_ignore(endpoint, settings, named):
    routes = Routes("Test", Access.API, fast=True)
    routes.post("/fine", summary="Only for the docs", deprecated=True)(plain)
    routes.post("/things", **settings)(endpoint)
    with pytest.raises(TypeError, match=f"would ignore this in /things: .*{named}"):
        Router(Settings(), [routes])


def test_only_lists_and_events_take_the_fast_path():
    fast = [route for router in ROUTERS if router.fast for route in router.routes]
    assert {route.response_model.__name__ for route in fast} == {
        "Listing",
        "Recorded",
        "Receipt",
        "Taken",
    }
