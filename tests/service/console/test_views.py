"""The console in a real browser, against a real service."""

import re
from urllib.parse import quote

from playwright.sync_api import expect

from tests.service.console.pages import (
    MARKUP,
    ODD_ID,
    PHONE,
    expect_list,
    expect_to_fit,
    in_every_browser,
    panel,
    run_curl,
    visit,
)
from tests.support.processes import eventually, nextpick


def test_a_visitor_changes_the_list_by_keyboard_and_nothing_is_stored(page, shop):
    asked = []
    page.on("request", lambda request: asked.append((request.method, request.url)))
    page.goto(shop.url)
    expect(panel(page, "Next picks")).to_contain_text("Trending:")
    expect(page.get_by_text("Synthetic data")).to_be_hidden()
    page.keyboard.press("Tab")
    page.keyboard.type("lamp 42")
    page.keyboard.press("Enter")
    expect_list(page, "Next picks", shop.json("POST", "/recommend", {"history": ["i42"]}))
    expect(page.locator(".reason")).to_have_text(["Lamp model 42"] * 10)
    expect(page.locator(".threads path")).to_have_count(10)

    first = page.locator(".ranked .row").first
    history = ["i42", page.locator(".ranked li").first.get_attribute("data-item")]
    first.press("Enter")
    expect_list(page, "Next picks", shop.json("POST", "/recommend", {"history": history}))
    expect(first).to_be_focused()
    page.reload()
    expect(page.locator(".tag")).to_have_count(2)
    page.get_by_role("button", name="Start again").press("Enter")
    expect(panel(page, "Next picks")).to_contain_text("Trending:")
    expect(page.locator(".tags")).to_be_focused()

    assert all(url.startswith(shop.url) for _, url in asked)
    assert {url for method, url in asked if method != "GET"} == {f"{shop.url}/recommend"}


def test_the_console_works_behind_a_path_prefix(page, shop):
    home, strays = f"{shop.url}/tools/picks/", []

    def proxy(route):
        if (url := route.request.url).startswith(home):
            route.fulfill(response=route.fetch(url=url.replace(home, f"{shop.url}/")))
        else:
            strays.append(url)
            route.abort()

    page.route("**", proxy)
    page.goto(f"{home}#/item?id=i7")
    expect_list(page, "Similar", shop.get("/items/i7/similar"))
    expect(panel(page, "Similar")).to_contain_text(f"curl '{home}items/i7/similar'")
    for view in ("Try it", "User", "Cart", "Model", "Traffic"):
        page.get_by_role("link", name=view, exact=True).click()
        expect(page.locator("h1")).to_contain_text(view)
        expect(page.locator("[aria-busy=true], [role=alert]:visible")).to_have_count(0)
    assert page.get_by_role("link", name="API").evaluate("link => link.href") == f"{home}docs"
    assert not strays


def test_a_late_answer_does_not_replace_a_newer_one(page, shop):
    held = []
    page.route("**/items?q=clock*", lambda route: held.append(route))
    visit(page, shop, "item")
    with page.expect_request("**/items?q=clock*"):
        page.get_by_role("searchbox").fill("clock")
    page.get_by_role("searchbox").fill("no such thing")
    expect(panel(page, "Catalogue")).to_contain_text("No item matches")
    with page.expect_request_finished():
        held[0].continue_()
    page.wait_for_timeout(100)
    expect(panel(page, "Catalogue")).to_contain_text("No item matches")


def test_a_user_has_history_beside_recommendations(page, shop):
    shop.click("u3", *(f"i{k}" for k in range(7)))
    visit(page, shop, "user")
    page.get_by_label("User id").fill("u3")
    page.keyboard.press("Enter")
    expect_list(page, "Next picks", shop.get("/recommend/u3"))
    expect(panel(page, "History").get_by_text("Live")).to_have_count(7)
    page.get_by_role("button", name="Next").click()
    expect(panel(page, "History").locator("li")).to_have_count(2)
    page.get_by_label("Allow repeats").check()
    expect_list(page, "Next picks", shop.get("/recommend/u3", repeats=True))
    visit(page, shop, "user", id="nobody")
    expect(panel(page, "History")).to_contain_text("No events")


