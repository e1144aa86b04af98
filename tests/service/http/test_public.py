"""What the public key can and cannot do."""

import re
import subprocess
import sys
import time
from itertools import count
from pathlib import Path
from uuid import uuid4

import httpx
import jwt
import pytest

from nextpick_service.http.routes import ROUTERS
from nextpick_service.http.routes.public import public
from tests.support.processes import Service, environment, nextpick, require

PAGE = (Path(__file__).parents[3] / "docs/pages.md").read_text("utf-8")
ORIGIN, SECRET = "https://shop.example", "s" * 32
ADDRESSES = (f"203.0.113.{k}" for k in count(1))


@pytest.fixture(scope="module")
def shop(planted, tmp_path_factory):
    flags = ["--public-key", "pk", "--origins", "https://Shop.example:443/,http://localhost:3000"]
    flags += ["--trusted-proxies", "127.0.0.1", "--people-per-address", 2]
    keys = {"NEXTPICK_API_KEY": "api", "NEXTPICK_ADMIN_KEY": "admin"}
    store = tmp_path_factory.mktemp("public") / "store.db"
    files = "--models", planted, "--store", store
    with Service(*files, *flags, NEXTPICK_SIGNING_KEY=SECRET, **keys) as service:
        service.http.headers["authorization"] = "Bearer admin"
        service.json("PUT", "/placements/red", {"options": {"attribute": "colour:red", "n": 3}})
        yield service


@pytest.fixture
def browser(shop):
    """A client with an address of its own, as a trusted proxy on loopback reports it."""
    headers = {"authorization": "Bearer pk", "origin": ORIGIN, "x-forwarded-for": next(ADDRESSES)}
    with httpx.Client(base_url=shop.url, headers=headers, trust_env=False, verify=False) as client:
        yield client


def signed(user, secret=SECRET, **claims):
    claims = {"sub": user, "exp": time.time() + 600} | claims
    claims = {name: value for name, value in claims.items() if value is not None}
    return {"x-user-token": jwt.encode(claims, jwt.Key.load(secret, "HS256"))}


def send(browser, *users, item="i1", headers=None, **fields):
    events = [{"user": str(user), "item": item, **fields} for user in users]
    return browser.post("/events", json=events, headers=headers)


def test_a_list_has_cards_and_no_other_attribute(browser):
    answer = browser.get("/placements/red/items", params={"user": str(uuid4())})
    assert answer.headers["access-control-allow-origin"] == ORIGIN
    assert [set(card) for card in answer.json()["items"]] == [
        {"item", "score", "title", "price"}
    ] * 3


@pytest.mark.parametrize("option", ["attribute=colour:blue", "n=9", "offset=3", "reasons=true"])
def test_there_is_no_way_round_a_placements_options(browser, option):
    assert browser.get(f"/placements/red/items?{option}").status_code == 422
    assert browser.post("/placements/red/items", json=dict([option.split("=")])).status_code == 422


def test_no_other_route_opens(browser):
    twins = {(method, route.path) for method, route in public.operations()}
    for router in ROUTERS:
        for method, route in router.operations():
            if router.access.value != "open" and (method, route.path) not in twins:
                path = re.sub(r"\{\w+}", "i1", route.path)
                assert browser.request(method, path).status_code == 403, (method, path)


@pytest.mark.parametrize(
    "fields", [{"type": "purchase"}, {"type": "cart"}, {"price": 1}, {"value": 5}, {"order": "1"}]
)
def test_it_sends_no_purchase_or_price(browser, fields):
    assert send(browser, uuid4(), **fields).status_code == 422


def test_only_the_allowed_origins_are_answered(browser):
    asking = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "x-user-token",
    }
    assert browser.options("/events", headers=asking).status_code == 200
    assert "access-control-allow-origin" not in browser.options("/model", headers=asking).headers
    for origin in ("https://shop.example.evil.example", "http://shop.example", "null", ""):
        browser.headers["origin"] = origin
        for answer in (send(browser, uuid4()), browser.options("/events", headers=asking)):
            assert answer.status_code in (400, 403)
            assert "access-control-allow-origin" not in answer.headers


