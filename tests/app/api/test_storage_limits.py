"""One key cannot exhaust the gateway's or Redis's memory."""

import asyncio
import secrets
from contextlib import AsyncExitStack

import psutil
import pytest
from aiohttp import web
from pydantic import SecretStr

from tests.support.commands import TOOLSOLVE, build_environment, start_process
from tests.support.model import ScriptedResponse, make_call_response
from tests.support.servers import RedisServer, wait_until
from tests.support.service import filter_steps, run_service
from tests.support.shop import DOCUMENT

ADMIN, FIRST_USER, SECOND_USER = (
    {"Authorization": f"Bearer {name}-0123456789abcdef0123456789"} for name in ("root", "a", "b")
)
API_KEYS = "admin:" + ",".join(h["Authorization"][7:] for h in (ADMIN, FIRST_USER, SECOND_USER))
MAX_MEMORY = 40 * 2**20
LARGE_REQUEST = {"query": "x" * 30_000, "solver": "react", "tools": []}


@pytest.fixture
async def large_source(servers):
    """A source that responds with `item` random characters."""

    async def handle_request(request):
        return web.json_response(secrets.token_hex(int(request.query["item"]) // 2))

    return {
        "document": DOCUMENT,
        "base_url": await servers.start([web.get("/price", handle_request)]),
    }


@pytest.fixture
async def limited_service(settings, large_source):
    with RedisServer("--maxmemory", str(MAX_MEMORY)) as redis:
        settings.redis_url, settings.api_keys = redis.url, SecretStr(API_KEYS)
        settings.user_storage_share = 200_000 / MAX_MEMORY
        async with run_service(settings) as service:
            await service.put("/sources/shop", json=large_source, headers=ADMIN)
            service.headers.update(FIRST_USER)
            service.redis = redis
            yield service


async def fill_storage_share(service):
    task_ids = []
    while (response := await service.post("/solve", json=LARGE_REQUEST)).is_success:
        task_ids.append(response.json()["id"])
        assert len(task_ids) < 10
    return task_ids, response


async def test_only_the_key_that_fills_its_share_is_refused_until_it_deletes_a_task(
    limited_service, model
):
    model.script = lambda _: "Done."

    task_ids, rejection = await fill_storage_share(limited_service)

    assert (len(task_ids), rejection.status_code) == (6, 429)
    assert "USER_STORAGE_SHARE" in rejection.json()["detail"]
    for headers in (SECOND_USER, ADMIN):
        response = await limited_service.post("/solve", json=LARGE_REQUEST, headers=headers)
        assert response.json()["status"] == "answered"
    await limited_service.delete(f"/tasks/{task_ids[0]}")
    assert (await limited_service.solve(**LARGE_REQUEST))["status"] == "answered"


async def test_the_share_follows_a_change_of_maxmemory(limited_service, model):
    model.script = lambda _: "Done."
    await fill_storage_share(limited_service)

    limited_service.redis.set_config("maxmemory", 2 * MAX_MEMORY)

    async def is_accepted():
        return (await limited_service.post("/solve", json=LARGE_REQUEST)).is_success

    assert await wait_until(is_accepted)


async def test_expired_tasks_stop_counting(settings, model):
    model.script = lambda _: "Done."
    with RedisServer("--maxmemory", str(MAX_MEMORY)) as redis:
        settings.redis_url, settings.api_keys = redis.url, SecretStr(API_KEYS)
        settings.user_storage_share, settings.task_ttl_s = 40_000 / MAX_MEMORY, 1
        async with run_service(settings) as service:
            service.headers.update(FIRST_USER)
            await fill_storage_share(service)

            async def is_accepted():
                return (await service.post("/solve", json=LARGE_REQUEST)).is_success

            assert await wait_until(is_accepted)


async def test_a_running_task_ends_when_its_steps_fill_the_share(limited_service, model):
    model.script = [
        make_call_response("price_for_shop", item=str(60_000 + 2 * n)) for n in range(5)
    ]

    task = await limited_service.solve(solver="react")

    assert (task["status"], len(filter_steps(task, "result"))) == ("exhausted", 3)
    assert "USER_STORAGE_SHARE" in task["error"]


async def test_full_values_count_only_until_their_task_ends(limited_service, model):
    model.script = [make_call_response("price_for_shop", item="100000"), "Done."] * 2

    first, second = [await limited_service.solve(solver="react") for _ in range(2)]

    assert filter_steps(first, "result")[0]["value_id"]
    assert filter_steps(second, "result")[0]["value_id"]


@pytest.mark.parametrize("suffix", ["/events", ""])
async def test_unread_responses_of_a_large_task_hold_little_memory(
    suffix, service, large_source, model, settings, tmp_path
):
    await service.put("/sources/shop", json=large_source)
    many_calls = tuple(("price_for_shop", {"item": str(60_000 + 2 * n)}) for n in range(50))
    model.script = [ScriptedResponse(calls=many_calls), "Done."]
    task = await service.solve(solver="react")
    assert len(filter_steps(task, "result")) == 50
    assert await service.wait_for_task(task["id"]) == task

    env = build_environment(redis_url=settings.redis_url, data_dir=tmp_path)
    async with (
        start_process(*TOOLSOLVE, "gateway", "--port", "0", env=env) as gateway,
        await gateway.create_client() as client,
        AsyncExitStack() as responses,
    ):
        process = psutil.Process(gateway.process.pid)
        initial_bytes = process.memory_info().rss
        for _ in range(90):
            await responses.enter_async_context(
                client.stream("GET", f"/tasks/{task['id']}{suffix}")
            )
        await asyncio.sleep(1)

        assert process.memory_info().rss - initial_bytes < 100 * 2**20
