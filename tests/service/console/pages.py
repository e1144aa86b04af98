"""What the console's tests do with a page."""

import json
import os
import subprocess
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support.processes import require

ODD_ID = 'it\'s a/b?c#d&e=%41 $(echo x) `echo y` \\ "é" [1-2]'
MARKUP = "<img src=nowhere> <b>bold</b> &amp;"
DESKTOP = {"width": 1280, "height": 720}
PHONE = {"width": 360, "height": 740}

in_every_browser = pytest.mark.parametrize("browser_name", ["chromium", "firefox"])


def visit(page, service, view, **params):
    page.goto(f"{service.url}/#/{view}?{urlencode(params, doseq=True)}")


def panel(page, name):
    return page.get_by_role("region", name=name, exact=True)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def expect_list(page, name, answer):
    titles = [pick["title"] for pick in answer["items"]]
    assert titles
    expect(panel(page, name).locator(".title")).to_have_text(titles)


def expect_to_fit(page):
    """Nothing makes the page scroll sideways, once it has loaded."""
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def run_curl(region, **variables):
    require("curl")
    command = region.locator(".command code").text_content()
    env = os.environ | {"no_proxy": "127.0.0.1"} | variables
    return json.loads(subprocess.run(["sh", "-c", command], env=env, capture_output=True).stdout)
