"""One Chromium for these tests, closed after them: Playwright keeps an event loop running."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import PATIENCE, require

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture(scope="package")
def browser():
    chromium = require("chromium")
    expect.set_options(timeout=250 * PATIENCE)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=QUIET) as browser,
    ):
        yield browser


@pytest.fixture
def page(browser):
    """A new tab. A script error in it, or anything that its policy blocks, fails the test."""
    with browser.new_context(reduced_motion="reduce") as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        yield page
        assert not faults