def test_a_history_gives_each_events_type_and_time_zone(page, shop):
    for hour, kind in enumerate(["view", "cart", "purchase"]):
        shop.click("u6", "i9", type=kind, time=f"2025-01-31T0{hour}:00:00Z")
    visit(page, shop, "user", id="u6")
    kinds = ["purchase", "cart", "view", *["weighs as a view"] * 5]
    expect(page.locator(".kind")).to_have_text(kinds)
    expect(page.locator("time").first).to_have_text(re.compile(r"31 Jan 2025.*11:00:00 GMT\+9"))


def test_withdrawn_items_are_counted_and_listed_and_an_id_attribute_hides_no_id(page, shop):
    shop.json("PATCH", "/items/i60", {"available": False, "id": "feed-7"})
    visit(page, shop, "item")
    page.get_by_label("Only withdrawn (1)").check()
    expect(page.locator(".title")).to_have_text(["Clock model 60"])
    page.locator(".row").click()
    expect(page.locator(".facts")).to_contain_text("i60")
    expect(page.locator(".facts")).to_contain_text("feed-7")
    shop.json("PATCH", "/items/i60", {"available": True})


def test_an_item_is_withdrawn_and_restored(page, shop):
    visit(page, shop, "item", id="i11")
    expect_list(page, "Similar", shop.get("/items/i11/similar"))
    expect_list(page, "Bought together", shop.get("/items/i11/bought-together"))
    page.get_by_role("button", name="Withdraw").press("Enter")
    expect(page.get_by_role("status")).to_have_text("Withdrawn")
    assert not shop.get("/items/i11")["available"]
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("On offer")
    assert shop.get("/items/i11")["available"]
    visit(page, shop, "item", id="missing")
    expect(page.get_by_role("alert")).to_contain_text("Not found")


def test_odd_ids_and_titles_stay_text_in_the_page_and_in_curl(page, shop):
    path = f"/items/{quote(ODD_ID, safe='')}"
    shop.json("PATCH", path, {"title": MARKUP, "categories": [MARKUP], "<i>": MARKUP})
    visit(page, shop, "item", id=ODD_ID)
    expect(page.locator("h1")).to_have_text(MARKUP)
    assert run_curl(panel(page, "Similar")) == shop.get(f"{path}/similar")
    expect(page.locator("main :is(img, b, i)")).to_have_count(0)

    visit(page, shop, "cart", item=[ODD_ID, "i3"])
    answer = shop.json("POST", "/bought-together", {"items": [ODD_ID, "i3"], "reasons": True})
    expect_list(page, "Bought together", answer)
    expect(page.locator(".tag span").first).to_have_text(MARKUP)
    assert run_curl(panel(page, "Bought together")) == answer
    expect(page.locator("main :is(img, b, i)")).to_have_count(0)


def test_only_web_addresses_become_images(page, shop):
    shown = ["console/icon.svg", f"{shop.url}/console/icon.svg"]
    images = [*shown, "javascript:void(0)", "data:image/svg+xml,<svg/>", "http://["]
    changes = [
        {"item": f"i{k}", "title": "Pictured", "image": url} for k, url in enumerate(images, 90)
    ]
    shop.json("PATCH", "/items", changes)
    visit(page, shop, "item")
    page.get_by_role("searchbox").fill("pictured")
    expect(page.locator(".title")).to_have_text(["Pictured"] * 5)
    assert [image.get_attribute("src") for image in page.locator("img").all()] == shown
    expect(page.locator("img").first).to_be_visible()


def test_a_model_that_was_not_evaluated_says_so(page, shop):
    visit(page, shop, "model")
    expect(page.get_by_text("Not measured")).to_be_visible()


