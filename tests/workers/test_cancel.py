import asyncio

from app.storage.tasks import TaskStore
from tests.support.model import make_call_response
from tests.support.servers import wait_until
from tests.support.service import filter_steps, run_gateway
from workers.lease import Lease


async def cancel_task(client, task_id):
    response = await client.post(f"/tasks/{task_id}/cancel")
    assert response.status_code == 200
    return response.json()


async def test_cancelling_stops_a_tool_call_and_keeps_the_steps(shop_service, shop, model):
    model.script = [
        make_call_response("price_for_shop", item="tea"),
        make_call_response("slow_for_shop", item="tea"),
    ]
    task_id = await shop_service.submit_task(solver="dfsdt")
    await wait_until(lambda: len(shop.received) == 2)

    task = await cancel_task(shop_service, task_id)

    await wait_until(lambda: shop.abandoned)
    assert task["status"] == "cancelled"
    assert filter_steps(task, "result")[0]["value"] == {"item": "tea", "price": 3}
    assert task["usage"]["model_calls"] == 2
    assert (
        await shop_service.wait_for_task(task_id)
        == await cancel_task(shop_service, task_id)
        == task
    )


async def test_cancelling_closes_the_model_connection(service, model):
    disconnected = asyncio.Event()

    async def block_forever(_):
        try:
            await asyncio.Event().wait()
        finally:
            disconnected.set()

    model.script = block_forever
    task_id = await service.submit_task()
    await wait_until(lambda: model.requests)

    await cancel_task(service, task_id)

    await wait_until(disconnected.is_set)


async def test_queued_and_orphaned_tasks_are_cancelled_without_a_worker(redis_client, settings):
    async with run_gateway(settings) as client, TaskStore(redis_client, settings) as store:
        queued, orphaned = await client.submit_task(), await client.submit_task()
        await Lease.claim_task(store, orphaned, "a dead worker")

        for task_id in (queued, orphaned):
            assert (await cancel_task(client, task_id))["status"] == "cancelled"
            assert await Lease.claim_task(store, task_id, "a late worker") is None


async def test_cancelling_an_answered_task_changes_nothing(service, model):
    model.script = ["Yes."]
    task = await service.solve(solver="dfsdt")

    assert await cancel_task(service, task["id"]) == task
