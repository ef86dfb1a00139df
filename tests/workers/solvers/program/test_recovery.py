"""A program continues on another worker, and repeats no recorded call."""

import asyncio
from collections import Counter

from tests.support.commands import TOOLSOLVE, build_environment, start_process
from tests.support.model import make_program_response
from tests.support.servers import find_free_port, wait_until
from tests.support.service import expire_lease, filter_steps, run_gateway, run_worker_in_background

CALL_COUNT, RECORDED_COUNT = 200, 90
PROGRAM = f"answer = sum(get_parcel(id=n)['weight_grams'] for n in range({CALL_COUNT}))"


async def test_a_worker_killed_in_a_200_call_program_repeats_no_recorded_call(
    settings, redis_client, store, model
):
    async def block_later_requests(_):
        if len(store.received) > RECORDED_COUNT:
            await response_gate.wait()

    async def list_recorded_ids():
        results = filter_steps(await service.get_task(task_id), "result")
        return len(results) == RECORDED_COUNT and [step["arguments"]["id"] for step in results]

    response_gate = asyncio.Event()
    store.overrides["get_parcel"] = block_later_requests
    model.script = [make_program_response(PROGRAM)]
    fields = {"redis_url", "model_url", "dialect", "data_dir", "embedding_model", "rerank_model"}
    env = build_environment(**{name: getattr(settings, name) for name in fields})
    command = (*TOOLSOLVE, "worker", "--metrics-port", str(find_free_port()))

    async with run_gateway(settings) as service:
        await store.register_source(service)
        task_id = await service.submit_task()
        async with start_process(*command, env=env) as worker:
            recorded_ids = await wait_until(list_recorded_ids, timeout_s=120)
            worker.process.kill()
            await worker.process.wait()
        response_gate.set()
        await expire_lease(redis_client, settings, task_id)
        async with run_worker_in_background(settings):
            task = await service.wait_for_task(task_id)

    request_counts = Counter(int(query["id"]) for query in store.list_queries("get_parcel"))
    assert task["answer"] == str(2 * sum(range(CALL_COUNT))), task["error"]
    assert {request_counts[id] for id in recorded_ids} == {1}
    assert len(filter_steps(task, "result")) == task["usage"]["tool_calls"] == CALL_COUNT
    assert len(model.requests) == len(filter_steps(task, "program")) == 1
