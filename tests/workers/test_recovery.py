"""After any crash, a task ends exactly once and repeats no recorded step."""

import asyncio
import json

import pytest
from aiohttp import web

from app.core.events import Usage
from app.storage.tasks import TaskStore
from tests.support.model import ScriptedResponse, make_call_response, make_program_response
from tests.support.servers import RedisServer, wait_until
from tests.support.service import (
    expire_lease,
    filter_steps,
    run_gateway,
    run_service,
    run_worker_in_background,
)
from workers.exceptions import LeaseLostError
from workers.lease import Lease

TURNS = [
    ScriptedResponse(
        calls=[("price_for_shop", {"item": "tea"}), ("stock_for_shop", {"item": "tea"})]
    ),
    make_call_response("order_for_shop", item="tea"),
    "Ordered.",
]
CHAIN = (
    '[price_for_shop(item="tea") = y1] [stock_for_shop(item="milk") = y2] '
    "[y1.price + y2.stock = y3] The answer is y3."
)
PROGRAM = make_program_response(
    'answer = price_for_shop(item="tea")["price"] + stock_for_shop(item="milk")["stock"]'
)


def get_next_turn(request):
    if "may have been applied" in json.dumps(request["messages"]):
        return "It may have been ordered."
    return TURNS[sum(message["role"] == "assistant" for message in request["messages"])]


class CrashInjector:
    """Simulates a worker crash just before or just after one of a task's journal appends."""

    def __init__(self, monkeypatch, redis_client, settings):
        self.append_number = self.is_after_append = None
        append = Lease._append_lines

        async def append_or_crash(lease, *arguments, **options):
            if lease.is_recovered:
                return await append(lease, *arguments, **options)
            self.append_count += 1
            if self.append_count != self.append_number:
                return await append(lease, *arguments, **options)
            if self.is_after_append:
                await append(lease, *arguments, **options)
            self.recorded = [
                json.loads(entry.json) for entry in await lease._store.list_entries(lease.task_id)
            ]
            await expire_lease(redis_client, settings, lease.task_id)
            raise LeaseLostError

        monkeypatch.setattr(Lease, "_append_lines", append_or_crash)

    def iter_crash_points(self):
        for self.append_number in range(1, 100):
            for self.is_after_append in (False, True):
                self.append_count, self.recorded = 0, None
                yield
                if self.recorded is None:
                    return


@pytest.mark.parametrize(
    ("solver", "script", "model_calls"),
    [("dfsdt", get_next_turn, 3), ("coa", lambda _: CHAIN, 1), ("auto", lambda _: PROGRAM, 1)],
)
async def test_crash_at_any_journal_append_repeats_no_recorded_step(
    shop_service, shop, model, redis_client, settings, monkeypatch, solver, script, model_calls
):
    crash = CrashInjector(monkeypatch, redis_client, settings)
    model.script = script
    for _ in crash.iter_crash_points():
        shop.received.clear()
        model.requests.clear()

        task = await shop_service.solve(solver=solver, writes="allow")

        assert (task["status"], task["usage"]["model_calls"]) == ("answered", model_calls)
        assert len(model.requests) <= model_calls + 1
        step_keys = [(step["type"], step["path"]) for step in task["steps"]]
        assert len(step_keys) == len(set(step_keys))
        assert shop.received.count(("order", "tea")) <= 1
        recorded = [entry for entry in crash.recorded or () if "type" in entry]
        for result in filter_steps({"steps": recorded}, "result"):
            sent = (result["tool"].removesuffix("_for_shop"), result["arguments"]["item"])
            assert shop.received.count(sent) == 1
        if len(filter_steps({"steps": recorded}, "thought")) == model_calls:
            assert len(model.requests) == model_calls
    assert crash.append_number > 3


async def test_write_interrupted_by_a_crash_is_reported_and_not_resent(
    shop_service, shop, model, redis_client, settings
):
    model.script, shop.blocked_operations = get_next_turn, {"order"}
    task_id = await shop_service.submit_task(solver="dfsdt", writes="allow")
    await wait_until(lambda: ("order", "tea") in shop.received)

    await expire_lease(redis_client, settings, task_id)

    task = await shop_service.wait_for_task(task_id)
    assert shop.received.count(("order", "tea")) == 1
    assert filter_steps(task, "result")[-1]["outcome"] == "unknown"
    assert [write["tool"] for write in task["unsettled_writes"]] == ["order_for_shop"]


async def test_worker_that_lost_its_lease_cannot_append(redis_client, settings):
    async with run_gateway(settings) as client, TaskStore(redis_client, settings) as store:
        task_id = await client.submit_task()
        stale_lease = await Lease.claim_task(store, task_id, "first")
        assert await Lease.claim_task(store, task_id, "duplicate delivery") is None
        await expire_lease(redis_client, settings, task_id)
        assert await Lease.claim_task(store, task_id, "second")

        with pytest.raises(LeaseLostError):
            await stale_lease.append_events([], Usage())


async def test_task_fails_after_repeated_worker_crashes(redis_client, settings):
    async with run_gateway(settings) as client, TaskStore(redis_client, settings) as store:
        task_id = await client.submit_task()
        while await Lease.claim_task(store, task_id, "crashing worker"):
            await expire_lease(redis_client, settings, task_id)

        task = await client.get_task(task_id)

    assert task["status"] == "failed"
    assert "5 workers in a row died" in task["error"]


