"""The console prevents duplicate tasks and accidental approvals, and marks truncated answers."""

import pytest
from playwright.async_api import expect

from app.core.task import TaskResult
from tests.support.endings import set_ending
from tests.support.model import make_call_response


@pytest.mark.parametrize("repeated_input", ["click", "slow double click", "Enter"])
async def test_repeated_input_does_not_approve_the_next_write(
    page, shop_service, shop, model, repeated_input
):
    model.script = [
        *(make_call_response("order_for_shop", item=item) for item in ("tea", "gin")),
        "Done.",
    ]
    task_id = await shop_service.submit_task(solver="dfsdt", writes="ask")
    decisions = []
    page.on("request", lambda request: request.method == "POST" and decisions.append(request))
    await page.clock.install(time=0)
    await page.clock.pause_at(3600)
    await page.goto(f"/#/tasks/{task_id}")
    approve_button = page.get_by_role("button", name="Approve")

    await (approve_button.press("Enter") if repeated_input == "Enter" else approve_button.click())
    await expect(page.locator(".outcome pre")).to_contain_text("item=gin")
    if repeated_input == "Enter":
        await page.keyboard.press("Enter")
    elif repeated_input == "click":
        await approve_button.click(force=True)
    else:
        await page.clock.run_for(1000)
        await approve_button.hover()
        await page.mouse.down(click_count=2)
        await page.mouse.up(click_count=2)
    await page.clock.resume()
    await page.get_by_role("button", name="Refuse").click(timeout=10_000)

    await shop_service.wait_for_task(task_id)
    assert [request.post_data_json["approved"] for request in decisions] == [True, False]
    assert shop.received == [("order", "tea")]


async def test_a_retry_after_a_lost_response_starts_no_second_task(page, service, monkeypatch):
    set_ending(monkeypatch, TaskResult(status="answered", answer="Done."))

    async def drop_response(route):
        await route.fetch()
        await route.abort()

    async def submit_question():
        await page.get_by_label("Question").fill("Order tea.")
        await page.keyboard.press("Enter")

    await page.route("**/solve", drop_response, times=1)
    await page.goto("/")
    await submit_question()
    await expect(page.get_by_text("The service cannot be reached.")).to_be_visible()
    await page.reload()
    await submit_question()
    await expect(page.locator(".outcome.answered")).to_be_visible()
    assert len((await service.get("/tasks")).json()["items"]) == 1

    await submit_question()
    await expect(page.locator("#history a")).to_have_count(2)


@pytest.mark.parametrize(
    ("task_result", "expected_text"),
    [
        (
            TaskResult(status="answered", answer="None.", truncated=True),
            "saw only part of a result",
        ),
        (TaskResult(status="gave_up", error="no", error_code="not_found"), "not found"),
    ],
)
async def test_truncation_and_the_error_code_are_shown(
    page, service, monkeypatch, task_result, expected_text
):
    set_ending(monkeypatch, task_result)
    task = await service.solve()

    await page.goto(f"/#/tasks/{task['id']}")

    await expect(page.get_by_text(expected_text)).to_be_visible()