def test_traffic_counts_lists_and_not_its_own_polling(page, clock, shop):
    clock.pause_at(page.evaluate("Date.now()") / 1000 + 3600)
    visit(page, shop, "traffic")
    expect(page.get_by_text("All quiet")).to_be_visible()
    for user in ["u1", "u2", "u4", "stranger"]:
        shop.get(f"/recommend/{user}")
    clock.run_for(2000)
    figures = page.locator(".figures dt + dd")
    expect(figures.nth(0)).to_have_text("2")
    expect(figures.nth(1)).to_contain_text(" ms")
    expect(figures.nth(2)).to_have_text("25%")
    expect(page.locator("figure")).to_have_count(3)


def test_latency_is_interpolated_within_its_bucket(page, shop):
    series = 'nextpick_request_seconds_bucket{le="%s",method="GET",route="/recommend/{user}"} %s'
    text = "\n".join(series % pair for pair in [(0.001, 25.0), (0.005, 75.0), ("+Inf", 100.0)])
    page.goto(shop.url)
    script = "text => import('/console/metrics.js').then(m => m.measure(m.parse(text)))"
    measures = page.evaluate(script, text)
    assert (measures["median"], measures["slowest"]) == (3, 5)


@in_every_browser
def test_views_fit_a_phone_whatever_the_title(page, shop):
    shop.json("PUT", "/items/" + "x" * 200, {"title": "W" * 500})
    page.set_viewport_size(PHONE)
    views = {
        "lists": "Lists",
        "try": "Try",
        "user": "User",
        "item": "WW",
        "cart": "Cart",
        "traffic": "Traffic",
    }
    for view, heading in views.items():
        visit(page, shop, view, id="x" * 200, item="x" * 200)
        expect(page.locator("h1")).to_contain_text(heading)
        expect_to_fit(page)


def test_a_full_log_shows_above_every_view_until_there_is_room(
    page, clock, serve, models, tmp_path
):
    service = serve("--models", models, "--max-log-events", 2)
    banner = page.get_by_role("alert").filter(has_text="Events are being refused")
    visit(page, service, "try")
    expect(panel(page, "Next picks")).to_contain_text("Trending:")
    expect(banner).to_be_hidden()

    service.click("u1", "i1", "i2")
    eventually(lambda: not service.get("/ready")["writable"])
    clock.run_for(10_000)
    expect(banner).to_contain_text("The event log is full.")
    page.goto("about:blank")
    visit(page, service, "model")
    expect(banner).to_contain_text("The event log is full.")

    assert not nextpick("events", "old.csv", "--trim", "--models", models, cwd=tmp_path).returncode
    eventually(lambda: service.get("/ready")["writable"])
    clock.run_for(10_000)
    expect(banner).to_be_hidden()


def test_the_crowd_a_lost_store_and_a_lost_service_are_put_in_words(
    page, serve, models, redis_server
):
    service = serve("--models", models, "--store", redis_server.url)
    pairs = [{"user": f"v{k}", "item": item} for k in range(30) for item in ("i7", "i98")]
    service.json("POST", "/events", pairs + [{"user": f"w{k}", "item": "i96"} for k in range(900)])
    service.click("ann", "i7")
    eventually(lambda: "i96" in service.items("/recommend/ann"))
    visit(page, service, "user", id="ann")
    expect(page.locator("[data-item=i98] .reason").first).to_have_text("often follows Lamp model 7")
    expect(page.locator("[data-item=i96] .reason").first).to_have_text("rising now")

    redis_server.kill()
    eventually(lambda: service.get("/ready")["degraded"])
    visit(page, service, "try")
    expect(panel(page, "Next picks").get_by_role("alert")).to_contain_text("The store is down")
    service.process.terminate()
    service.process.wait()
    page.get_by_label("Allow repeats").check()
    expect(panel(page, "Next picks")).to_contain_text("The service does not answer")
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
