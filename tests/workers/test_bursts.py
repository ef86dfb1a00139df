"""Bursts that exceed redis-py's default limit of 100 connections."""

import asyncio

from app.core.task import SolveRequest
from app.storage.tasks import TaskStore
from tests.support.servers import wait_until
from tests.support.service import run_worker_in_background
from workers.lease import Lease

BURST_SIZE = 250


async def create_tasks(store):
    request = SolveRequest(query="What is it?", solver="dfsdt")
    task_ids = [f"{number:024x}" for number in range(BURST_SIZE)]
    await asyncio.gather(
        *(store.create_task(task_id, request, owner="ada", limited=False) for task_id in task_ids)
    )
    return task_ids


async def test_every_task_of_a_burst_is_enqueued_without_a_sweep(redis_client, settings):
    async with TaskStore(redis_client, settings) as store:
        await create_tasks(store)
        assert (await store.queue.snapshot()).total_tasks == BURST_SIZE


async def test_worker_consumes_a_whole_backlog_concurrently(redis_client, settings, model, caplog):
    model.script = lambda _: "Done."
    async with TaskStore(redis_client, settings) as store:
        await create_tasks(store)
    async with run_worker_in_background(settings):
        await wait_until(lambda: len(model.requests) == BURST_SIZE)
    assert "Too many connections" not in caplog.text


async def test_many_leases_sync_to_disk_concurrently(redis_client, settings):
    async with TaskStore(redis_client, settings) as store:
        leases = [
            await Lease.claim_task(store, task_id, "worker")
            for task_id in await create_tasks(store)
        ]
        outcomes = await asyncio.gather(*map(Lease.sync_to_disk, leases), return_exceptions=True)
    assert outcomes == [None] * BURST_SIZE
