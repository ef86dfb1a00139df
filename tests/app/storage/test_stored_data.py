"""Data that a release stored stays readable. Add a fixture for each new format; never edit one.

`stored/format-1.json` was recorded from commit 3970332 by `tests.support.stored_data`.
"""

import asyncio
import zlib
from pathlib import Path

import pytest
from aiohttp import web
from pydantic import SecretStr

from tests.support.model import make_call_response
from tests.support.service import filter_steps, run_service
from tests.support.shop import Shop
from tests.support.stored_data import (
    ADMIN_KEY,
    API_KEYS,
    SCENARIOS,
    WRITER_KEY,
    build_headers,
    restore_fixture,
)

FIXTURES = sorted(Path(__file__).with_name("stored").glob("format-*.json"))
PAUSED_SCENARIOS = [name for name in SCENARIOS if name.startswith("paused")]


@pytest.fixture
async def shop(servers):
    api = Shop()
    api.requests = []

    async def record_request(request):
        api.requests.append(request)
        return await api.handle_request(request)

    api.url = await servers.start([web.route("*", "/{operation}", record_request)])
    return api


@pytest.fixture(params=FIXTURES, ids=lambda path: path.stem)
async def stored(request, settings, shop):
    arguments = (request.param, settings.redis_url, settings.data_dir, shop.url)
    return await asyncio.to_thread(restore_fixture, *arguments)


@pytest.fixture
async def service(stored, settings):
    settings.api_keys = SecretStr(API_KEYS)
    async with run_service(settings) as client:
        client.headers.update(build_headers(WRITER_KEY))
        yield client


def select_fields(actual, expected):
    """Return `actual` without the fields that were added after `expected` was recorded."""
    if isinstance(expected, dict):
        return {name: select_fields(actual[name], field) for name, field in expected.items()}
    if isinstance(expected, list):
        return list(map(select_fields, actual, expected, strict=True))
    return actual


async def test_tasks_sources_and_tools_match_the_recorded_responses(service, stored):
    listed = (await service.get("/tasks")).json()["items"]
    assert [task["id"] for task in listed] == [t["id"] for t in stored["tasks"].values()][::-1]
    for expected in stored["tasks"].values():
        assert select_fields(await service.get_task(expected["id"]), expected) == expected
    for path, expected in stored["responses"].items():
        response = await service.get(path, headers=build_headers(ADMIN_KEY))
        assert select_fields(response.json(), expected) == expected


@pytest.mark.parametrize("scenario", PAUSED_SCENARIOS)
async def test_a_paused_task_resumes_and_sends_only_its_write(
    scenario, service, stored, shop, model
):
    paused = stored["tasks"][scenario]
    model.script = ["The tea was ordered."]

    decision = {"approved": True, "path": paused["steps"][-1]["path"]}
    await service.post(f"/tasks/{paused['id']}/approval", json=decision)
    task = await service.wait_for_task(paused["id"])

    assert (task["status"], task["answer"]) == ("answered", "The tea was ordered.")
    assert task["steps"][: len(paused["steps"])] == paused["steps"]
    assert task["usage"]["model_calls"] == paused["usage"]["model_calls"] + 1
    assert shop.received == [("order", "tea")]


@pytest.fixture
async def reclassified_read(stored, redis_client):
    """Rename the stored operation `price`, so that the current rule classifies it as a write."""
    for key in await redis_client.redis.keys("toolsolve:catalog:revision:*:tools"):
        lines = zlib.decompress(await redis_client.redis.get(key))
        renamed = lines.replace(b'"operation":"price"', b'"operation":"refund_order"')
        await redis_client.redis.set(key, zlib.compress(renamed))


@pytest.mark.parametrize("scenario", PAUSED_SCENARIOS)
async def test_a_paused_task_resumes_after_its_read_is_reclassified(
    scenario, reclassified_read, service, stored, shop, model
):
    paused = stored["tasks"][scenario]
    model.script = ["The tea was ordered."]

    await service.decide_write(paused["id"], approved=True)
    task = await service.wait_for_task(paused["id"])

    tools = (await service.get("/tools")).json()["items"]
    assert next(tool for tool in tools if tool["name"] == "price_for_shop")["writes"]
    assert (task["answer"], shop.received) == ("The tea was ordered.", [("order", "tea")])


async def test_a_retry_with_the_same_idempotency_key_gets_the_stored_task(service, stored):
    request, _ = SCENARIOS["answered-write"]
    headers = build_headers(WRITER_KEY, "answered-write")

    retry = await service.post("/solve", json=request, headers=headers)
    conflict = await service.post("/solve", json=request | {"context": "Two."}, headers=headers)

    assert retry.json()["id"] == stored["tasks"]["answered-write"]["id"]
    assert conflict.status_code == 422


async def test_a_retry_ignores_request_fields_that_the_stored_task_lacks(
    service, stored, redis_client
):
    key = f"toolsolve:task:{stored['tasks']['answered-write']['id']}"
    stored_request = await redis_client.redis.hget(key, "request")
    assert b'"samples":1,' in stored_request
    await redis_client.redis.hset(key, "request", stored_request.replace(b'"samples":1,', b""))

    headers = build_headers(WRITER_KEY, "answered-write")
    retry = await service.post("/solve", json=SCENARIOS["answered-write"][0], headers=headers)

    assert retry.json()["answer"] == "Ordered."


async def test_stored_credentials_are_sent(service, shop, model):
    model.script = [
        make_call_response(f"price_for_{name}", item="tea") for name in ("shop", "outlet")
    ] + ["3"]

    await service.solve(solver="dfsdt", tools=["shop", "outlet"])

    first, second = shop.requests
    assert first.headers["Authorization"] == "Bearer bearer-secret-1"
    assert first.headers["X-Api-Key"] == "header-secret-2"
    assert first.query["api_key"] == "query-secret-3"
    assert second.headers["Authorization"] == "Basic YW5uOmJhc2ljLXNlY3JldC00"


@pytest.mark.parametrize("scenario", ["answered-documents", "answered-cot"])
async def test_a_repeated_task_gets_the_stored_answer_and_basis(scenario, service, stored, model):
    request, replies = SCENARIOS[scenario]
    model.script = list(replies)

    task, expected = await service.solve(**request), stored["tasks"][scenario]

    assert task["answer"] == expected["answer"]
    for step_type, field in (("result", "value"), ("thought", "basis")):
        assert [s[field] for s in filter_steps(task, step_type)] == [
            s[field] for s in filter_steps(expected, step_type)
        ]
