"""The Lists view, which is made from the service's table of kinds."""

from playwright.sync_api import expect

from nextpick.ranking.kinds import KINDS
from tests.service.console.pages import expect_list, panel, run_curl, visit


def test_every_route_of_every_kind_answers_and_has_every_option(page, shop):
    shop.click("u7", "i2", "i17", type="purchase")
    for name, kind in KINDS.items():
        title = name.replace("-", " ").capitalize()
        for route in kind.routes:
            visit(page, shop, "lists", kind=name, method=route.split()[0], user="u7", n=2)
            expect(page.get_by_label(route, exact=True)).to_be_checked()
            expect_list(page, title, run_curl(panel(page, title)))
            expect(page.locator("h3 + .form .field")).to_have_count(len(kind.options.model_fields))
    expect(page.get_by_role("radiogroup", name="Kind").locator("input")).to_have_count(len(KINDS))


def test_options_shape_the_list_and_stay_in_the_address(page, shop):
    visit(page, shop, "lists")
    expect(panel(page, "Personal")).to_contain_text("Enter the user")
    page.get_by_label("Trending", exact=True).click()
    expect(panel(page, "Trending")).to_contain_text("What is popular now.")
    expect(page.get_by_label("Trending", exact=True).first).to_be_focused()
    page.get_by_label("Category 1", exact=True).fill("lamp")
    page.get_by_label("Category 2", exact=True).fill("clock")
    page.get_by_label("Max price").fill("0")
    answer = shop.get("/trending", category=["lamp", "clock"], max_price=0)
    expect_list(page, "Trending", answer)
    page.reload()
    expect_list(page, "Trending", answer)
    page.get_by_label("Attribute 1").fill("colur:red")
    expect(page.get_by_role("alert")).to_contain_text("colour")
