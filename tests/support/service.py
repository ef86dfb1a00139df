"""A gateway and a worker in the test's own process, reached over a real socket."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx
import uvicorn

from app.api.app import create_app
from app.storage.tasks import TaskStore
from tests.support.servers import wait_until
from workers.worker import run_worker


@dataclass
class ServerEvent:
    id: str
    name: str
    data: dict


async def read_events(response):
    fields = {}
    async for line in response.aiter_lines():
        if line:
            name, _, value = line.partition(": ")
            fields[name] = value
        elif "data" in fields:
            yield ServerEvent(fields["id"], fields["event"], json.loads(fields.pop("data")))


class ServiceClient(httpx.AsyncClient):
    """An HTTP client for the gateway, with the requests that most tests make."""

    async def solve(self, query="What is it?", **request):
        response = await self.post("/solve", json={"query": query, **request})
        assert response.status_code in (200, 202), response.text
        return response.json()

    async def submit_task(self, query="What is it?", **request):
        headers = {"Prefer": "respond-async"}
        response = await self.post("/solve", json={"query": query, **request}, headers=headers)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    async def get_task(self, id):
        return (await self.get(f"/tasks/{id}")).json()

    async def list_events(self, id, after=None):
        headers = {} if after is None else {"Last-Event-ID": after}
        async with self.stream("GET", f"/tasks/{id}/events", headers=headers) as response:
            return [event async for event in read_events(response)]

    async def wait_for_task(self, id):
        return (await self.list_events(id))[-1].data

    async def decide_write(self, task_id, **decision):
        """Post `decision` for the task's latest approval step."""
        path = filter_steps(await self.get_task(task_id), "approval")[-1]["path"]
        return await self.post(f"/tasks/{task_id}/approval", json={"path": path, **decision})

    async def is_ready(self):
        return (await self.get("/readyz")).is_success


def filter_steps(task, type):
    return [step for step in task["steps"] if step["type"] == type]


async def expire_lease(redis_client, settings, task_id):
    """Expire the lease of `task_id` and run a sweep."""
    async with TaskStore(redis_client, settings) as store:
        await redis_client.redis.zadd("toolsolve:open", {task_id: 0}, xx=True)
        await store.sweep_overdue_tasks()


@asynccontextmanager
async def run_gateway(settings):
    stop = asyncio.Event()
    config = uvicorn.Config(create_app(settings, stop), log_config=None, lifespan="on")
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        config.load()
        server.lifespan = config.lifespan_class(config)
        await server.startup([listener])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            async with ServiceClient(base_url=url, timeout=120, verify=False) as client:
                client.stop = stop
                yield client
        finally:
            stop.set()
            await server.shutdown()


@asynccontextmanager
async def run_worker_in_background(settings):
    stop = asyncio.Event()
    worker_task = asyncio.create_task(run_worker(settings, stop))
    try:
        yield
    finally:
        stop.set()
        await worker_task


@asynccontextmanager
async def run_service(settings):
    async with run_gateway(settings) as client, run_worker_in_background(settings):
        await wait_until(client.is_ready)
        yield client
