"""Large responses use bounded memory, and delay neither small responses nor other keys."""

import asyncio
import json
import re
import threading
from contextlib import closing
from pathlib import Path

import pytest
from aiohttp import web

from tests.support.commands import TOOLSOLVE, build_environment, start_process
from tests.support.executor import MockApi, build_document
from tests.support.servers import find_free_port, wait_until
from tests.support.service import filter_steps, run_gateway
from workers.tools.transports import parse_queue
from workers.tools.transports.parse_queue import (
    MAX_IN_MEMORY_BYTES,
    ParseQueue,
    SpoolFullError,
    current_owner,
)

LARGE_SIZE = MAX_IN_MEMORY_BYTES + 1


def read_peak_rss_mb(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


async def start_http_source(servers):
    body = json.dumps([{"id": index, "note": "x" * 112} for index in range(50_000)]).encode()
    api = await MockApi().start(servers)
    api.replies["item"] = [lambda _: web.Response(body=body, content_type="application/json")]
    return {"document": build_document(), "base_url": api.url}


async def start_mcp_source(servers):
    text = json.dumps([{"id": index, "note": "x" * 112} for index in range(48_000)])
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    results_by_method = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "shop", "version": "1"},
        },
        "tools/list": {
            "tools": [
                {"name": "item", "inputSchema": schema, "annotations": {"readOnlyHint": True}}
            ]
        },
        "tools/call": {"content": [{"type": "text", "text": text}]},
    }

    async def respond(request):
        message = await request.json()
        if "id" not in message:
            return web.Response(status=202)
        result = results_by_method.get(message["method"])
        fields = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], **fields})

    return {"mcp_url": await servers.start([web.post("/mcp", respond)]) + "/mcp"}


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads peak RSS from /proc")
@pytest.mark.parametrize("start_source", [start_http_source, start_mcp_source])
async def test_a_chain_of_50_responses_of_7_mb_adds_under_200_mb(
    settings, servers, model, start_source
):
    chain = " ".join(f"[item_for_shop(n={index}) = y{index}]" for index in range(1, 51))
    model.script = [chain, "Done."]
    worker_environment = build_environment(
        redis_url=settings.redis_url,
        model_url=model.url,
        dialect="tools",
        data_dir=settings.data_dir,
        metrics_port=find_free_port(),
    )
    async with (
        run_gateway(settings) as service,
        start_process(*TOOLSOLVE, "worker", env=worker_environment) as worker,
    ):
        await service.put("/sources/shop", json=await start_source(servers))
        await wait_until(service.is_ready, 120)
        idle_mb = read_peak_rss_mb(worker.process.pid)
        task_id = await service.submit_task(solver="coa", tools=["shop"])
        await service.wait_for_task(task_id)
        added_mb = read_peak_rss_mb(worker.process.pid) - idle_mb
        results = filter_steps(await service.get_task(task_id), "result")
    assert [result["outcome"] for result in results] == ["ok"] * 50
    assert added_mb < 200


async def test_queued_large_responses_delay_no_small_response_and_alternate_by_key():
    parsed_names, unblocked = [], threading.Event()

    async def parse_response(queue, owner, source, size):
        def record_parse():
            if size == LARGE_SIZE:
                unblocked.wait()
            parsed_names.append(f"{owner}/{source}")

        current_owner.set(owner)
        await queue.run_parser(record_parse, size, source)

    with closing(ParseQueue()) as queue:
        responses = [*[("ann", "logs")] * 3, ("ann", "files"), ("bob", "logs")]
        parsing = asyncio.gather(
            *(parse_response(queue, *response, LARGE_SIZE) for response in responses)
        )
        try:
            await asyncio.create_task(parse_response(queue, "ann", "small", MAX_IN_MEMORY_BYTES))
        finally:
            unblocked.set()
        await parsing
    assert parsed_names[:4] == ["ann/small", "ann/logs", "bob/logs", "ann/files"]


async def test_only_the_key_that_fills_its_spool_is_refused(monkeypatch):
    monkeypatch.setattr(parse_queue, "MAX_SPOOLED_BYTES_PER_OWNER", LARGE_SIZE)

    async def spool_response(queue, owner):
        with current_owner.set(owner), closing(queue.create_buffer()) as body:
            await body.append(bytes(LARGE_SIZE))
            return len(body.read())

    with closing(ParseQueue()) as queue:
        with current_owner.set("ann"), closing(queue.create_buffer()) as held_body:
            await held_body.append(bytes(LARGE_SIZE))
            assert await spool_response(queue, "bob") == LARGE_SIZE
            with pytest.raises(SpoolFullError):
                await spool_response(queue, "ann")
        assert await spool_response(queue, "ann") == LARGE_SIZE
