from functools import partial

import pytest

from tests.support.model import make_call_response
from tests.support.servers import wait_until
from tests.support.service import filter_steps, run_service

ORDER_SCRIPT = [
    make_call_response("price_for_shop", item="tea"),
    make_call_response("order_for_shop", item="tea"),
    "Done.",
]
REQUEST = {"query": "Order tea.", "solver": "dfsdt", "writes": "ask"}


@pytest.fixture
def settings(settings):
    settings.worker_concurrency = 1
    return settings


async def test_write_waits_for_approval_across_a_restart(shop, model, settings):
    model.script = list(ORDER_SCRIPT)
    async with run_service(settings) as first_service:
        await shop.register_source(first_service)
        response = await first_service.post("/solve", json=REQUEST)
    paused = response.json()
    assert (response.status_code, paused["status"]) == (202, "awaiting_approval")
    preview = filter_steps(paused, "approval")[0]["request"]
    assert (preview["method"], preview["url"]) == ("POST", f"{shop.url}/order?item=tea")
    assert shop.received == [("price", "tea")]

    async with run_service(settings) as second_service:
        await second_service.decide_write(paused["id"], approved=True)
        task = await second_service.wait_for_task(paused["id"])

    assert (task["answer"], task["usage"]["model_calls"]) == ("Done.", 3)
    assert shop.received == [("price", "tea"), ("order", "tea")]
    assert task["unsettled_writes"] == []


async def test_refused_write_is_not_sent_and_the_model_gets_the_reason(shop_service, shop, model):
    model.script = list(ORDER_SCRIPT)
    task_id = (await shop_service.solve(**REQUEST))["id"]

    await shop_service.decide_write(task_id, approved=False, reason="too dear")

    task = await shop_service.wait_for_task(task_id)
    assert (task["status"], task["error_code"]) == ("gave_up", "refused")
    assert shop.received == [("price", "tea")]
    assert "too dear" in str(model.requests[-1]["messages"])


async def test_paused_task_uses_no_worker_slot_and_can_be_cancelled(shop_service, model):
    model.script = list(ORDER_SCRIPT)
    task_id = (await shop_service.solve(**REQUEST))["id"]

    assert (await shop_service.solve(solver="dfsdt"))["status"] == "answered"
    assert (await shop_service.post(f"/tasks/{task_id}/cancel")).json()["status"] == "cancelled"
    late_response = await shop_service.decide_write(task_id, approved=True)
    assert late_response.status_code == 409


async def test_approval_for_a_different_path_is_rejected(shop_service, shop, model):
    model.script = list(ORDER_SCRIPT)
    task_id = (await shop_service.solve(**REQUEST))["id"]

    stale_response = await shop_service.post(
        f"/tasks/{task_id}/approval", json={"approved": True, "path": "x"}
    )

    assert stale_response.status_code == 409
    assert (await shop_service.get_task(task_id))["status"] == "awaiting_approval"


async def test_approval_timeout_ends_the_task(shop_service, model, redis_client):
    model.script = list(ORDER_SCRIPT)
    task_id = (await shop_service.solve(**REQUEST))["id"]

    await redis_client.redis.zadd("toolsolve:open", {task_id: 0})
    task = await shop_service.wait_for_task(task_id)

    assert task["status"] == "exhausted"
    assert "no approval came" in task["error"]


async def test_writes_are_not_offered_by_default(shop_service, shop, model):
    model.script = [make_call_response("order_for_shop", item="tea"), "Could not."]

    task = await shop_service.solve(solver="dfsdt")

    assert "order_for_shop" not in str(model.requests[0])
    assert (filter_steps(task, "result")[0]["outcome"], shop.received) == ("invalid", [])


async def test_approved_write_is_not_sent_after_its_source_is_removed(shop_service, shop, model):
    model.script = list(ORDER_SCRIPT)
    task_id = (await shop_service.solve(**REQUEST))["id"]

    await shop_service.delete("/sources/shop")
    await shop_service.decide_write(task_id, approved=True)
    task = await shop_service.wait_for_task(task_id)

    assert (task["status"], shop.received) == ("gave_up", [("price", "tea")])
    assert "was removed" in filter_steps(task, "result")[-1]["error"]


async def test_each_repeated_write_in_a_chain_is_approved_and_sent(shop_service, shop, model):
    items = ["tea", "jam", "tea"]
    chain = [f'[order_for_shop(item="{item}") = y{index}]' for index, item in enumerate(items, 1)]
    model.script = [" ".join(chain), "Ordered."]
    task_id = (await shop_service.solve(**REQUEST | {"solver": "coa"}))["id"]

    for index in range(1, 4):
        await wait_until(partial(is_awaiting_approval, shop_service, task_id, f"coa/y{index}"))
        await shop_service.decide_write(task_id, approved=True)

    assert (await shop_service.wait_for_task(task_id))["status"] == "answered"
    assert shop.received == [("order", item) for item in items]


async def is_awaiting_approval(service, task_id, path):
    approvals = filter_steps(await service.get_task(task_id), "approval")
    return approvals[-1]["path"] == path
