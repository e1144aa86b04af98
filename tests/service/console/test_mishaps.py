"""The console when a hand slips, an answer is lost, or the service is slow or away."""

import signal

from playwright.sync_api import expect

from tests.service.console.pages import (
    PHONE,
    button,
    expect_list,
    in_every_browser,
    panel,
    visit,
)


@in_every_browser
def test_a_double_click_is_one_action(page, shop):
    visit(page, shop, "item", id="i12")
    button(page, "Withdraw").hover()
    page.mouse.down()
    page.mouse.up()
    expect(page.get_by_role("status")).to_have_text("Withdrawn")
    button(page, "Restore").dispatch_event("click", {"detail": 2})
    visit(page, shop, "cart", item=["i1", "i2", "i3"])
    page.locator(".tag").first.dblclick(delay=50)
    expect_list(
        page, "Bought together", shop.json("POST", "/bought-together", {"items": ["i2", "i3"]})
    )
    assert not shop.get("/items/i12")["available"]
    shop.json("PATCH", "/items/i12", {"available": True})


def test_a_withdrawal_whose_answer_is_lost_is_read_afresh(page, shop):
    def lose(route):
        if route.request.method != "PATCH":
            return route.continue_()
        shop.json("PATCH", "/items/i13", {"available": False})
        return route.abort()

    page.route("**/items/i13", lose)
    visit(page, shop, "item", id="i13")
    button(page, "Withdraw").click()
    expect(page.get_by_role("status")).to_have_text("Withdrawn")
    expect(page.get_by_role("alert")).to_contain_text("may or may not")
    shop.json("PATCH", "/items/i13", {"available": True})


def test_a_slow_service_never_shows_one_users_history_under_anothers_id(page, shop):
    visit(page, shop, "user", id="u1")
    expect(panel(page, "History").locator("li")).to_have_count(5)
    page.route("**/model", lambda route: None)
    page.get_by_label("User id").fill("u2")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_have_text("Loading…")


def test_spaces_around_an_id_are_dropped_unless_it_has_them(page, shop):
    shop.click("u1 ", "i1")
    for typed, events in ((" u2\t\u200b", 5), ("u1 ", 1)):
        visit(page, shop, "user", id=typed)
        expect(panel(page, "History").locator("li")).to_have_count(events)
    visit(page, shop, "item", id="i7 ")
    expect(page.locator("h1")).to_have_text("Lamp model 7")


def test_traffic_shows_refusals_from_before_it_was_opened(page, shop):
    for _ in range(3):
        assert shop.http.post("/events", json=[{"user": "u1"}]).status_code == 422
    visit(page, shop, "traffic")
    row = page.get_by_role("row").filter(has_text="POST /events").filter(has_text="422")
    expect(row.get_by_text("3", exact=True)).to_be_visible()
    assert int(page.locator(".figures dt + dd").last.inner_text()) >= 3


def test_figures_are_marked_stale_while_the_service_hangs(page, clock, shop):
    visit(page, shop, "traffic")
    expect(page.locator(".figures")).to_be_visible()
    shop.process.send_signal(signal.SIGSTOP)
    try:
        clock.run_for(4500)
        expect(page.get_by_role("alert")).to_contain_text("Stale")
        button(page, "Try again").press("Enter")
    finally:
        shop.process.send_signal(signal.SIGCONT)
    expect(page.get_by_role("alert")).to_have_count(0)
    assert page.evaluate("document.activeElement.closest('main') !== null")


def test_an_outage_is_waited_out_after_try_again_and_the_focus_stays(page, clock, shop):
    visit(page, shop, "item")
    expect(page.locator(".row").first).to_be_visible()
    page.route("**/model", lambda route: route.abort())
    visit(page, shop, "traffic")
    with page.expect_event("requestfailed"):
        button(page, "Try again").press("Enter")
    expect(button(page, "Try again")).to_be_focused()
    page.unroute("**/model")
    clock.run_for(2000)
    expect(page.locator(".figures")).to_be_visible()


def test_search_page_and_options_survive_going_back(page, shop):
    visit(page, shop, "item")
    page.get_by_role("searchbox").fill("lamp")
    expect(page.locator(".title").filter(has_not_text="Lamp")).to_have_count(0)
    button(page, "Next").click()
    expect(page.locator(".pager")).to_contain_text("16 of")
    page.locator(".row").first.click()
    expect(panel(page, "Similar")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("lamp")
    expect(page.locator(".pager")).to_contain_text("16 of")

    visit(page, shop, "user", id="u4")
    page.get_by_label("Allow repeats").check()
    page.reload()
    expect_list(page, "Next picks", shop.get("/recommend/u4", repeats=True))


def test_reasons_are_whole_and_a_phone_shows_the_list_that_changed(page, shop):
    shop.json("PATCH", "/items", [{"item": f"i{k}", "title": "A long name " * 4} for k in (22, 27)])
    visit(page, shop, "try", item=["i22", "i27"])
    expect(page.locator(".reason").first).to_be_visible()
    assert page.locator(".ranked .detail").evaluate_all(
        "all => all.every(detail => detail.scrollWidth <= detail.clientWidth)"
    )
    page.set_viewport_size(PHONE)
    page.locator(".finder .row").first.click()
    expect(page.locator(".ranked li").nth(1)).to_be_in_viewport()


def test_small_shares_keep_their_digits_and_wide_whiskers_leave_the_scale(page, shop):
    page.goto(shop.url)
    shares = [0, 0.004, 0.00003, 0.052, 0.25, 0.996, 1]
    script = "all => import('/console/drawing/dom.js').then(dom => all.map(dom.percent))"
    assert page.evaluate(script, shares) == ["0%", "0.4%", "0.003%", "5.2%", "25%", "99.6%", "100%"]
    script = "all => import('/console/drawing/charts.js').then(charts => charts.scaleTop(all))"
    assert page.evaluate(script, [{"mean": 0.08, "high": 0.9}, {"mean": 0.04, "high": 0.05}]) == 0.1
