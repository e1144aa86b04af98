"""The browser script, on a shop's pages at a second origin. The manual's steps set the shop up."""

import gzip
import re
import shlex
import socket
import subprocess
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import jwt
import pytest
from playwright.sync_api import expect

from tests.service.console.pages import in_every_browser
from tests.support.processes import Service, environment, eventually, require

MANUAL = (Path(__file__).parents[3] / "docs/pages.md").read_text("utf-8")
START, PLACE, BUY, REPORT = re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)
PLAIN, TEMPLATED = re.findall(r"```html\n(.*?)```", MANUAL, re.DOTALL)
SCRIPT = PLAIN[: PLAIN.index("<nextpick-list")]
KEYS = {"NEXTPICK_API_KEY": "api", "NEXTPICK_ADMIN_KEY": "admin", "NEXTPICK_SIGNING_KEY": "s" * 32}
MARKUP = "Red tent <img src=x onerror=alert(1)>"
FEED = f"""id,title,price,link
tent-red,Red dome tent,100,/tent-red.html
tent-blue,Blue dome tent,1200.5,/tent-blue.html
odd,{MARKUP},5,javascript:alert(1)
kettle,Steel kettle,20,/kettle.html
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "products.csv").write_text(FEED)
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as pages:
        Thread(target=pages.serve_forever, daemon=True).start()
        origin = f"http://localhost:{pages.server_port}"
        command = shlex.split(START.splitlines()[1].replace("https://shop.example", origin))[1:]
        flags = "--port", 0, "--storefront", "--people-per-address", 50
        with Service(*flags, command=command, cwd=folder, **KEYS) as shop:
            shop.http.headers["authorization"] = "Bearer admin"

            def shell(script, **variables):
                curl = f'curl() {{ {require("curl")} --noproxy "*" -s --fail-with-body "$@"; }}\n'
                script = curl + script.replace("localhost:8000", shop.url)
                env = environment(**KEYS, **variables)
                return subprocess.check_output(["sh", "-ec", script], env=env, text=True)

            def publish(name, html):
                html = html.replace("https://recs.shop.example", shop.url)
                (folder / name).write_text(f'<!doctype html><html lang="en">{html}')
                return f"{origin}/{name}"

            shell(PLACE)
            yield SimpleNamespace(shop=shop, shell=shell, publish=publish)
        pages.shutdown()


def visitor(page):
    return {c["name"]: c["value"] for c in page.context.cookies()}.get("nextpick_visitor")


def picks(site, user):
    return {event["item"] for event in site.shop.get(f"/users/{user}/history")["events"]}


@in_every_browser
def test_from_nothing_to_a_measured_list(site, page):
    def totals():
        report = site.shop.get("/placements/product/report")
        return [report[name] for name in ("clicks", "orders", "revenue")]

    site.publish("tent-blue.html", "<h1>Blue</h1>")
    clicks, orders, revenue = totals()
    page.goto(site.publish("tent-red.html", PLAIN))
    card = page.locator("[data-item=tent-blue]")
    expect(card).to_have_text("Blue dome tent€1,200.50")
    card.click()
    expect(page.locator("h1")).to_have_text("Blue")
    eventually(lambda: picks(site, visitor(page)) == {"tent-red", "tent-blue"})
    site.shell(BUY, VISITOR=visitor(page))
    eventually(lambda: totals() == [clicks + 1, orders + 1, revenue + 1200.5])
    assert '"revenue"' in site.shell(REPORT)


def test_a_template_is_filled_with_text_and_a_script_link_stays_dead(site, page):
    with page.expect_request(lambda request: "impression" in (request.post_data or "")) as sent:
        page.goto(site.publish("template.html", SCRIPT + TEMPLATED))
    assert all(e["list_id"] for e in sent.value.post_data_json if e["type"] == "impression")
    expect(page.locator("p[data-item=odd] b")).to_have_text(MARKUP)
    assert page.locator("p[data-item=odd] a").get_attribute("href") is None
    assert page.locator("p[data-item=tent-blue] a").get_attribute("href").endswith("blue.html")


def test_an_id_is_kept_only_with_consent_and_is_merged_at_sign_in(site, page):
    def set_data(name, value):
        page.evaluate("([name, value]) => { nextpick.dataset[name] = value }", [name, value])

    page.goto(site.publish("asking.html", PLAIN.replace("data-consent", "")))
    expect(page.locator(".nextpick-card")).to_have_count(3)
    assert not page.context.cookies()
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0
    set_data("consent", "true")
    first = visitor(page)
    page.goto(
        site.publish(
            "kettle.html", SCRIPT.replace("data-consent", 'data-consent data-item="kettle"')
        )
    )
    eventually(lambda: "kettle" in picks(site, first))

    claims = {"sub": "Zoë/1", "exp": time.time() + 600}
    set_data("token", jwt.encode(claims, jwt.Key.load(KEYS["NEXTPICK_SIGNING_KEY"], "HS256")))
    eventually(lambda: "kettle" in picks(site, "Zoë%2F1") and not visitor(page))
    set_data("token", "")
    assert visitor(page) not in (None, first)
    set_data("consent", "false")
    assert visitor(page) is None


def test_a_page_that_outlives_its_token_goes_on_as_a_visitors(site, page):
    claims = {"sub": "ann", "exp": time.time() + 600}
    token = jwt.encode(claims, jwt.Key.load(KEYS["NEXTPICK_SIGNING_KEY"], "HS256"))
    page.goto(
        site.publish("open.html", PLAIN.replace("data-key", f'data-token="{token}" data-key'))
    )
    eventually(lambda: picks(site, "ann"))
    page.clock.set_fixed_time(claims["exp"] + 1)
    page.locator("nextpick-list").evaluate("list => list.setAttribute('item', 'kettle')")
    eventually(lambda: visitor(page) and "kettle" in picks(site, visitor(page)))
    assert "kettle" not in picks(site, "ann")


def test_the_page_keeps_its_own_list_if_the_service_hangs_or_has_none(site, page):
    html = SCRIPT + '<nextpick-list placement="own"><a data-item="kettle">Ours</a></nextpick-list>'
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        page.goto(
            site.publish("slow.html", html.replace("https://recs.shop.example", address)),
            wait_until="domcontentloaded",
        )
        expect(page.get_by_text("Ours")).to_be_visible()
    with page.expect_console_message(lambda said: "nextpick" in said.text):
        page.goto(url := site.publish("own.html", html))
    expect(page.get_by_text("Ours")).to_be_visible()

    site.shop.json("PUT", "/placements/own", {"kind": "external"})
    with page.expect_request("**/events"):
        page.goto(url)
    page.get_by_text("Ours").click()
    eventually(lambda: site.shop.get("/placements/own/report")["clicks"] == 1)


def test_the_storefront_leads_from_item_to_item(site, page):
    for name, kind in {"home": "trending", "product-page": "similar"}.items():
        site.shop.json("PUT", f"/placements/{name}", {"kind": kind})
    page.goto(f"{site.shop.url}/storefront/")
    page.get_by_text("Red dome tent").click()
    expect(page.locator("h1")).to_have_text("Red dome tent")
    expect(page.locator("[placement=product-page] a").first).to_contain_text("tent")


def test_the_script_is_small(site):
    assert len(gzip.compress(site.shop.http.get("/nextpick.js").content)) < 5000
