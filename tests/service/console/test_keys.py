"""The console and /docs of a service with keys, behind a proxy that serves them under a path."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from tests.service.console.pages import panel, run_curl
from tests.support.processes import Service

PREFIX = "/shop/picks"
KEYS = {"NEXTPICK_API_KEY": "reader-key-0123456789", "NEXTPICK_ADMIN_KEY": "owner-key-0123456789"}


@pytest.fixture(scope="module")
def proxied(planted, tmp_path_factory):
    """The service's URL. Nothing outside the prefix reaches it."""

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(PREFIX + "/"):
                return self.send_error(404)
            headers = {name.lower(): value for name, value in self.headers.items()}
            headers["accept-encoding"] = "identity"  # httpx would unpack the body, but not say so.
            answer = shop.http.get(self.path.removeprefix(PREFIX), headers=headers)
            self.send_response(answer.status_code)
            for header in answer.headers.items():
                self.send_header(*header)
            self.end_headers()
            return self.wfile.write(answer.content)

    with (
        Service(
            "--models", planted, "--store", tmp_path_factory.mktemp("keys") / "store.db", **KEYS
        ) as shop,
        ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy,
    ):
        Thread(target=proxy.serve_forever).start()
        yield f"http://127.0.0.1:{proxy.server_port}{PREFIX}"
        proxy.shutdown()


def test_keys_are_asked_for_and_never_shown(page, proxied):
    def enter(prompt, key):
        expect(page.get_by_role("alert")).to_contain_text(prompt)
        page.get_by_label("Key").fill(key)
        page.keyboard.press("Enter")

    page.goto(f"{proxied}/#/user?id=u1")
    enter("needs a key", "wrong")
    enter("not accepted", KEYS["NEXTPICK_API_KEY"])
    enter("needs the admin key", "mistyped")
    expect(panel(page, "History")).to_contain_text("not accepted")
    page.reload()
    expect(panel(page, "Next picks")).to_contain_text("Personal:")
    enter("needs the admin key", KEYS["NEXTPICK_ADMIN_KEY"])
    expect(panel(page, "History").locator("li")).to_have_count(5)
    assert run_curl(panel(page, "History"), **KEYS)["total"] == 5
    assert run_curl(panel(page, "Next picks"), **KEYS)["source"] == "personal"
    assert "0123456789" not in page.content() + page.url
    page.get_by_role("button", name="Forget key").click()
    expect(page.get_by_role("alert")).to_contain_text("needs a key")


def test_the_admin_key_alone_works_in_the_docs_under_a_prefix(proxied, page):
    page.goto(proxied + "/docs")
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".auth-container input").fill(KEYS["NEXTPICK_ADMIN_KEY"])
    page.locator(".auth-container button.authorize").click()
    page.locator(".auth-container button.btn-done").click()
    for path, user in (("/model", None), ("/users/{user}/history", "u1")):
        route = page.locator(".opblock", has=page.locator(f'[data-path="{path}"]'))
        route.locator(".opblock-summary-control").click()
        route.get_by_role("button", name="Try it out").click()
        if user:
            route.get_by_placeholder("user").fill(user)
        with page.expect_response(f"{proxied}{path.format(user=user)}*") as answer:
            route.get_by_role("button", name="Execute").click()
        assert answer.value.status == 200