@pytest.mark.parametrize("user", ["u1", "a" * 32, "00000000-0000-1000-8000-000000000001"])
def test_a_guessable_id_needs_its_own_token(browser, user):
    for headers, status in (({}, 403), (signed("u2"), 403), (signed(user), 200)):
        assert send(browser, user, headers=headers).status_code == status
        listed = browser.get("/placements/red/items", params={"user": user}, headers=headers)
        assert listed.status_code == status


@pytest.mark.parametrize(
    "headers",
    [
        signed("u1", exp=time.time() - 60),
        signed("u1", exp=None),
        signed("u1", "t" * 32),
        {"x-user-token": jwt.encode({"sub": "u1", "exp": 4e9}, None, "none")},
        {"x-user-token": "u1"},
    ],
    ids=["expired", "endless", "forged", "unsigned", "no token"],
)
def test_a_bad_token_is_refused(browser, headers):
    assert send(browser, "u1", headers=headers).status_code == 401


def test_a_visitor_merges_only_into_the_signed_customer(browser):
    send(browser, visitor := str(uuid4()), item="i7")

    def merge(user, visitor, headers):
        return browser.post(f"/users/{user}/merge", json={"visitor": visitor}, headers=headers)

    assert merge(str(uuid4()), visitor, {}).status_code == 403
    assert merge("u4", visitor, signed("u3")).status_code == 403
    assert merge("u3", "u4", signed("u3")).status_code == 403
    assert merge("u3", visitor, signed("u3")).json() == {"merged": 1}


def test_one_address_cannot_pose_as_a_crowd(browser):
    users = [uuid4() for _ in range(100)]
    assert send(browser, *users).json() == {"accepted": 2, "skipped": 98}
    assert send(browser, users[0]).json()["accepted"] == 1
    assert send(browser, *(uuid4() for _ in range(100))).status_code == 429
    browser.headers["x-forwarded-for"] = f"198.51.100.1, {browser.headers['x-forwarded-for']}"
    assert send(browser, uuid4()).status_code == 429
    browser.headers["x-forwarded-for"] = next(ADDRESSES)
    assert send(browser, uuid4()).json()["accepted"] == 1


def test_it_brings_no_item_into_a_trained_shops_lists(browser):
    assert send(browser, uuid4(), item="Visit evil.example").json()["skipped"] == 1


def test_ids_to_rank_cannot_fill_the_log(shop, browser):
    shop.json("PUT", "/placements/found", {"kind": "rank"})
    for items, status in ((["x"], 200), (["x"], 200), (["x"], 429), (["i1"], 200)):
        assert (
            browser.post("/placements/found/items", json={"items": items * 1000}).status_code
            == status
        )


def test_one_network_cannot_fill_the_log(browser):
    user, statuses = uuid4(), []
    for host in range(13):
        browser.headers["x-forwarded-for"] = f"2001:db8::{host}"
        statuses.append((answer := send(browser, *[user] * 200, type="impression")).status_code)
    assert statuses == [200] * 12 + [429]
    assert answer.headers["retry-after"] == "3600"


@pytest.mark.parametrize(
    ("language", "command"),
    [("python", [sys.executable]), ("js", ["node", "--input-type=module"]), ("php", ["php"])],
)
def test_the_manuals_tokens_are_accepted(browser, language, command):
    [code] = re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)
    command, env = [require(command[0]), *command[1:]], environment(NEXTPICK_SIGNING_KEY=SECRET)
    token = subprocess.check_output(command, input=code, text=True, env=env).strip()
    assert send(browser, "customer-1", headers={"x-user-token": token}).status_code == 200


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--public-key", "pk"], "needs --origins"),
        (["--public-key", "pk", "--origins", "*"], "is no origin"),
        (["--public-key", "pk", "--origins", ORIGIN, "--admin-key", "pk"], "must differ"),
    ],
)
def test_unsafe_settings_are_refused(flags, message, tmp_path):
    assert message in nextpick("serve", *flags, cwd=tmp_path).stderr
