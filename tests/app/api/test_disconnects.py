"""A chat or MCP client that disconnects cancels its task, unless a retry joins the task."""

import asyncio

import pytest

from app.services import connections
from tests.support.model import make_call_response
from tests.support.servers import wait_until
from tests.support.service import run_gateway

CHAT_PATH = "/v1/chat/completions"
CHAT = {"model": "dfsdt", "messages": [{"role": "user", "content": "What does tea cost?"}]}
FIRST_ATTEMPT = {"X-Stainless-Retry-Count": "0"}
SECOND_ATTEMPT = {"X-Stainless-Retry-Count": "1"}
IDEMPOTENCY_KEY = {"Idempotency-Key": "tea"}
MCP_VERSIONS = ["2025-11-25", "2026-07-28"]


@pytest.fixture(autouse=True)
def slow_task(model, monkeypatch):
    """Block each task in one API call, and make the grace period longer than any test."""
    monkeypatch.setattr(connections, "RETRY_GRACE_S", 600)
    model.script = lambda body: (
        "3 coins."
        if body["messages"][-1]["role"] == "tool"
        else make_call_response("slow_for_shop", item="tea")
    )


def build_chat_request(headers, **fields):
    return {"url": CHAT_PATH, "json": CHAT | fields, "headers": headers}


def build_mcp_request(version, headers=None, **meta):
    meta |= {
        "io.modelcontextprotocol/protocolVersion": version,
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    arguments = {"query": "What does tea cost?", "solver": "dfsdt"}
    params = {"name": "solve", "arguments": arguments, "_meta": meta}
    protocol_headers = {
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": version,
        "Mcp-Method": "tools/call",
        "Mcp-Name": "solve",
    }
    return {
        "url": "/mcp",
        "json": {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params},
        "headers": protocol_headers | (headers or {}),
    }


async def list_statuses(service):
    return [task["status"] for task in (await service.get("/tasks")).json()["items"]]


async def count_connections(redis_client):
    return sum(
        [
            await redis_client.redis.scard(key)
            for key in await redis_client.redis.keys("*:connections:*")
        ]
    )


async def wait_for_connections(redis_client, expected_count):
    async def has_expected_count():
        return await count_connections(redis_client) == expected_count

    await wait_until(has_expected_count)


async def disconnect_during_task(service, shop, request):
    pending = asyncio.create_task(service.post(**request))
    await wait_until(lambda: shop.received)
    pending.cancel()
    await asyncio.wait([pending])


@pytest.mark.parametrize(
    "request_options",
    [
        build_chat_request(FIRST_ATTEMPT, stream=True),
        *(build_mcp_request(version) for version in MCP_VERSIONS),
        *(build_mcp_request(version, IDEMPOTENCY_KEY, progressToken=1) for version in MCP_VERSIONS),
    ],
)
async def test_closing_a_stream_cancels_its_task_immediately(
    shop_service, shop, model, request_options
):
    await disconnect_during_task(shop_service, shop, request_options)

    await wait_until(lambda: shop.abandoned)
    assert (await list_statuses(shop_service), len(model.requests)) == (["cancelled"], 1)


async def test_without_a_retry_the_task_is_cancelled_and_a_late_retry_starts_another(
    shop_service, shop, redis_client, monkeypatch
):
    monkeypatch.setattr(connections, "RETRY_GRACE_S", 0.1)
    await disconnect_during_task(shop_service, shop, build_chat_request(FIRST_ATTEMPT))
    await wait_until(lambda: shop.abandoned)
    shop.response_gate.set()

    response = await shop_service.post(**build_chat_request(SECOND_ATTEMPT))

    assert response.json()["choices"][0]["message"]["content"] == "3 coins."
    assert await list_statuses(shop_service) == ["answered", "cancelled"]
    await wait_for_connections(redis_client, 0)


@pytest.mark.parametrize(
    ("first_request", "retry_request"),
    [
        (build_chat_request(FIRST_ATTEMPT), build_chat_request(SECOND_ATTEMPT)),
        (build_chat_request(IDEMPOTENCY_KEY),) * 2,
        *((build_mcp_request(version, IDEMPOTENCY_KEY),) * 2 for version in MCP_VERSIONS),
    ],
)
async def test_a_retry_on_another_gateway_keeps_the_task_past_the_grace_period(
    shop_service, shop, redis_client, settings, monkeypatch, first_request, retry_request
):
    monkeypatch.setattr(connections, "RETRY_GRACE_S", 1.5)
    async with run_gateway(settings) as other_gateway:
        await disconnect_during_task(shop_service, shop, first_request)
        retry = asyncio.create_task(other_gateway.post(**retry_request))
        await wait_for_connections(redis_client, 2)
        await wait_for_connections(redis_client, 1)
        shop.response_gate.set()

        assert "3 coins." in (await retry).text
    assert await list_statuses(shop_service) == ["answered"]


async def test_a_gateway_that_shuts_down_leaves_the_task_running(shop_service, shop, settings):
    async with run_gateway(settings) as other_gateway:
        pending = asyncio.create_task(other_gateway.post(**build_chat_request({}, stream=True)))
        await wait_until(lambda: shop.received)
        other_gateway.stop.set()
        await pending

    assert await list_statuses(shop_service) == ["running"]
