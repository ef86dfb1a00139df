"""A bounded load generator, and one client for each interface. Every client checks its answer."""

import asyncio
import json
import os
import secrets
import sys
from collections.abc import AsyncIterator, Awaitable, Callable

import aiohttp

from bench.harness.upstream import ANSWER, Scenario

Client = Callable[[aiohttp.ClientSession, str, dict], Awaitable[None]]
Job = Callable[[], Awaitable[None]]
ServerEvent = tuple[int, str, bytes]

MCP_VERSION = "2026-07-28"
MCP_META = {
    "io.modelcontextprotocol/protocolVersion": MCP_VERSION,
    "io.modelcontextprotocol/clientCapabilities": {},
}
MCP_HEADERS = {
    "Accept": "application/json, text/event-stream",
    "MCP-Protocol-Version": MCP_VERSION,
    "Mcp-Method": "tools/call",
    "Mcp-Name": "solve",
}


def build_request(solver: str = "dfsdt", **scenario: int) -> dict:
    query = Scenario(secrets.token_hex(6), **scenario)
    body = {"query": f"Look up each step of {query}", "solver": solver}
    if query.steps > 5:
        turn_count = query.steps + 1
        body["limits"] = {
            "max_depth": turn_count,
            "max_model_calls": turn_count,
            "max_tool_calls": turn_count,
        }
    return body


def check_answer(answer: str | None, reply: object) -> None:
    assert answer == ANSWER or (answer or "").startswith("step-"), str(reply)[:1000]


async def read_events(response: aiohttp.ClientResponse) -> AsyncIterator[ServerEvent]:
    """Yield the id, name and data of each server-sent event in `response`."""
    while (block := await response.content.readuntil(b"\n\n")).endswith(b"\n\n"):
        if not block.startswith(b":"):
            id, name, data = (line.partition(b": ")[2] for line in block.splitlines()[:3])
            yield int(id), name.decode(), data


async def check_stream(response: aiohttp.ClientResponse) -> None:
    task = json.loads([data async for _, _, data in read_events(response)][-1])
    check_answer(task.get("answer"), task)


async def solve_blocking(http: aiohttp.ClientSession, url: str, body: dict) -> None:
    async with http.post(f"{url}/solve", json=body) as response:
        task = await response.json(content_type=None)
    check_answer(task.get("answer"), task)


async def solve_streaming(http: aiohttp.ClientSession, url: str, body: dict) -> None:
    async with http.post(f"{url}/solve", json=body | {"stream": True}) as response:
        await check_stream(response)


async def solve_deferred(http: aiohttp.ClientSession, url: str, body: dict) -> None:
    async with http.post(
        f"{url}/solve", json=body, headers={"Prefer": "respond-async"}
    ) as submission:
        await submission.read()
    async with http.get(f"{url}{submission.headers['Location']}/events") as response:
        await check_stream(response)


async def solve_over_chat(http: aiohttp.ClientSession, url: str, body: dict) -> None:
    chat_request = {
        "model": body["solver"],
        "messages": [{"role": "user", "content": body["query"]}],
        "toolsolve": {"limits": body.get("limits", {})},
    }
    async with http.post(f"{url}/v1/chat/completions", json=chat_request) as response:
        reply = await response.json(content_type=None)
    check_answer(reply["choices"][0]["message"]["content"] if response.ok else None, reply)


async def solve_over_mcp(http: aiohttp.ClientSession, url: str, body: dict) -> None:
    params = {"name": "solve", "arguments": body, "_meta": MCP_META}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    async with http.post(f"{url}/mcp", json=call, headers=MCP_HEADERS) as response:
        text = await response.text()
    # The reply to a slow call is the last event of a stream.
    reply = json.loads(text.rpartition("\ndata: ")[2])
    check_answer(reply["result"]["content"][0]["text"] if "result" in reply else None, reply)


async def solve_over_cli(_: aiohttp.ClientSession, url: str, body: dict) -> None:
    arguments = ("-m", "toolsolve", "ask", body["query"], "--solver", body["solver"], "--json")
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        *arguments,
        env=os.environ | {"TOOLSOLVE_URL": url},
        stdout=asyncio.subprocess.PIPE,
    )
    task = json.loads((await process.communicate())[0])
    check_answer(task.get("answer"), task)


async def run_jobs(job: Job, count: int, concurrency: int) -> None:
    """Run `job` `count` times, with at most `concurrency` runs in progress."""
    job_indexes = iter(range(count))

    async def consume_jobs() -> None:
        for _ in job_indexes:
            await job()

    await asyncio.gather(*(consume_jobs() for _ in range(concurrency)))


INTERFACES = {
    "JSON": solve_blocking,
    "SSE": solve_streaming,
    "202": solve_deferred,
    "chat": solve_over_chat,
    "MCP": solve_over_mcp,
}