async def test_a_call_longer_than_the_lease_is_not_run_again(
    shop_service, shop, model, redis_client
):
    model.script = [make_call_response("slow_for_shop", item="tea"), "Done."]
    task_id = await shop_service.submit_task(solver="dfsdt")
    await wait_until(lambda: shop.received)
    deadline = await redis_client.redis.zscore("toolsolve:open", task_id)

    async def is_renewed():
        return await redis_client.redis.zscore("toolsolve:open", task_id) > deadline

    await wait_until(is_renewed)
    shop.response_gate.set()

    assert (await shop_service.wait_for_task(task_id))["answer"] == "Done."
    assert len(shop.received) == 1


async def test_lost_delivery_is_enqueued_again(redis_client, model, settings):
    model.script = ["Found."]
    async with run_gateway(settings) as client:
        task_id = await client.submit_task(solver="dfsdt")
        await redis_client.redis.delete(*await redis_client.redis.keys("toolsolve:queue:*"))
        await expire_lease(redis_client, settings, task_id)

        async with run_worker_in_background(settings):
            assert (await client.wait_for_task(task_id))["answer"] == "Found."


async def test_draining_worker_requeues_its_tasks(shop, model, settings):
    model.script = [
        make_call_response("price_for_shop", item="a"),
        make_call_response("slow_for_shop", item="a"),
        "Done.",
    ]
    async with run_gateway(settings) as client:
        await shop.register_source(client)
        async with run_worker_in_background(settings):
            task_id = await client.submit_task(solver="dfsdt")
            await wait_until(lambda: len(shop.received) == 2)
        assert (await client.get_task(task_id))["status"] == "queued"

        shop.response_gate.set()
        async with run_worker_in_background(settings):
            task = await client.wait_for_task(task_id)

    assert (task["answer"], len(model.requests)) == ("Done.", 3)
    assert [operation for operation, _ in shop.received] == ["price", "slow", "slow"]


async def test_draining_worker_finishes_its_write_and_starts_no_other(shop, model, settings):
    async def unblock_after_delay():
        await asyncio.sleep(5 * settings.drain_s)
        shop.response_gate.set()

    orders = [("order_for_shop", {"item": item}) for item in ("tea", "milk")]
    model.script, shop.blocked_operations = [ScriptedResponse(calls=orders)], {"order"}
    async with run_gateway(settings) as client:
        await shop.register_source(client)
        async with run_worker_in_background(settings):
            task_id = await client.submit_task(solver="dfsdt", writes="allow")
            await wait_until(lambda: shop.received)
            unblock_job = asyncio.create_task(unblock_after_delay())
        await unblock_job
        task = await client.get_task(task_id)

    assert (task["status"], task["unsettled_writes"]) == ("queued", [])
    assert shop.received == [("order", "tea")]


async def test_stopping_gateway_ends_pending_requests(settings):
    async with run_gateway(settings) as client:
        blocked = asyncio.create_task(client.post("/solve", json={"query": "x"}))
        streaming = asyncio.create_task(client.list_events(await client.submit_task()))
        await asyncio.wait([blocked, streaming], timeout=0.3)

        client.stop.set()

        assert (await blocked).status_code == 202
        assert [event.name for event in await streaming] == ["task"]


async def test_running_task_survives_a_redis_restart(shop, model, settings):
    model.script = [make_call_response("slow_for_shop", item="tea"), "Done."]
    with RedisServer("--appendonly", "yes") as redis:
        settings.redis_url = redis.url
        async with run_service(settings) as client:
            await shop.register_source(client)
            solve_job = asyncio.create_task(client.solve(solver="dfsdt"))
            await wait_until(lambda: shop.received)

            redis.kill()
            shop.response_gate.set()
            outage_responses = [
                await client.get("/readyz"),
                await client.post("/solve", json={"query": "x"}),
            ]
            redis.start()

            assert (await solve_job)["answer"] == "Done."
    assert len(shop.received) == 1
    for response in outage_responses:
        assert response.status_code == 503
        assert "Redis" in response.json()["detail"]


async def test_task_survives_a_model_restart(service, model):
    model.script = [web.Response(status=503), web.Response(status=503), "Back."]

    assert (await service.solve(solver="dfsdt"))["answer"] == "Back."


async def test_readiness_check_names_the_missing_dependency(settings, servers):
    async def get_readiness_detail():
        return (await client.get("/readyz")).json()["detail"]

    async def reports_model_error():
        return "model server" in await get_readiness_detail()

    settings.model_url = await servers.start([])
    async with run_gateway(settings) as client:
        assert await get_readiness_detail() == "no worker is running"
        async with run_worker_in_background(settings):
            await wait_until(reports_model_error)


async def test_nearly_full_redis_rejects_new_tasks_and_finishes_running_ones(shop, model, settings):
    async def is_rejected():
        headers = {"Prefer": "respond-async"}
        response = await client.post("/solve", json={"query": "x"}, headers=headers)
        return response.status_code == 503 and "memory" in response.json()["detail"]

    model.script = [make_call_response("slow_for_shop", item="tea")]
    with RedisServer("--maxmemory", "60mb") as redis:
        settings.redis_url = redis.url
        async with run_service(settings) as client:
            await shop.register_source(client)
            task_id = await client.submit_task(solver="dfsdt")
            await wait_until(lambda: shop.received)
            model.script = lambda _: "Done."
            redis.fill_memory(55 * 2**20)

            await wait_until(is_rejected)
            shop.response_gate.set()

            assert (await client.wait_for_task(task_id))["answer"] == "Done."


async def test_queue_timeout_ends_an_unclaimed_task(redis_client, settings):
    settings.queue_timeout_s = 0.001
    async with run_gateway(settings) as client:
        task = await client.solve()

    assert task["status"] == "exhausted"
    assert "no worker took the task" in task["error"]
