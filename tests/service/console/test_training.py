"""The first day, the loop's state and the versions, in the console."""

import re

from playwright.sync_api import expect

from nextpick_service.runtime.loop_state import Round, Running
from nextpick_service.shop.training import TrainingStatus
from tests.service.console.pages import MARKUP, PHONE, button, expect_to_fit, panel, run_curl, visit
from tests.support.bundles import publish_planted


def test_an_empty_shop_is_told_what_to_send_and_a_training_is_started(page, serve):
    shop = serve(command=("run", "--port", "0"))
    page.goto(shop.url)
    first_day = panel(page, "First day")
    expect(first_day).to_contain_text("Send your products")
    products, clicks = first_day.locator(".multiples > div").all()
    assert run_curl(clicks)["accepted"] == 1
    assert run_curl(products)["changed"] == 1
    expect(first_day).to_contain_text("Products: 1 item")
    expect(first_day).to_contain_text("Clicks and orders: 1 of")
    with page.expect_response(lambda answer: answer.request.method == "POST") as started:
        button(page, "Train now").click()
    assert started.value.json()["state"] in ("requested", "running")
    for view in ("results", "placements", "lists", "try", "user", "item", "cart", "model"):
        visit(page, shop, view)
        expect(page).to_have_title(re.compile(view, re.IGNORECASE))
        expect(page.locator("[aria-busy=true], [role=alert]:visible")).to_have_count(0)


def test_progress_and_a_failures_reason_are_shown(page, shop):
    time = "2025-01-31T12:00:00Z"
    begun = {
        "cause": "schedule",
        "started": time,
        "inputs": {"events": 1, "data": "", "settings": ""},
    }
    running = Running(**begun, holder="", stage="train", progress="epoch 3")
    failed = Round(**begun, ended=time, outcome="killed", reason=MARKUP)
    changes = {"state": "running", "running": running, "rounds": [failed]}
    status = TrainingStatus.model_validate(shop.get("/training") | changes)
    page.route("**/training", lambda route: route.fulfill(json=status.model_dump(mode="json")))
    page.set_viewport_size(PHONE)
    visit(page, shop, "training")
    loop = panel(page, "Loop")
    expect(loop.locator("[aria-current=step]")).to_have_text("Train and compare")
    expect(loop).to_contain_text("epoch 3")
    expect(loop.locator(".warning")).to_contain_text(f"killed. The model stays. {MARKUP}")
    expect(loop).to_contain_text("21:00:00 GMT+9")
    expect_to_fit(page)


def test_the_model_view_follows_a_swap_and_a_rollback_undoes_it(page, serve, models):
    shop = serve()
    visit(page, shop, "model")
    expect(page.locator(".intro")).to_contain_text(earlier := shop.get("/model")["version"])
    expect(page.locator(".intro")).to_contain_text(publish_planted(models))
    visit(page, shop, "training")
    expect(page.get_by_role("status")).to_have_text("No training loop is running")
    button(page, "Roll back").click()
    expect(page.get_by_role("row").filter(has_text="Served")).to_contain_text(earlier)
    assert shop.get("/model")["version"] == earlier
