"""Debian's browsers for these tests, closed after them: Playwright keeps an event loop running.

A test runs in Chromium, or in the browser that CONSOLE_BROWSER names. One that is marked
`in_every_browser` runs in each.
"""

import os
from contextlib import ExitStack, contextmanager
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.console.pages import DESKTOP, ODD_ID
from tests.support.bundles import publish_planted
from tests.support.processes import PATIENCE, Service, require

LAUNCH = {
    "chromium": {
        "executable_path": "chromium-headless-shell",
        "args": ["--disable-gpu", "--disable-quic", "--force-prefers-reduced-motion"],
    },
    "firefox": {
        "executable_path": "firefox-esr",
        "channel": "moz-firefox",  # A stock Firefox, driven over WebDriver BiDi.
        "firefox_user_prefs": {"ui.prefersReducedMotion": 1},
    },
}


@pytest.fixture(scope="package")
def launched():
    """Gives a browser by its name, and starts each only once."""
    expect.set_options(timeout=250 * PATIENCE)
    with sync_playwright() as playwright, ExitStack() as browsers:

        @cache
        def launch(name):
            options = LAUNCH[name] | {"executable_path": require(LAUNCH[name]["executable_path"])}
            return browsers.enter_context(playwright[name].launch(**options))

        yield launch


@pytest.fixture
def browser_name():
    return os.environ.get("CONSOLE_BROWSER", "chromium")


@contextmanager
def opened(browser):
    """A new tab, and the script errors and blocks by its policy that it meets."""
    with browser.new_context(timezone_id="Asia/Tokyo", viewport=DESKTOP) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        yield page, faults


@pytest.fixture(scope="package")
def shared_tab(launched):
    with ExitStack() as tabs:
        yield cache(lambda name: tabs.enter_context(opened(launched(name))))


@pytest.fixture
def page(request, launched, shared_tab, browser_name):
    """A blank tab, in which any fault fails the test.

    A new one is slow to open, so the tests of `shop` share one, unless they take over its `clock`.
    """
    with ExitStack() as stack:
        if "shop" in request.fixturenames and "clock" not in request.fixturenames:
            page, faults = shared_tab(browser_name)
            stack.callback(faults.clear)
            stack.callback(page.set_viewport_size, DESKTOP)
            stack.callback(page.goto, "about:blank")
            stack.callback(page.unroute_all, behavior="ignoreErrors")
        else:
            page, faults = stack.enter_context(opened(launched(browser_name)))
        yield page
        assert not faults


@pytest.fixture
def clock(page):
    page.clock.install()
    return page.clock


@pytest.fixture(scope="package")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    publish_planted(folder, item_ids=[*(f"i{k}" for k in range(99)), ODD_ID])
    return folder


@pytest.fixture(scope="package")
def shop(planted, tmp_path_factory):
    """A service that most tests share. It has no placements."""
    folder = tmp_path_factory.mktemp("shop")
    with Service("--models", planted, "--store", folder / "store.db", cwd=folder) as service:
        yield service
