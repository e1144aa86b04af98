"""Placements, experiments and results in the console."""

import pytest
from playwright.sync_api import expect

from tests.service.console.pages import (
    MARKUP,
    PHONE,
    button,
    expect_list,
    expect_to_fit,
    in_every_browser,
    panel,
    visit,
)
from tests.support.processes import Service, eventually


@pytest.fixture(scope="module")
def shop(planted, tmp_path_factory):
    """Its own, since results change the view that the console opens on."""
    store = tmp_path_factory.mktemp("placements") / "store.db"
    with Service("--models", planted, "--store", store) as service:
        yield service


def field(within, name):
    return within.get_by_label(name, exact=True)


@in_every_browser
def test_a_placement_is_made_beside_a_preview_that_records_nothing(page, shop, browser_name):
    visit(page, shop, "placements")
    button(page, "New placement").click()
    field(page, "Name").fill(name := f"{MARKUP} {browser_name}")
    field(page, "Kind").select_option("similar")
    field(panel(page, "Preview"), "Item").fill("i7")
    page.get_by_text("Options", exact=True).click()
    field(page, "Length").fill("3")
    button(page, "Add one").click()
    field(page, "Pins 1: item").fill("i3")
    layout = {"kind": "similar", "options": {"n": 3}, "pins": {"1": "i3"}}
    answer = shop.json("POST", "/placements/preview", {"placement": layout, "item": "i7"})
    expect_list(page, "Preview", answer)
    expect(page.locator(".ranked li").first).to_contain_text("Pinned")

    page.reload()
    expect(field(page, "Length")).to_have_value("3")
    button(page, "Save").click()
    expect(page.get_by_role("status")).to_have_text("Saved, and live")
    expect(page.locator("h1")).to_have_text(name)
    expect(page.locator("main :is(img, b)")).to_have_count(0)
    (saved,) = (one for one in shop.get("/placements")["placements"] if one["name"] == name)
    assert saved.items() >= layout.items()
    assert not any(
        one["lists"] for one in shop.get("/results")["placements"] if one["placement"] == name
    )

    page.on("dialog", lambda dialog: dialog.accept())
    button(page, "Delete").click()
    expect(page.locator("h1")).to_have_text("Placements")
    assert saved not in shop.get("/placements")["placements"]


def test_a_new_placement_replaces_no_other_and_bad_input_is_named(page, shop):
    shop.json("PUT", "/placements/taken", {"kind": "new"})
    visit(page, shop, "placements", new=1)
    field(page, "Name").fill("taken")
    button(page, "Save").click()
    expect(page.get_by_role("status")).to_have_text("Another placement has that name.")
    field(page, "Name").fill("free")
    field(page, "Model").fill("no-such-version")
    button(page, "Save").click()
    expect(page.locator("form").get_by_role("alert")).to_contain_text("model: ")
    assert shop.get("/placements/taken")["kind"] == "new"


def test_an_experiment_sends_only_what_its_arms_change(page, shop):
    shop.json("PUT", "/placements/cart", {"kind": "trending", "options": {"n": 4, "max_price": 9}})
    visit(page, shop, "placements", name="cart")
    button(page, "Start an experiment").click()
    expect(page.locator("h1")).to_have_text("New experiment")
    field(page, "Name").first.fill("no cap")
    page.locator(".arm[open]").get_by_text("Options", exact=True).click()
    field(page.locator(".arm[open]"), "Max price").fill("")
    field(page.locator(".arm[open]"), "Length").fill("12")
    expect(page.locator(".ranked li")).to_have_count(12)
    button(page, "Add an arm").click()
    field(page.locator(".arm[open]"), "Kind").select_option("external")
    expect(panel(page, "Preview")).to_contain_text("Your own list")
    button(page, "Start").click()
    expect(panel(page, "Experiment no cap")).to_contain_text("too little to go on")
    assert [arm["changes"] for arm in shop.get("/experiments/no cap")["arms"]] == [
        {},
        {"options": {"n": 12, "max_price": None}},
        {"kind": "external"},
    ]


@pytest.fixture(scope="module")
def won(shop):
    """The experiment "duel", whose arm "b" makes far more of its users buy."""
    shop.json("PUT", "/placements/home", {"kind": "trending"})
    arms = [{"name": "a", "share": 0.5}, {"name": "b", "share": 0.5, "kind": "new"}]
    shop.json("PUT", "/experiments/duel", {"placement": "home", "arms": arms})
    events = []
    for number in range(200):
        shown = shop.get("/placements/home/items", user=f"s{number}")
        if number % 10 < (9 if shown["arm"] == "b" else 2):
            pick = {"user": f"s{number}", "item": shown["items"][0]["item"]}
            events += [pick | {"type": "click", "list_id": shown["list_id"]}]
            events += [pick | {"type": "purchase", "price": 12.5, "order": f"o{number}"}]
    shop.json("POST", "/events", events)
    orders = len(events) // 2
    eventually(lambda: shop.get("/placements/home/report")["orders"] == orders)
    eventually(
        lambda: sum(arm["orders"] for arm in shop.get("/experiments/duel")["arms"]) == orders
    )
    return shop.get("/experiments/duel")


@in_every_browser
def test_results_come_first_with_revenue_and_intervals_drawn(page, shop, won):
    page.goto(shop.url)
    revenue = shop.get("/placements/home/report")["revenue"]
    expect(page.locator(".figures dt + dd").first).to_have_text(f"{revenue:,.2f}")
    expect(page.get_by_role("img", name="Revenue a day")).to_be_visible()
    expect(page.get_by_text("Attributed is not caused")).to_be_visible()
    expect(page.get_by_text("Simulated")).to_have_count(0)
    duel = panel(page, "Experiment duel")
    expect(duel.locator(".verdict")).to_have_text(won["conclusion"])
    scale, drawn = (duel.locator(part).bounding_box() for part in (".span.better", ".range"))
    zero = float(duel.locator(".lifts").evaluate("node => node.style.getPropertyValue('--zero')"))
    assert drawn["x"] > scale["x"] + zero * scale["width"], "it lies clear of no lift"
    page.set_viewport_size(PHONE)
    expect_to_fit(page)
    assert duel.locator("td").first.bounding_box()["width"] > 40


def test_one_click_adopts_the_winner(page, shop, won):
    visit(page, shop, "results")
    button(page, "Adopt “b”").click()
    expect(panel(page, "Experiment duel")).to_contain_text("Adopted “b”")
    assert shop.get("/placements/home")["kind"] == "new"


def test_simulated_shoppers_are_labelled(page, shop, won):
    def simulated(route):
        answer = shop.http.get(route.request.url).text
        body = answer.replace('"simulated":false', '"simulated":true')
        route.fulfill(body=body, content_type="application/json")

    page.route("**/results?*", simulated)
    page.route("**/experiments", simulated)
    visit(page, shop, "results")
    expect(page.locator(".caution")).to_contain_text("Simulated shoppers")
    expect(panel(page, "Experiment duel")).to_contain_text("Simulated shoppers")
