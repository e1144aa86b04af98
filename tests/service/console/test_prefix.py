"""The console and /docs, behind a reverse proxy that serves them under a path."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

PREFIX = "/shop/picks"


@pytest.fixture
def proxied(serve, models):
    """The URL of a service with keys. Nothing outside the prefix reaches it."""
    shop = serve(NEXTPICK_API_KEY="ask", NEXTPICK_ADMIN_KEY="rule")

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

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        Thread(target=proxy.serve_forever).start()
        yield f"http://127.0.0.1:{proxy.server_port}{PREFIX}"
        proxy.shutdown()


def test_the_console_works_under_a_prefix(proxied, page):
    page.add_init_script("sessionStorage.setItem('nextpick-key', 'ask')")
    page.goto(proxied + "/")
    expect(page.get_by_text("Clock model 0").first).to_be_visible()


def test_the_admin_key_alone_works_in_the_docs_under_a_prefix(proxied, page):
    page.goto(proxied + "/docs")
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".auth-container input").fill("rule")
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
